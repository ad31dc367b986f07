"""The first state of the weights, and the checks of a stored one."""

from collections import Counter
from collections.abc import Iterator, Mapping
from math import fsum, isclose

import numpy as np

from gainkeeper.errors import duplicate_id, error, info
from gainkeeper.numerics.arrays import Floats
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.operators import OperatorState
from gainkeeper.schemas.runs import RunConfig, Snapshot
from gainkeeper.schemas.weights import WeightsState
from gainkeeper.weights import jumps, traces

Operators = Mapping[str, OperatorState]

_FIRST_ROUND_PER_OPERATOR = 500


def declared_shares(operators: Operators) -> dict[str, float]:
    total = fsum(operator.weight for operator in operators.values())
    shares = {key: part.weight / total for key, part in operators.items() if part.weight}
    return {key: max(share, limits.SMALLEST_SHARE) for key, share in shares.items()}


def cautious(declared: Floats, seconds: Floats) -> Floats:
    """While little is known. A rare operator is often the one that the slowest quantity needs."""
    trials = seconds**-0.5
    return (declared + trials / trials.sum()) / 2  # type: ignore[no-any-return]


def end_of_round(state: WeightsState) -> int:
    """Rounds double, so that each is the latter half of the run, and adaptation is ever rarer."""
    first = _FIRST_ROUND_PER_OPERATOR * len(state.probabilities)
    return first << (state.steps // first).bit_length()


def init(config: RunConfig, operators: Operators, findings: list[Finding]) -> WeightsState | None:
    declared = declared_shares(operators)
    problems = list(_check_config(config, len(declared)))
    findings += problems
    if problems or not config.schedule.tune_weights:
        return None
    count = len(config.quantities)
    start = cautious(np.array(list(declared.values())), np.ones(len(declared)))
    paired = np.linspace(0, count - 1, min(count, jumps.most_paired(len(declared))))
    return WeightsState(
        quantities=config.quantities,
        probabilities={key: [share] for key, share in zip(declared, start.tolist(), strict=True)},
        paired=paired.round().astype(int).tolist(),
        trace_every=2 * len(declared),
        corrections=[1.0] * count,
        ess=[None] * count,
    )


def _check_config(config: RunConfig, picked: int) -> Iterator[Finding]:
    if not config.schedule.tune_weights:
        if config.quantities:
            message = "Only tuned weights use these. Set `schedule.tune_weights`, or remove them."
            yield error("setting_does_not_apply", ("quantities",), message)
        return
    if picked < 2:
        message = "There is nothing to choose between. Give two or more operators a weight above 0."
        yield error("setting_does_not_apply", ("schedule", "tune_weights"), message)
    if all(quantity.guard for quantity in config.quantities):
        message = "List what the sampler watches, with at least one quantity that is not a guard."
        yield error("missing_field", ("quantities",), message)
    seen: Counter[str] = Counter()
    for index, quantity in enumerate(config.quantities):
        seen[quantity.id] += 1
        if seen[quantity.id] == 2:
            yield duplicate_id(quantity.id, ("quantities", index))


def carried_over(
    stored: Snapshot, wanted: Snapshot, changes: list[Finding], notes: list[Finding]
) -> WeightsState | None:
    """On a resume. What was measured holds only for the same operators and quantities."""
    old, new = stored.weights, wanted.weights
    if old is None:
        return new
    if new is None:
        message = "The run tunes its weights, which would be lost. Set `tune_weights`."
        changes.append(error("setting_changed", ("schedule", "tune_weights"), message))
    elif old.quantities != new.quantities:
        message = "The run watches other quantities, so its tuned weights would be lost."
        changes.append(error("setting_changed", ("quantities",), message))
    elif declared_shares(stored.operators) != declared_shares(wanted.operators):
        message = "The declared weights have changed, so their tuning starts again."
        notes.append(info("weights_restarted", ("operators",), message))
        return new.replace(round=old.round + 1)
    else:
        return old
    return new


def started_from(pilot: WeightsState | None, own: WeightsState | None) -> WeightsState | None:
    if pilot is None or own is None or pilot.probabilities.keys() != own.probabilities.keys():
        return own
    return own.replace(probabilities={k: pilot.probabilities[k][-1:] for k in own.probabilities})


def stored_numbers(state: WeightsState | None) -> int:
    """The most that it can grow to. A packed number takes under half the room of a written one."""
    if state is None:
        return 0
    operators, quantities = len(state.probabilities), len(state.quantities)
    moved = min(quantities, jumps.most_moved(operators))
    per_operator = 3 * moved + len(state.paired) ** 2 // 2 + limits.WEIGHT_CHANGES
    return operators * per_operator + traces.most_rows(quantities) * quantities // 2


def check(state: WeightsState, operators: Operators) -> Iterator[Finding]:
    """For a snapshot that is put back."""
    count, shares = len(state.quantities), state.probabilities.values()
    declared = declared_shares(operators)
    sound = {
        "quantities": not all(quantity.guard for quantity in state.quantities),
        "probabilities": state.probabilities.keys() == declared.keys()
        and all(len(past) == len(state.changed_at) and past[-1] > 0 for past in shares)
        and isclose(fsum(past[-1] for past in shares), 1, abs_tol=1e-4),
        "paired": state.paired == sorted(set(state.paired).intersection(range(count)))
        and len(state.paired) <= jumps.most_paired(len(shares)),
        "jumps": state.jumps.keys() <= state.probabilities.keys(),
        "steps": state.steps >= sum(stored.proposals for stored in state.jumps.values())
        and all(state.steps >= trace.steps >= trace.round_began for trace in state.traces.values()),
        "round": state.round < limits.COUNT // 2,
        "corrections": len(state.corrections) == count,
        "scores": len(state.scores.places) == len(state.scores.sums)
        and all(place < count * len(declared) for place in state.scores.places)
        and state.scores.rounds <= state.round,
        "ess": len(state.ess) == count,
        "traces": sum(len(traces.rows_of(state, chain)) for chain in state.traces)
        <= traces.most_rows(count),
    }
    for name in (name for name, fits in sound.items() if not fits):
        message = "This does not fit the rest. Use the snapshot as it was saved."
        yield error("invalid_value", ("weights", name), message)
    for key, stored in state.jumps.items():
        yield from jumps.check(stored, state, ("weights", "jumps", key))
