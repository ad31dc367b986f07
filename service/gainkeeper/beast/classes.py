"""What the XML calls each class's settings, and where BEAST 2 differs from BEAST 3.

`operators.types` has the classes themselves, with BEAST 3's defaults.
"""

from collections.abc import Iterable
from typing import NamedTuple

from gainkeeper.operators.types import BEAST_26_NAMES, TYPES, full_type_name
from gainkeeper.schemas.beast import BeastVersion

CLASSIC_TARGET = 0.234

_VALUE_INPUTS = {
    "SubtreeSlide": ("size",),
    "TipDatesRandomWalker": ("windowSize",),
    "DeltaExchangeOperator": ("delta",),
    "SliceOperator": ("windowSize",),
    "RandomWalkOperator": ("windowSize", "scaleFactor"),
}
"""By the end of the class's name. All others have `scaleFactor`."""

_ALWAYS_ON = ("TipDatesRandomWalker", "TipDatesScaler", "SliceOperator")
_CLASSIC_WALK = "beast.base.inference.operator.RealRandomWalkOperator"

_BEAST_2_TARGETS = {"BactrianUpDownOperator": 0.3} | dict.fromkeys(
    (
        "BactrianSubtreeSlide",
        "BactrianTipDatesRandomWalker",
        "DeltaExchangeOperator",
        "RealRandomWalkOperator",
        "ScaleOperator",
        "SubtreeSlide",
        "TipDatesRandomWalker",
        "TipDatesScaler",
    ),
    CLASSIC_TARGET,
)

_BACTRIAN_REPLACEMENTS = {
    "DeltaExchangeOperator": "BactrianDeltaExchangeOperator",
    "RealRandomWalkOperator": "BactrianRandomWalkOperator",
    "ScaleOperator": "BactrianScaleOperator",
    "SubtreeSlide": "BactrianSubtreeSlide",
    "TipDatesRandomWalker": "BactrianTipDatesRandomWalker",
    "Uniform": "BactrianNodeOperator",
    "UniformOperator": "BactrianIntervalOperator",
    "UpDownOperator": "BactrianUpDownOperator",
}


class OperatorClass(NamedTuple):
    name: str
    """In full, as the file's version of BEAST spells it."""
    type: str
    """Its key among our types."""

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def versions(self) -> tuple[BeastVersion, ...]:
        if self.name != self.type:
            return ("2.6",)
        if ".spec." in self.name:
            return ("2.8.0-rc2", "3")
        return ("2.7",) if self.short_name == "SliceOperator" else ("2.7", "2.8.0-rc2", "3")

    @property
    def is_sampler(self) -> bool:
        return self.short_name == "AdaptableOperatorSampler"

    @property
    def is_slide(self) -> bool:
        return self.short_name.endswith("SubtreeSlide")

    @property
    def value_inputs(self) -> tuple[str, ...]:
        if self.type == _CLASSIC_WALK:
            return ("windowSize",)
        endings = (inputs for end, inputs in _VALUE_INPUTS.items() if self.name.endswith(end))
        return next(endings, ("scaleFactor",))

    @property
    def switch(self) -> str | None:
        """The input that turns its tuning off."""
        if self.type == _CLASSIC_WALK or self.name.endswith(_ALWAYS_ON):
            return None
        return "autoOptimize" if self.name.endswith("DeltaExchangeOperator") else "optimise"

    def target(self, version: BeastVersion) -> float:
        newest = TYPES[self.type].target
        return _BEAST_2_TARGETS.get(self.short_name, newest) if is_beast_2(version) else newest

    def bactrian(self) -> "OperatorClass":
        """What a `BactrianOperatorSchedule` runs in its place."""
        if "2.7" not in self.versions or self.short_name not in _BACTRIAN_REPLACEMENTS:
            return self
        name = full_type_name(_BACTRIAN_REPLACEMENTS[self.short_name], ())
        return OperatorClass(name, name)


def is_beast_2(version: BeastVersion) -> bool:
    return version in ("2.6", "2.7")


_CLASSES = {name: OperatorClass(name, name) for name in TYPES if name.startswith("beast.")} | {
    old_name: OperatorClass(old_name, name) for old_name, name in BEAST_26_NAMES.items()
}


def classes_among(names: Iterable[str]) -> list[OperatorClass]:
    return [_CLASSES[name] for name in names if name in _CLASSES]
