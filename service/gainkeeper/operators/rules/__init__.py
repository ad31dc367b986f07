"""The tuning rules, by the kind of gain that selects each."""

from typing import Any

from gainkeeper.operators.rules import auto, dual_averaging, robbins_monro
from gainkeeper.operators.rules.base import Rule
from gainkeeper.schemas.rules import AnyGain

REACTIVE_RULES: dict[str, Rule[Any]] = {"auto": auto.RULE, "dual_averaging": dual_averaging.RULE}
"""A gain of any other kind is a schedule."""


def rule_of(gain: AnyGain) -> Rule[Any]:
    return REACTIVE_RULES.get(gain.kind, robbins_monro.RULE)
