"""What every kind of estimate must provide, and the section of a run that holds each kind."""

from collections.abc import Iterator
from typing import Any, Protocol, runtime_checkable

from gainkeeper.estimators.covariance import estimator as covariance
from gainkeeper.estimators.regression import estimator as regression
from gainkeeper.estimators.saem import statistic
from gainkeeper.numerics.thinning import Point
from gainkeeper.schemas.base import ResponseModel
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.runs import Section


class Estimator(Protocol):
    """A module with these functions, over its own configuration, state and report models."""

    def init(self, config: Any, path: FieldPath, findings: list[Finding]) -> Any:
        """The first state. It is sound only if no error was added to `findings`."""

    def check(self, state: Any, path: FieldPath) -> Iterator[Finding]:
        """The errors in a state, which may come from an imported snapshot."""

    def advise(
        self, config: Any, state: Any, planned: int | None, path: FieldPath, /
    ) -> Iterator[Finding]:
        """Warnings at load, given the run's planned iterations."""

    def layout(self, state: Any) -> object:
        """A state cannot carry over to another layout. None, for one not yet known, fits any."""

    def switch(self, stored: Any, wanted: Any) -> Any:
        """The stored progress under the wanted settings, which have the same layout."""

    def update(self, state: Any, report: Any, path: FieldPath) -> tuple[Any, list[Point]]: ...
    def stored_numbers(self, state: Any) -> int: ...
    def point_of(self, state: Any) -> Point: ...
    def progress(self, state: Any) -> ResponseModel: ...
    def view(self, state: Any) -> ResponseModel: ...


@runtime_checkable
class ProposalEstimator(Protocol):
    """One that shapes a proposal also has these, as an operator does."""

    def freeze(self, state: Any) -> Any: ...
    def start_from(self, config: Any, pilot: Any) -> Any:
        """The configuration with a pilot run's result as its start; None if that does not fit."""


ESTIMATORS: dict[Section, Estimator] = {
    "statistics": statistic,
    "regressions": regression,
    "covariances": covariance,
}
