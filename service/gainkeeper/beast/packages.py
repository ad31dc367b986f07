"""The tunable operators of common packages, as their source has them.

Read from sampled-ancestors 2.0–2.3, ORC 1.0–1.3, MultiTypeTree 7–8, bModelTest 1.2–1.4,
SNAPP 1.5–1.6, BDMM-Prime 2.7–3.0, StarBeast3 1.2, BICEPS 0.0–1.2 and feast 10–11.
"""

from dataclasses import replace
from functools import partial

from gainkeeper.beast.operator_class import CLASSIC_TARGET, OperatorClass
from gainkeeper.operators.types import OperatorType
from gainkeeper.schemas.beast import BeastVersion

_BEAST_2: tuple[BeastVersion, ...] = ("2.6", "2.7")
_SINCE_2_7: tuple[BeastVersion, ...] = ("2.7", "2.8.0-rc2", "3")
_BEAST_3 = _SINCE_2_7[1:]

_SIZE = OperatorType(target=CLASSIC_TARGET)
_BACTRIAN = OperatorType(target=0.3)
_CLASSIC_SCALER = replace(_SIZE, start=0.75, scale="logit", lower=1e-8, upper=1 - 1e-8)
_BACTRIAN_SCALER = replace(_BACTRIAN, start=0.75, lower=1e-8, upper=10.0)
_EPOCH = OperatorType(start=0.05, target=0.4)

_class = partial(OperatorClass, type=None, versions=_BEAST_2 + _BEAST_3)
_scaler = partial(_class, value_inputs=("scaleFactor",), switch="optimise")
_counted = partial(_class, facts=OperatorType(tunable=False))


def _sized(name: str, value_input: str, facts: OperatorType = _SIZE) -> OperatorClass:
    """One that has no switch, and always tunes."""
    return _class(name, facts=facts, value_inputs=(value_input,))


def _distance(name: str, value_input: str = "twindowSize") -> OperatorClass:
    return _sized(name, value_input)._replace(with_kernel=_BACTRIAN)


def _renamed(known: OperatorClass) -> list[OperatorClass]:
    """Before 2.7, some packages put their classes among BEAST's own. 2.7 maps those names."""
    old_name = f"beast.evolution.operators.{known.short_name}"
    return [known._replace(name=old_name, versions=_BEAST_2), known._replace(versions=_SINCE_2_7)]


def _core_scaler(name: str) -> list[OperatorClass]:
    """A subclass of BEAST's scaler, which tunes on another scale in BEAST 3."""
    old, classic = _renamed(_scaler(name, facts=_CLASSIC_SCALER))
    newest = classic._replace(facts=_BACTRIAN_SCALER, versions=_BEAST_3)
    return [old, classic._replace(versions=("2.7",)), newest]


PACKAGE_CLASSES = [
    *_core_scaler("sa.evolution.operators.SAScaleOperator"),
    *_renamed(
        _sized("sa.evolution.operators.SampledNodeDateRandomWalker", "windowSize")._replace(
            tunes=False
        )
    ),
    _distance("orc.consoperators.InConstantDistanceOperator"),
    _distance("orc.consoperators.SimpleDistance"),
    _distance("orc.consoperators.SmallPulley", "dwindowSize"),
    _sized(
        "orc.consoperators.UcldScalerOperator", "scaleFactor", replace(_CLASSIC_SCALER, start=1.0)
    )._replace(with_kernel=replace(_BACTRIAN, start=1 - 1e-8, lower=1e-8, upper=1 - 1e-8)),
    _counted("orc.operators.AdaptableOperatorSampler"),
    _counted("multitypetree.operators.MultiTypeTreeScale"),  # Its `scaleFactor` never tunes.
    *_core_scaler("bmodeltest.evolution.operators.BMTScaleOperator"),
    *_renamed(
        _sized(
            "bmodeltest.evolution.operators.BMTExchangeOperator", "delta", replace(_SIZE, start=1.0)
        )._replace(switch="autoOptimize")
    ),
    _sized("snap.operators.GammaMover", "scale"),
    _sized("snap.operators.NodeBudger", "size", replace(_SIZE, upper=1.0)),
    _sized("snap.operators.RateMixer", "scaleFactors"),
    _sized("snap.operators.ScaleOperator", "scaleFactor", replace(_SIZE, start=1.0, scale="logit")),
    *(
        known
        for package in ("bdmmprime.util.operators", "feast.operators")
        for known in (
            _scaler(f"{package}.SmartScaleOperator", facts=_CLASSIC_SCALER)._replace(
                bound_inputs=("scaleFactorLowerLimit", "scaleFactorUpperLimit")
            ),
            _sized(f"{package}.SmartRealRandomWalkOperator", "windowSize"),
        )
    ),
    _sized("starbeast3.operators.BactrianSubtreeSlide", "size", replace(_SIZE, start=1.0))._replace(
        switch="optimise"
    ),
    _scaler("starbeast3.operators.BactrianUpDownOperator", facts=replace(_BACTRIAN, upper=10.0)),
    _sized("starbeast3.operators.ConstantDistanceOperatorSpeciesTree", "twindowSize", _BACTRIAN),
    _scaler("starbeast3.operators.EpochOperator", facts=replace(_EPOCH, start=0.1)),
    _sized("starbeast3.operators.SampledNodeDateRandomWalkerSB3", "windowSize"),
    *(
        _scaler(f"{package}.{name}", facts=_EPOCH)
        for package in ("biceps.operators", "biceps.spec.operators")
        for name in ("EpochFlexOperator", "TreeStretchOperator")
    ),
    # These tune a number of elements, whose bounds come from the model, or ignore acceptance.
    _counted("orc.operators.SampleFromPriorOperator"),
    *(
        _counted(f"starbeast3.operators.{name}")
        for name in (
            "CoordinatedExponential",
            "DiscreteRateCycle",
            "DiscreteRateUniform",
            "RealCycle",
        )
    ),
]
