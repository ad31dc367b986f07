"""Remedies for a wrong step, in the XML's own words."""

from collections.abc import Sequence
from math import exp, log

from gainkeeper.beast.operator_class import OperatorClass
from gainkeeper.errors import quote
from gainkeeper.operators import scales
from gainkeeper.schemas.beast import BeastVersion
from gainkeeper.schemas.operators import OperatorState

TUNE = "`gainkeeper beast tune`"
_TIMID_START = 1 / 3
"""BEAST 2 makes a step grow far more readily than shrink."""
NAMED = 3


def step_of(operator: OperatorState) -> float:
    """Its value on a scale where twice as much is twice as bold."""
    assert operator.value is not None
    if operator.scale != "logit":
        return operator.value
    return exp(scales.to_position(scales.LOGIT, operator.value))


def attributes(known: OperatorClass, operator: OperatorState, step: float, *, fixed: bool) -> str:
    """For a new run whose right step is known. `fixed` keeps BEAST from undoing it."""
    switch = known.switch if fixed else None
    if not switch and step < step_of(operator):
        step *= _TIMID_START
    value = float(f"{step:.2g}")
    if operator.scale == "logit":
        value = scales.to_value(scales.LOGIT, log(value))
        value = 1 - float(f"{1 - value:.2g}") if value > 0.5 else float(f"{value:.2g}")
    value = scales.clamp(scales.domain_of(operator), value)
    written = f'{known.value_inputs[-1]}="{value:.10g}"'
    return f'{written} {switch}="false"' if switch else written


def either_way(version: BeastVersion, by_hand: str) -> str:
    """Only BEAST 2.7 can be tuned by a pilot."""
    if version == "2.7":
        return f"Run {TUNE} on the XML, or {by_hand}."
    return f"{by_hand[0].upper()}{by_hand[1:]}."


def listed(names: Sequence[str]) -> str:
    *first, last = map(quote, names[:NAMED])
    if len(names) > NAMED:
        first, last = [*first, last], f"{len(names) - NAMED:,} more"
    return f"{', '.join(first)} and {last}" if first else last
