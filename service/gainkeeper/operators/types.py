"""The operator types and their defaults.

The facts about BEAST's classes are those of its 2.6, 2.7 and 3 source code. A type's own `target`
is BEAST 3's.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

from gainkeeper.errors import invalid, quote, suggest
from gainkeeper.schemas.findings import FieldPath
from gainkeeper.schemas.operators import Scale

INTEGER_FLOOR = 0.5000000001
"""BEAST's smallest step for an integer delta exchange: it still rounds to 1."""

_WALK_TARGETS = {1: 0.44, 2: 0.35, 3: 0.32, 4: 0.25}
"""By dimension, as NIMBLE's random-walk samplers have them."""


@dataclass(frozen=True, slots=True)
class OperatorType:
    tunable: bool = True
    start: float | None = None
    scale: Scale = "log"
    target: float = 0.234
    lower: float | None = None
    upper: float | None = None
    exponent: float | None = None
    is_own: bool = False
    """One of ours and not of BEAST's: a step size, whose default gain is `auto`."""
    stays_positive: bool = False
    """A step to 0 or below is dropped."""
    options: tuple[str, ...] = ()
    """Fields of the configuration that mean something for this type alone."""


UNTYPED = OperatorType()

_own = partial(OperatorType, start=1.0, is_own=True, options=("dimension", "covariance"))
_tuned = partial(OperatorType, target=0.3)
_counted = OperatorType(tunable=False)
_slide = _tuned(start=1.0, exponent=0.6, options=("tree_height", "taxa"))
_scaler = _tuned(start=0.75, lower=1e-8, upper=10.0)
_up_down = OperatorType(lower=0.0, upper=10.0)
_exchange = _tuned(start=1.0, options=("integer",))
_multivariate = OperatorType(start=1.0, scale="identity", lower=0.0, stays_positive=True)

_BEAST_PACKAGES: dict[str, dict[str, OperatorType]] = {
    "evolution.operator": {
        "AdaptableOperatorSampler": _counted,
        "EpochFlexOperator": OperatorType(start=0.05, target=0.4),
        "Exchange": _counted,
        "NodeReheight": _counted,
        "ScaleOperator": replace(_scaler, scale="logit", upper=0.99999999),
        "SubtreeSlide": _slide,
        "TipDatesRandomWalker": _tuned(),
        "TipDatesScaler": _tuned(start=1.0, scale="logit"),
        "TreeStretchOperator": OperatorType(start=0.05, target=0.4),
        "Uniform": _counted,
        "WilsonBalding": _counted,
    },
    "evolution.operator.kernel": {
        "AdaptableVarianceMultivariateNormalOperator": _multivariate,
        "BactrianNodeOperator": _tuned(start=0.1),
        "BactrianScaleOperator": _scaler,
        "BactrianSubtreeSlide": _slide,
        "BactrianTipDatesRandomWalker": _tuned(),
    },
    "evolution.tree.coalescent": {"SampleOffValues": _counted},
    "inference.operator": {
        "BitFlipOperator": _counted,
        "DeltaExchangeOperator": _exchange,
        "IntRandomWalkOperator": _counted,
        "IntUniformOperator": _counted,
        "JointOperator": _counted,
        "RealRandomWalkOperator": _tuned(),
        "SliceOperator": OperatorType(),
        "SwapOperator": _counted,
        "UniformOperator": _counted,
        "UpDownOperator": replace(_up_down, scale="logit", upper=1.0),
    },
    "inference.operator.kernel": {
        "BactrianDeltaExchangeOperator": _exchange,
        "BactrianIntervalOperator": _tuned(start=1.0),
        "BactrianRandomWalkOperator": _tuned(start=1.0),
        "BactrianUpDownOperator": _up_down,
    },
    "spec.evolution.operator": {
        "AdaptableOperatorSampler": _counted,
        "AdaptableVarianceMultivariateNormalOperator": _multivariate,
        "IntervalScaleOperator": _scaler,
        "ScaleTreeOperator": _scaler,
        "UpDownOperator": _up_down,
    },
    "spec.inference.operator": {
        "BitFlipOperator": _counted,
        "DeltaExchangeOperator": _exchange,
        "IntRandomWalkOperator": _counted,
        "RealRandomWalkOperator": _tuned(start=1.0),
        "SampleOffValues": _counted,
        "ScaleOperator": _scaler,
        "SwapOperator": _counted,
    },
    "spec.inference.operator.uniform": {
        "IntervalOperator": _tuned(start=1.0),
        "IntUniformOperator": _counted,
    },
}

_BEAST_26_PACKAGES = {
    "evolution.operator": "evolution.operators",
    "inference.operator": "evolution.operators",
    "evolution.tree.coalescent": "evolution.tree.coalescent",
}
_NEW_IN_2_7 = ("AdaptableOperatorSampler", "EpochFlexOperator", "TreeStretchOperator")

BEAST_26_NAMES = {
    f"beast.{old_package}.{name}": f"beast.base.{package}.{name}"
    for package, old_package in _BEAST_26_PACKAGES.items()
    for name in _BEAST_PACKAGES[package]
    if name not in _NEW_IN_2_7
}
"""BEAST 2.6's class names, each with the name that the class has since 2.7."""

TYPES: dict[str, OperatorType] = {
    "random_walk": _own(),
    "mala": _own(target=0.574),
    "hmc": _own(target=0.8),
    "nuts": _own(target=0.8),
} | {
    f"beast.base.{package}.{name}": facts
    for package, classes in _BEAST_PACKAGES.items()
    for name, facts in classes.items()
}


def _index_other_names() -> dict[str, list[str]]:
    """Short names and BEAST 2.6's class names, each with the full names that it may mean."""
    meanings = defaultdict(list)
    for package, classes in _BEAST_PACKAGES.items():
        for name in classes:
            meanings[name].append(f"beast.base.{package}.{name}")
    return dict(meanings) | {old_name: [name] for old_name, name in BEAST_26_NAMES.items()}


_MEANINGS = _index_other_names()


def full_type_name(name: str, path: FieldPath) -> str:
    if name in TYPES:
        return name
    if name not in _MEANINGS:
        raise invalid(
            "unknown_type",
            path,
            f"Unknown type {quote(name)}. {suggest(name, [*TYPES, *_MEANINGS])} "
            "For any other operator, leave `type` out and set its value, scale and target.",
        )
    first, *others = _MEANINGS[name]
    if any(TYPES[other] != TYPES[first] for other in others):
        raise invalid(
            "ambiguous_type",
            path,
            f"BEAST has classes named {name} with different defaults. "
            f"Write {' or '.join(_MEANINGS[name])}.",
        )
    return first


def type_named(full_name: str | None) -> OperatorType:
    return TYPES.get(full_name or "", UNTYPED)


def default_target(full_name: str | None, dimension: int | None) -> float:
    usual = type_named(full_name).target
    return _WALK_TARGETS.get(dimension or 0, usual) if full_name == "random_walk" else usual
