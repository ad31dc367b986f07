"""What can be said against a schedule from its formula alone."""

from collections.abc import Iterator

from gainkeeper.errors import error, invalid, warning
from gainkeeper.gains.sequence import evaluate, last_step, spans
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.gains import (
    ConstantGain,
    ListedGain,
    LogarithmicGain,
    PowerGain,
    Schedule,
)


def check_settles(gain: Schedule, path: FieldPath) -> Iterator[Finding]:
    """Warn of a tail whose squares do not sum."""
    *_, (tail, _, _) = spans(gain)
    match tail:
        case PowerGain(exponent=exponent) if exponent <= 0.5:
            subject = f"With exponent {exponent:g}"
        case ConstantGain(value=value):
            subject = f"With a constant gain of {value:g}"
        case LogarithmicGain():
            subject = "With a logarithmic gain"
        case _:
            return
    yield warning(
        "may_not_settle",
        path,
        f"{subject} the squared gains have no finite sum, so noise may keep the value moving. "
        "For it to converge, end on an exponent in (0.5, 1].",
    )


def check_is_weight(gain: Schedule, path: FieldPath) -> Iterator[Finding]:
    """An average's gain must stay in [0, 1]. Every formula is largest at its first step."""
    largest = max(
        max(formula.values) if isinstance(formula, ListedGain) else float(evaluate(formula, 1))
        for formula, _, _ in spans(gain)
    )
    if largest > 1:
        yield error(
            "gain_above_one",
            path,
            f"The gain reaches {largest:.15g}, but an average needs gains in [0, 1]. "
            "Lower it, or give a `power` gain a `cap` of 1.",
        )


def first_positive_gain(gain: Schedule, taken: int = 0) -> float | None:
    """After the first `taken` steps."""
    for formula, before, last in spans(gain):
        if taken < last:
            done = max(0, taken - before)
            gains = (
                formula.values[done:]
                if isinstance(formula, ListedGain)
                else [evaluate(formula, done + 1)]
            )
            if positive := next(filter(None, gains), None):
                return float(positive)
    return None


def require_steps(gain: Schedule, step: int, path: FieldPath) -> None:
    if step > (last := last_step(gain)):
        raise invalid(
            "gain_exhausted",
            path,
            f"This needs the gain at step {step}, but the list of gains ends at step {last}. "
            "List more gains, or end on a phase with a formula.",
        )
