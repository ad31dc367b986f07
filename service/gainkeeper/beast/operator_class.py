"""What is known of one class of operators."""

from typing import NamedTuple

from gainkeeper.operators.types import OperatorType
from gainkeeper.schemas.beast import BeastVersion

CLASSIC_TARGET = 0.234


class OperatorClass(NamedTuple):
    name: str
    """In full, as the file's version of BEAST spells it."""
    type: str | None
    """Its key among our types; None for a class from a package."""
    facts: OperatorType
    versions: tuple[BeastVersion, ...]
    value_inputs: tuple[str, ...] = ()
    """The inputs that give its start. The last is in every release."""
    switch: str | None = None
    """The input that turns its tuning off."""
    bound_inputs: tuple[str, str] = ("lower", "upper")
    beast_2_target: float | None = None
    """Where it differs from that of `facts`."""
    tunes: bool = True
    """False if it has a size and stores it, but never changes it."""
    with_kernel: OperatorType | None = None
    """What holds instead of `facts` if it is given a `kernel`."""
    replacement: "OperatorClass | None" = None

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def is_sampler(self) -> bool:
        return self.short_name == "AdaptableOperatorSampler"

    @property
    def is_bactrian(self) -> bool:
        return "Bactrian" in self.short_name

    @property
    def is_slide(self) -> bool:
        return self.short_name.endswith("SubtreeSlide")

    def target(self, version: BeastVersion) -> float:
        return (is_beast_2(version) and self.beast_2_target) or self.facts.target

    def bactrian(self) -> "OperatorClass":
        """What a `BactrianOperatorSchedule` runs in its place."""
        return self.replacement or self


def is_beast_2(version: BeastVersion) -> bool:
    return version in ("2.6", "2.7")
