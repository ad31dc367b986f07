"""Evidence that a covariance has not converged."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gainkeeper.covariances import adaptation, windows
from gainkeeper.covariances.algebra import SMALLEST_VARIANCE, diagonal
from gainkeeper.covariances.draws import from_draws
from gainkeeper.errors import warning
from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.thinning import Point
from gainkeeper.schemas.covariances import CovarianceState
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.warmups import CovarianceMemory

_FEWEST_DRAWS = 100
_FEWEST_EFFECTIVE = 8
_WINDOW_RATIO = 16.0
_SCHEDULED_RATIO = 1.6
"""What a burn-in adds to a variance halves whenever the draws double, under the gain 1/k."""
_CODE = "covariance_unsettled"


def check_covariances(
    covariances: Mapping[str, CovarianceState], traces: Mapping[str, list[Point]]
) -> Iterator[Finding]:
    for key, state in covariances.items():
        if state.memory is not None:
            yield from _check_memory(state.memory, ("covariances", key))
        elif state.count >= _FEWEST_DRAWS:
            yield from _check_scheduled(traces[key], ("covariances", key))


def check_own_covariance(operator: OperatorState, path: FieldPath) -> Iterator[Finding]:
    if (memory := operator.covariance) is None:
        return
    if memory.count == 0 and operator.optimize and operator.tuning_proposals >= _FEWEST_DRAWS:
        message = "No draw has been reported, so the factor is still its start. Send `draws`."
        yield warning(_CODE, path, message)
    yield from _check_memory(memory, path)


def _check_memory(memory: CovarianceMemory, path: FieldPath) -> Iterator[Finding]:
    if memory.count < _FEWEST_DRAWS or not memory.windows:
        return
    factor, _, kept, _ = adaptation.load(memory)
    whole = windows.merged(kept)
    try:
        with np.errstate(all="ignore"):
            effective = from_draws(whole, factor).fewest_effective_draws
    except np.linalg.LinAlgError:
        effective = 0
    remedy = "Tune for longer, and discard these draws. If that does not help, reparametrise."
    if effective < _FEWEST_EFFECTIVE:
        yield warning(
            _CODE,
            path,
            f"Along their slowest direction the last {whole.draws:,} draws are worth about "
            f"{effective:.0f} independent ones. The chain may still be in its burn-in. {remedy}",
        )
    elif len(kept) == 2 and kept[1].draws >= kept[0].draws / 2:
        variances = (diagonal(each.covariance()) for each in kept)
        if change := _largest_change(*variances, ratio=_WINDOW_RATIO):
            yield warning(_CODE, path, f"Within the last {whole.draws:,} draws {change}. {remedy}")


def _check_scheduled(points: Sequence[Point], path: FieldPath) -> Iterator[Finding]:
    now = points[-1]
    then = next((point for point in reversed(points) if point.at <= now.at / 2), None)
    if then and (
        change := _largest_change(np.array(then.value), np.array(now.value), ratio=_SCHEDULED_RATIO)
    ):
        yield warning(
            _CODE,
            path,
            f"From draw {then.at:,} to {now.at:,} {change}. The estimate may still hold the "
            "burn-in, or the chain may mix slowly. The gain `auto` forgets a burn-in.",
        )


def _largest_change(before: Floats, after: Floats, *, ratio: float) -> str | None:
    changes = np.abs(np.log(before + SMALLEST_VARIANCE) - np.log(after + SMALLEST_VARIANCE))
    if changes[worst := int(changes.argmax())] <= np.log(ratio):
        return None
    return f"the variance of coordinate {worst} went from {before[worst]:.3g} to {after[worst]:.3g}"
