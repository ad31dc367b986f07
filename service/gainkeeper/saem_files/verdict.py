"""What a finished fit's estimates show, with remedies in the words of its program."""

from collections.abc import Iterator

import numpy as np

from gainkeeper.diagnostics import windows
from gainkeeper.diagnostics.saem import SaemTrace, Sign
from gainkeeper.diagnostics.windows import Counts, Window
from gainkeeper.errors import warning
from gainkeeper.estimators.saem.phases import FEWEST_SMOOTHED
from gainkeeper.numerics.arrays import scaled_columns
from gainkeeper.saem_files.estimates import Estimates, read_estimates
from gainkeeper.saem_files.programs import Program, matches
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.saem_files import FitParameter, FitPhase, SaemFit

_RESOLUTION = 1e-4
"""Files hold six digits, or fewer, and rounding turns a slow change into regular stairs."""
_UNDAMPED = 0.5
_COLLAPSE = 1e-3
_UNSTEADY = 10.0
_TRACE_POINTS = 500
_POINTS_PER_RESPONSE = 100_000


def check_fit(content: bytes, exploration: str = "") -> SaemFit:
    return judge(read_estimates(content, exploration))


def judge(fit: Estimates) -> SaemFit:
    program, iterations, values = fit.program, fit.iterations, fit.values
    join = max(0, int(np.searchsorted(iterations, fit.explored, side="right")) - 1)
    whole = Window(iterations, np.zeros(len(iterations)), values, np.zeros_like(iterations))
    exploration, smoothing = whole.rows(slice(join + 1)), whole.rows(slice(join, None))
    # A program may round a fixed value on its way to the log scale and back.
    fixed = np.isclose(values.min(axis=0), values.max(axis=0), rtol=1e-12, atol=0)

    signs: list[Sign] = []
    noise: list[float | None] = [None] * len(fit.names)
    gaps = list(_check_smoothing(smoothing, program))
    if not gaps:
        trace = SaemTrace(
            exploration,
            smoothing,
            program.gain,
            fit.names.__getitem__,
            tests=max(1, int((~fixed).sum())),
            resolution=_RESOLUTION,
            origin=int(iterations[join]),
        )
        gaps += _check_exploration(trace, program)
        signs, noise = _signs(trace, fit), trace.remaining_noise().tolist()

    codes: list[list[str]] = [[] for _ in fit.names]
    for sign in signs:
        for column in sign.columns:
            codes[column].append(sign.code)
    rows = _thinned(len(iterations), join, _POINTS_PER_RESPONSE // len(fit.names))
    parameters = [
        FitParameter(
            name=name,
            value=values[-1, column],
            noise=None if fixed[column] or codes[column] else noise[column],
            fixed=bool(fixed[column]),
            signs=codes[column],
            trace=values[rows, column].tolist(),
        )
        for column, name in enumerate(fit.names)
    ]
    start, end = min(fit.explored, iterations[0] - (iterations[0] == 1)), int(iterations[-1])
    return SaemFit(
        program=program.name,
        exploration=FitPhase(start=start, end=min(fit.explored, end)),
        smoothing=FitPhase(start=min(fit.explored, end), end=end),
        iterations=iterations[rows].tolist(),
        parameters=parameters,
        findings=[*fit.notes, *gaps, *(_finding(sign, fit) for sign in signs)],
    )


def _thinned(rows: int, join: int, most: int) -> Counts:
    """The row between the phases is always kept."""
    kept = np.linspace(0, rows - 1, min(rows, most, _TRACE_POINTS)).round().astype(np.int64)
    return np.union1d(kept, [join])


def _check_smoothing(smoothing: Window, program: Program) -> Iterator[Finding]:
    rows = len(smoothing.last(1 / 2).counts)
    if smoothing.length < FEWEST_SMOOTHED:
        yield warning(
            "short_smoothing",
            (),
            f"Nothing was judged: the file has {smoothing.length} iterations of smoothing, and "
            f"under {FEWEST_SMOOTHED} are too few to average or to show a drift. If the fit has "
            f"ended, raise {program.smoothing}.",
        )
    elif rows < windows.FEWEST_POINTS:
        yield warning(
            "too_thin",
            (),
            f"Nothing was judged: that needs {windows.FEWEST_POINTS} rows in the latter half of "
            f"smoothing, and the file has {rows}. {program.every_iteration} If that is so "
            f"already, raise {program.smoothing}.",
        )


def _check_exploration(trace: SaemTrace, program: Program) -> Iterator[Finding]:
    if not trace.shows_exploration:
        yield warning(
            "too_thin",
            (),
            f"Exploration was not judged: its latter half has {len(trace.explored.counts)} of the "
            f"{windows.FEWEST_POINTS} rows that this needs. {program.every_iteration}",
        )


def _signs(trace: SaemTrace, fit: Estimates) -> list[Sign]:
    found = (
        _collapsed(trace, fit),
        trace.exploration_too_short(),
        trace.still_drifting(),
        trace.oscillating(noisy=_is_undamped(trace)),
    )
    return [sign for sign in found if sign]


def _is_undamped(trace: SaemTrace) -> windows.Flags:
    """A file has no gains, but where they stay large, so do the steps."""
    if len(trace.explored.counts) < windows.FEWEST_POINTS:
        return np.zeros(trace.late.values.shape[1], dtype=np.bool_)
    values, _ = scaled_columns(np.vstack([trace.explored.values, trace.late.values]))
    early, late = np.split(values, [len(trace.explored.counts)])
    early_turns, late_turns = (np.abs(np.diff(v, n=2, axis=0)).mean(axis=0) for v in (early, late))
    # An annealed variance falls smoothly, and shows no noise to compare with.
    was_noisy = early_turns > np.abs(np.diff(early, axis=0)).mean(axis=0) / 2
    undamped: windows.Flags = was_noisy & (late_turns > _UNDAMPED * early_turns)
    return undamped


def _collapsed(trace: SaemTrace, fit: Estimates) -> Sign | None:
    """A variance that is merely small settles at a level. One that collapsed finds none.

    It goes on by large factors, or rests on the program's floor.
    """
    powers = np.array([_power_of_variance(name, fit.program) for name in fit.names])
    sizes = np.abs(fit.values)
    late = sizes[fit.iterations >= trace.explored.counts[0]]
    fallen = (powers > 0) & (sizes[-1] < _COLLAPSE ** (1 / powers.clip(1)) * sizes.max(axis=0))
    unsteady = late.min(axis=0) < late.max(axis=0) / _UNSTEADY ** (1 / powers.clip(1))
    resting = (trace.late.values == trace.late.values[-1]).all(axis=0)

    def evidence(column: int) -> str:
        values = fit.values[:, column]
        return (
            f"{fit.names[column]} fell from {values.max():.3g} to {values[-1]:.3g}, and found no "
            "level of its own."
        )

    return trace.sign("variance_collapsed", 2.0 * (fallen & (unsteady | resting)), evidence)


def _power_of_variance(name: str, program: Program) -> int:
    """The power that makes a variance of the column; 0 if none does."""
    if matches(program.variances, name):
        return 1
    return 2 if matches(program.deviations, name) else 0


def _finding(sign: Sign, fit: Estimates) -> Finding:
    program = fit.program
    remedy = {
        "variance_collapsed": (
            "The data may not support it: fix it at 0, or take it out of the model. If they do, "
            f"too few chains can lose it by chance: raise {program.chains}."
        ),
        "exploration_too_short": f"Raise {program.exploration}.{program.auto_stop}",
        "still_drifting": (
            f"A smooth trace need not have converged. Raise {program.exploration}, since more "
            f"smoothing moves it only slowly. If the chains mix slowly, raise {program.chains}."
        ),
        "oscillating": (
            f"Check that exploration ended at iteration {fit.explored:,}. If it did, raise "
            f"{program.chains} and {program.smoothing}, and check that the data can determine it."
        ),
    }[sign.code]
    path = ("parameters", fit.names[sign.columns[0]])
    return warning(sign.code, path, f"{sign.evidence} {remedy}")
