"""One simulated run: chains that sample on their leases and report, as live ones do."""

from collections.abc import Iterable, Iterator
from heapq import heapify, heappop, heappush
from math import log
from typing import NamedTuple

import numpy as np

from gainkeeper.numerics.arrays import Floats
from gainkeeper.operators.leases import lease
from gainkeeper.operators.stages import RunContext, Stage
from gainkeeper.operators.update import next_gain_of, update_operator
from gainkeeper.schemas.operators import OperatorReport, OperatorState
from gainkeeper.schemas.simulations import Shift
from gainkeeper.simulation.samplers import Sampler, Segment
from gainkeeper.simulation.targets import Target


class Scenario(NamedTuple):
    target: Target
    proposals: int
    """Of each chain."""
    chains: int = 1
    shift: Shift | None = None


class Moment(NamedTuple):
    """Just after a report."""

    at: int
    """How many proposals the reporting chain has made."""
    operator: OperatorState
    segment: Segment


def run(operator: OperatorState, scenario: Scenario, seed: Iterable[int]) -> Iterator[Moment]:
    """The chains are equally fast, and report in the order that their leases end."""
    streams = np.random.default_rng(list(seed)).spawn(scenario.chains)
    chains = [Sampler(scenario.target, stream) for stream in streams]
    context = RunContext(Stage.TUNING)

    def take_lease(chain: int, at: int) -> tuple[int, int, int, float]:
        allowed = lease(operator, context, next_gain_of(operator, context))
        assert operator.value is not None
        return min(at + allowed, scenario.proposals), chain, at, operator.value

    sampling = [take_lease(chain, 0) for chain in range(scenario.chains)]
    heapify(sampling)
    heard_from: set[int] = set()
    while sampling:
        end, chain, begin, used = heappop(sampling)
        segment = _sample(chains[chain], used, begin, end, scenario.shift)
        report = OperatorReport(
            proposals=end - begin,
            accepted=segment.accepted,
            mean_acceptance=segment.acceptance / (end - begin),
        )
        operator = update_operator(operator, report, used, context)
        if chain not in heard_from:
            heard_from.add(chain)
            context = context._replace(chains=len(heard_from))
        yield Moment(end, operator, segment)
        if end < scenario.proposals:
            heappush(sampling, take_lease(chain, end))


def _sample(chain: Sampler, size: float, begin: int, end: int, shift: Shift | None) -> Segment:
    """A wider target is the same as a smaller proposal."""
    if shift is None or end <= shift.at:
        return chain.run(size, end - begin)
    if begin >= shift.at:
        return chain.run(size / shift.factor, end - begin)
    old, new = chain.run(size, shift.at - begin), chain.run(size / shift.factor, end - shift.at)
    draws = np.concatenate([old.draws, new.draws])
    return Segment(old.accepted + new.accepted, old.acceptance + new.acceptance, draws)


class ErrorTrace(NamedTuple):
    """A run's distance from the ideal value. Each error holds from its moment until the next."""

    at: Floats
    """Ascending, from 0 to the run's length."""
    errors: Floats
    """`ln(value / ideal)`."""

    def shifted(self, shift: Shift | None) -> "ErrorTrace":
        """The same values, measured against an ideal that moves."""
        if shift is None:
            return self
        index = int(np.searchsorted(self.at, shift.at, "right"))
        errors = np.insert(self.errors, index, self.errors[index - 1])
        errors[index:] -= log(shift.factor)
        return ErrorTrace(np.insert(self.at, index, shift.at), errors)

    def settling_time(self, begin: int, end: int) -> float:
        """From `begin` until the value is within a factor of 2 up to `end`; infinite if never."""
        held = np.minimum(self.at[1:], end) > np.maximum(self.at[:-1], begin)
        left_at = self.at[1:][held & (np.abs(self.errors[:-1]) > log(2))].max(initial=begin)
        return float(left_at - begin if left_at < end else np.inf)

    def error(self, begin: int, end: int) -> float:
        """The root mean square over the proposals from `begin` to `end`."""
        durations = np.diff(np.clip(self.at, begin, end))
        return float(np.sqrt(np.average(self.errors[:-1] ** 2, weights=durations)))
