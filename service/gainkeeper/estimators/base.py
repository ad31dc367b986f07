"""The parts of a run other than operators, behind one interface."""

from collections.abc import Iterator
from typing import Any, Protocol

from gainkeeper.estimators.covariance import estimator as covariance
from gainkeeper.estimators.regression import estimator as estimate
from gainkeeper.estimators.saem import statistic
from gainkeeper.gains.sequence import listed_count
from gainkeeper.numerics.thinning import Point
from gainkeeper.schemas import limits
from gainkeeper.schemas.base import Answer
from gainkeeper.schemas.findings import Finding, RefusalError, invalid
from gainkeeper.schemas.runs import Section, Snapshot


class Estimator(Protocol):
    """A module with these functions, over its own configuration, state and report models."""

    def start(self, config: Any, path: str, findings: list[Finding]) -> Any:
        """The first state. It is sound only if no error was added to `findings`."""

    def check(self, state: Any, path: str) -> Iterator[Finding]:
        """The errors in a state, which may come from an imported snapshot."""

    def layout(self, state: Any) -> object:
        """A state cannot carry over to another layout. None fits any."""

    def stored_numbers(self, state: Any) -> int: ...

    def switch(self, stored: Any, wanted: Any) -> Any:
        """The stored progress under the wanted settings, which have the same layout."""

    def absorb(self, state: Any, report: Any, path: str) -> tuple[Any, list[Point]]: ...

    def point_of(self, state: Any) -> Point: ...

    def progress(self, state: Any) -> Answer: ...

    def view(self, state: Any) -> Answer: ...


ESTIMATORS: dict[Section, Estimator] = {
    "statistics": statistic,
    "regressions": estimate,
    "covariances": covariance,
}


def estimated_numbers(state: Snapshot) -> int:
    return sum(
        estimator.stored_numbers(part) + listed_count(part.gain)
        for section, estimator in ESTIMATORS.items()
        for part in getattr(state, section).values()
    )


def too_large() -> RefusalError:
    return invalid(
        "limit_exceeded",
        "",
        f"A run stores at most {limits.STORED_NUMBERS:,} numbers in its arrays and listed gains, "
        "where a phase counts for 64. Spread these over several runs.",
    )


def require_storable(state: Snapshot) -> None:
    listed = sum(listed_count(operator.gain) for operator in state.operators.values())
    if listed + estimated_numbers(state) > limits.STORED_NUMBERS:
        raise too_large()
