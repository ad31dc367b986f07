"""What the XML calls each class's settings, and where BEAST 2 differs from BEAST 3.

`operators.types` has BEAST's own classes, with BEAST 3's defaults; `packages` has the others.
"""

from collections import defaultdict
from collections.abc import Iterable

from gainkeeper.beast.operator_class import CLASSIC_TARGET, OperatorClass
from gainkeeper.beast.packages import PACKAGE_CLASSES
from gainkeeper.operators.types import BEAST_26_NAMES, TYPES, full_type_name
from gainkeeper.schemas.beast import BeastVersion

_VALUE_INPUTS = {
    "SubtreeSlide": ("size",),
    "TipDatesRandomWalker": ("windowSize",),
    "DeltaExchangeOperator": ("delta",),
    "SliceOperator": ("windowSize",),
    "base.inference.operator.RealRandomWalkOperator": ("windowSize",),
    "RandomWalkOperator": ("windowSize", "scaleFactor"),
}
"""By the end of the class's name. All others have `scaleFactor`."""

_ALWAYS_ON = (
    "TipDatesRandomWalker",
    "TipDatesScaler",
    "SliceOperator",
    "base.inference.operator.RealRandomWalkOperator",
)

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


def _core_class(name: str, type_name: str) -> OperatorClass:
    short_name = name.rpartition(".")[2]
    versions: tuple[BeastVersion, ...] = ("2.7", "2.8.0-rc2", "3")
    if name != type_name:
        versions = ("2.6",)
    elif ".spec." in name:
        versions = versions[1:]
    elif short_name == "SliceOperator":
        versions = versions[:1]
    switch = "autoOptimize" if name.endswith("DeltaExchangeOperator") else "optimise"
    inputs = (inputs for end, inputs in _VALUE_INPUTS.items() if type_name.endswith(end))
    replacement = None
    if "2.7" in versions and short_name in _BACTRIAN_REPLACEMENTS:
        bactrian = full_type_name(_BACTRIAN_REPLACEMENTS[short_name], ())
        replacement = _core_class(bactrian, bactrian)
    return OperatorClass(
        name,
        type_name,
        TYPES[type_name],
        versions,
        value_inputs=next(inputs, ("scaleFactor",)),
        switch=None if type_name.endswith(_ALWAYS_ON) else switch,
        beast_2_target=_BEAST_2_TARGETS.get(short_name),
        replacement=replacement,
    )


def _by_name() -> dict[str, list[OperatorClass]]:
    names = {name: name for name in TYPES if name.startswith("beast.")} | BEAST_26_NAMES
    classes = defaultdict(list)
    for known in [*(_core_class(*pair) for pair in names.items()), *PACKAGE_CLASSES]:
        classes[known.name].append(known)
    return dict(classes)


_CLASSES = _by_name()


def classes_among(names: Iterable[str]) -> list[OperatorClass]:
    return [known for name in names for known in _CLASSES.get(name, ())]
