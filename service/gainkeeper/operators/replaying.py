"""One operator's share of a replay: BEAST's step, once per proposal."""

from math import exp, isnan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gainkeeper.compiled import compiled
from gainkeeper.gains.sequence import Floats, gains_after
from gainkeeper.operators import scales, tuning
from gainkeeper.operators.scales import Domain, clamp, move, to_position, to_value
from gainkeeper.operators.scheduled import robbins_monro_step
from gainkeeper.operators.stages import Circumstances, Stage, is_tunable, proposals_left
from gainkeeper.schemas.gains import Schedule
from gainkeeper.schemas.operators import OperatorReport, OperatorState
from gainkeeper.thinning import Point, marks


class Record(NamedTuple):
    """Proposals in order."""

    accepted: NDArray[np.bool_]
    log_alpha: Floats
    """NaN where a proposal counts but does not tune."""

    def rows(self, which: slice | NDArray[np.intp]) -> "Record":
        return Record(self.accepted[which], self.log_alpha[which])


def _acceptance(log_alpha: float) -> float:
    return exp(min(log_alpha, 0.0))


@compiled(_acceptance, robbins_monro_step, move, clamp, to_position, to_value)
def _walk(domain: Domain, value: float, target: float, gains: Floats, log_alpha: Floats) -> Floats:
    path = np.empty(len(gains))
    for row in range(len(gains)):
        if not isnan(log_alpha[row]):
            error = _acceptance(log_alpha[row]) - target
            value = move(domain, value, robbins_monro_step(gains[row], error, 0.0))
        path[row] = value
    return path


def replay(
    operator: OperatorState, record: Record, run: Circumstances
) -> tuple[OperatorState, list[Point]]:
    """The record holds this operator's proposals alone, all within one stage of the run."""
    left = proposals_left(operator)
    if left and left < len(record.accepted):
        operator, early = replay(operator, record.rows(slice(left)), run)
        operator, late = replay(operator, record.rows(slice(left, None)), run)
        return operator, early + late

    counts = run.stage in (Stage.TUNING, Stage.OFF) and left != 0
    tunes = counts and run.stage is Stage.TUNING and is_tunable(operator)
    if tunes and not isinstance(operator.gain, Schedule):
        return _replay_reactive(operator, record, run)
    return _replay_scheduled(operator, record, counts=counts, tunes=tunes)


def _replay_scheduled(
    operator: OperatorState, record: Record, *, counts: bool, tunes: bool
) -> tuple[OperatorState, list[Point]]:
    rows = len(record.accepted)
    accepted = np.cumsum(record.accepted)
    kept = np.array(marks(operator.proposals, operator.proposals + rows), dtype=np.int64)
    kept_rows = kept - operator.proposals - 1
    value = operator.value
    gains: list[float | None] = [None] * len(kept)
    values = [[] if value is None else [value]] * len(kept)
    if tunes:
        assert value is not None and isinstance(operator.gain, Schedule)
        all_gains = gains_after(operator.gain, operator.tuning_proposals, rows + 1)
        domain, target = scales.domain_of(operator), operator.target_acceptance
        path = _walk(domain, value, target, all_gains[:-1], record.log_alpha)
        value = float(path[-1])
        gains, values = all_gains[kept_rows + 1].tolist(), path[kept_rows, None].tolist()

    accepted_so_far = (operator.accepted + accepted[kept_rows]).tolist()
    points = list(map(Point, kept.tolist(), gains, values, accepted_so_far))
    after = operator.replace(
        value=value,
        proposals=operator.proposals + rows,
        accepted=operator.accepted + int(accepted[-1]),
        tuning_proposals=operator.tuning_proposals + (rows if counts else 0),
        tuning_accepted=operator.tuning_accepted + (int(accepted[-1]) if counts else 0),
    )
    return tuning.settle_if_ended(after), points


def _replay_reactive(
    operator: OperatorState, record: Record, run: Circumstances
) -> tuple[OperatorState, list[Point]]:
    kept = set(marks(operator.proposals, operator.proposals + len(record.accepted)))
    counting_only = run._replace(stage=Stage.OFF)
    points = []
    for accepted, log_alpha in zip(*(column.tolist() for column in record), strict=True):
        skipped = isnan(log_alpha)
        mean = None if skipped else _acceptance(log_alpha)
        report = OperatorReport(proposals=1, accepted=int(accepted), mean_acceptance=mean)
        operator = tuning.take_report(operator, report, None, counting_only if skipped else run)
        if operator.proposals in kept:
            points.append(tuning.point_of(operator, run))
    return operator, points
