"""An operator that owns its covariance. The factor and the step size are tuned together."""

from math import exp, inf, log

import numpy as np

from gainkeeper.covariances import adaptation, curvature
from gainkeeper.covariances.adaptation import Adaptation
from gainkeeper.covariances.algebra import diagonal, solve
from gainkeeper.covariances.gradients import first_factor
from gainkeeper.covariances.windows import steps_of
from gainkeeper.errors import invalid
from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.packing import PACKED_PER_STORED, finite_rows, unpack_rows
from gainkeeper.operators import scales
from gainkeeper.operators.rules import auto, rule_of
from gainkeeper.operators.stages import RunContext, proposals_left
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import FieldPath
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.warmups import (
    KEPT_RESCALINGS,
    CovarianceMemory,
    DrawsReport,
    FactorProgress,
)

_GROWTH = 1 / 12
"""The factor changes whenever the proposals have grown by this share, so ever more rarely."""
_LAST_SHARE = 1 / 10
"""Of a warm-up with a known end, this is left to the step size."""
_NUMBERS_PER_REPORT = limits.BODY_BYTES // 16


def _is_walk(operator: OperatorState) -> bool:
    return operator.type == "random_walk"


def _is_auto_walk(operator: OperatorState) -> bool:
    return _is_walk(operator) and operator.gain.kind == "auto"


def _fits_curvature(operator: OperatorState, memory: CovarianceMemory) -> bool:
    small = memory.dimension <= curvature.LARGEST_DIMENSION
    return _is_walk(operator) and memory.form == "dense" and small


