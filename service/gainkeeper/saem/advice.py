"""Doubts about a statistic's schedule, raised when a run is loaded."""

from collections.abc import Iterator

from gainkeeper.gains.checks import check_settles
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.statistics import StatisticState


def check_schedule(
    statistic: StatisticState, planned_steps: int | None, path: str
) -> Iterator[Finding]:
    yield from check_settles(statistic.gain, f"{path}.gain")
