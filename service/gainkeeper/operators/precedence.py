"""Which gain an operator gets: its own, the schedule's, its type's, or BEAST's classic 1/n."""

from collections.abc import Iterator

from gainkeeper.gains.checks import check_settles
from gainkeeper.operators.types import OperatorType
from gainkeeper.schemas.findings import Finding, error, info
from gainkeeper.schemas.gains import LogarithmicGain, PowerGain, Schedule
from gainkeeper.schemas.operators import GainSource, OperatorConfig, ScheduleConfig
from gainkeeper.schemas.rules import AnyGain

FALLBACK_EXPONENT = 1.0

Level = OperatorConfig | ScheduleConfig


def beast_gain(exponent: float) -> PowerGain:
    """BEAST counts the current proposal before it tunes, so its first gain is `2^−exponent`."""
    return PowerGain(kind="power", exponent=exponent, offset=1)


def _gains_set_on(level: Level) -> dict[str, AnyGain]:
    gains: dict[str, AnyGain] = {}
    if level.gain_exponent is not None:
        gains["gain_exponent"] = beast_gain(level.gain_exponent)
    if level.gain is not None:
        gains["gain"] = level.gain
    if isinstance(level, ScheduleConfig) and level.transform != "none":
        sqrt = level.transform == "sqrt"
        gains["transform"] = beast_gain(0.5) if sqrt else LogarithmicGain(kind="logarithmic")
    return gains


def check_gain_settings(level: Level, path: str) -> Iterator[Finding]:
    gains = _gains_set_on(level)
    if len(gains) > 1:
        names = " and ".join(f"`{name}`" for name in gains)
        yield error("conflicting_gain_settings", path, f"{names} each set the gain. Keep one.")
    for name, gain in gains.items():
        if isinstance(gain, Schedule):
            yield from check_settles(gain, f"{path}.{name}")


def note_override(
    operator: OperatorConfig, schedule: ScheduleConfig, path: str
) -> Iterator[Finding]:
    if schedule.transform != "none":
        for name in _gains_set_on(operator):
            yield info(
                "transform_overridden",
                f"{path}.{name}",
                f"This overrides the schedule's transform '{schedule.transform}' for this "
                "operator. Remove it to follow the schedule.",
            )


def resolve_gain(
    operator: OperatorConfig, schedule: ScheduleConfig, facts: OperatorType
) -> tuple[AnyGain, GainSource]:
    if own := list(_gains_set_on(operator).values()):
        return own[0], "operator"
    if shared := list(_gains_set_on(schedule).values()):
        return shared[0], "schedule"
    if facts.exponent is not None:
        return beast_gain(facts.exponent), "type"
    return beast_gain(FALLBACK_EXPONENT), "fallback"