def _draw_every(operator: OperatorState, memory: CovarianceMemory) -> int:
    """A walk needs several proposals per dimension for one effective draw."""
    if _fits_curvature(operator, memory):
        fits = operator.tuning_proposals // (100 * curvature.coefficients(memory.dimension))
        return min(max(1, fits), memory.dimension)
    return max(1, memory.dimension // 8) if _is_walk(operator) else 1


def lease(operator: OperatorState, memory: CovarianceMemory, of_rule: float) -> float:
    """Until the factor is due, if the step size can wait that long."""
    due = operator.tuning_proposals * _GROWTH
    rows = _NUMBERS_PER_REPORT // (2 * memory.dimension + 1) - 1
    return min(due, inf if _can_wait(operator) else of_rule, rows * _draw_every(operator, memory))


def _can_wait(operator: OperatorState) -> bool:
    """Not while a walk is mostly rejected: in a burn-in its target may narrow all the time."""
    if _is_auto_walk(operator):
        return auto.init(operator).streak_error > -operator.target_acceptance / 2
    return operator.gain.kind == "auto"


def largest_rise(operator: OperatorState, proposals: int) -> float:
    """Of the logarithm of the step size, after so many proposals.

    On a steep slope half of a walk's proposals are accepted at any size. A step that grew at once
    would throw the chain far out along the directions that matter least there.
    """
    if operator.covariance is None or not _is_auto_walk(operator):
        return inf
    return proposals / operator.covariance.dimension


def progress(
    operator: OperatorState, memory: CovarianceMemory, known: int | None, *, tuning: bool
) -> FactorProgress:
    return FactorProgress.model_construct(
        factor=None if known == memory.version else adaptation.factor_of(memory).tolist(),
        version=memory.version,
        draw_every=_draw_every(operator, memory) if tuning else None,
        wants_log_densities=tuning and _fits_curvature(operator, memory),
    )


def stored_numbers(operator: OperatorState, memory: CovarianceMemory) -> int:
    rows = curvature.kept_evaluations(memory.dimension, inf) * _fits_curvature(operator, memory)
    evaluations = rows * (memory.dimension + 1) // PACKED_PER_STORED
    return adaptation.stored_numbers(memory, gradients=True) + evaluations


def value_today(memory: CovarianceMemory, used: float, report: DrawsReport | None) -> float | None:
    """What a value that went with an older factor comes to with the present one, if known."""
    age = -1 if report is None or report.version is None else memory.version - report.version
    if not 0 <= age <= len(memory.rescalings):
        return None
    return used * exp(min(sum(memory.rescalings[len(memory.rescalings) - age :]), 700))


def learn(
    operator: OperatorState, report: DrawsReport, run: RunContext, path: FieldPath
) -> OperatorState:
    """Add the report's draws, and change the factor if that is due. The step is already tuned."""
    memory = operator.covariance
    assert memory is not None
    draws, gradients, evaluations = _read(report, memory.dimension, path)
    if draws is None:
        return operator
    before = adaptation.load(memory)
    steps = steps_of(draws, gradients, report.chains, continues=report.continues)
    after = before.after(steps, (*path, "draws"))
    if evaluations is not None and _fits_curvature(operator, memory):
        kept = curvature.kept_evaluations(memory.dimension, operator.tuning_proposals)
        after = after._replace(evaluations=np.vstack([after.evaluations, evaluations])[-kept:])

    if gradients is not None and _is_blank(before):
        after = after._replace(factor=first_factor(gradients, after.factor))
        return operator.replace(covariance=_changed(after, operator, memory, 0.0))
    if not _is_due(operator, memory, run):
        return operator.replace(covariance=adaptation.store(after, memory))
    after = after.refitted()
    rescaling, change = _rescaling(before.factor, after.factor, 2 if _is_walk(operator) else 4)
    assert operator.value is not None
    rule = rule_of(operator.gain)
    return operator.replace(
        covariance=_changed(after, operator, memory, rescaling),
        value=scales.move(scales.domain_of(operator), operator.value, rescaling),
        memory=rule.memory(rule.reshaped(rule.init(operator), rescaling, change)),
    )


def _is_blank(state: Adaptation) -> bool:
    """It has seen no draw, and was given no start."""
    ones = (diagonal(state.factor) == 1).all()
    return bool(state.draws == 0 and ones and np.count_nonzero(state.factor) == len(state.factor))


def _is_due(operator: OperatorState, memory: CovarianceMemory, run: RunContext) -> bool:
    tuned = operator.tuning_proposals
    share = None if run.steps_left is None else run.steps_left * run.probability(operator)
    if any(n is not None and n < tuned * _LAST_SHARE for n in (proposals_left(operator), share)):
        return False
    fewest = max(run.chains, 2 * memory.dimension if _is_walk(operator) else 1)
    return tuned - memory.fitted_at >= max(fewest, int(memory.fitted_at * _GROWTH))


def _changed(
    state: Adaptation, operator: OperatorState, memory: CovarianceMemory, rescaling: float
) -> CovarianceMemory:
    return adaptation.store(state, memory).replace(
        fitted_at=operator.tuning_proposals,
        version=min(memory.version + 1, limits.COUNT),
        rescalings=[*memory.rescalings, rescaling][-KEPT_RESCALINGS:],
    )


def _rescaling(old: Floats, new: Floats, power: int) -> tuple[float, float]:
    """The log change of the step that keeps the acceptance, and how much the kernel has changed.

    If the new factor is right, acceptance depends on the sum of a power of the steps along the
    target's axes: the second for a walk, and the fourth for leapfrog steps.
    """
    with np.errstate(all="ignore"):
        relative = np.nan_to_num(solve(new, old))
        axes = relative if old.ndim == 1 else np.linalg.svd(relative, compute_uv=False)
    logs = np.log(axes.clip(1e-300, 1e300))
    rescaling = float(np.logaddexp.reduce(power * logs) - log(len(logs))) / power
    return rescaling, float(logs.var()) + rescaling**2


def _read(
    report: DrawsReport, dimension: int, path: FieldPath
) -> tuple[Floats | None, Floats | None, Floats | None]:
    """The draws, their gradients, and the proposals that have a finite log density, with it."""
    draws = gradients = evaluations = None
    if report.draws is not None:
        draws = finite_rows(report.draws, dimension, (*path, "draws"))
        if len(draws) % report.chains:
            message = f"{len(draws):,} draws are not whole steps of {report.chains:,} chains."
            raise invalid("wrong_shape", (*path, "chains"), f"{message} Give one draw per chain.")
    if report.gradients is not None:
        gradients = unpack_rows(report.gradients, dimension, (*path, "gradients"))
        _require_pairs(gradients, draws, "draws", (*path, "gradients"))
    if report.proposed is not None or report.log_densities is not None:
        proposed = unpack_rows(report.proposed or [], dimension, (*path, "proposed"))
        heights = unpack_rows(report.log_densities or [], None, (*path, "log_densities"))
        _require_pairs(heights, proposed, "proposed", (*path, "log_densities"))
        evaluations = np.column_stack([proposed, heights])
        evaluations = evaluations[(np.abs(evaluations) < 1e100).all(axis=1)]
    return draws, gradients, evaluations


def _require_pairs(given: Floats, others: Floats | None, name: str, path: FieldPath) -> None:
    if len(given) != (wanted := 0 if others is None else len(others)):
        message = f"These are {len(given):,}. Give one for each of the {wanted:,} rows of `{name}`."
        raise invalid("wrong_shape", path, message)
