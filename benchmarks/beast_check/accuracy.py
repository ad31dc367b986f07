"""Do the warnings fall on the operators that end off target?"""

from typing import NamedTuple

from benchmarks import tables
from benchmarks.beast_check.runs import fold
from gainkeeper.beast.outcome import judge_alone
from gainkeeper.beast.state import read_state

HEALTHY, FAR = 2, 3
FEWEST_PROPOSALS = 200
"""In the last quarter. Fewer do not show where an operator ends."""
TUNING_CODES = ("short_reach", "stale_log_alpha", "off_target", "stuck")


class Case(NamedTuple):
    name: str
    fold: float
    by_xml: bool
    by_state: bool
    by_state_alone: bool | None
    """None for an operator without an id, which a state file alone cannot name."""


def named(findings):
    return {key for f in findings if f.code in TUNING_CODES for key in f.operators or ()}


def cases_of(run):
    state, plan = run.state.read_bytes(), run.check()
    by_xml, by_state = named(plan.findings), named(run.check(state=state).findings)
    alone = named(judge_alone(read_state(state).entries))
    for key, (accepted, proposals) in run.late_counts().items():
        operator = plan.operators[key]
        # A slice sampler accepts every proposal, and has no target.
        if operator.next_gain and proposals >= FEWEST_PROPOSALS and "Slice" not in operator.type:
            yield Case(
                f"{run.folder.name}: {key}",
                fold(accepted, proposals, operator.target_acceptance),
                key in by_xml,
                key in by_state,
                None if key.endswith("(no id)") else key in alone,
            )


def share(cases, holds):
    count = sum(map(holds, cases))
    return f"{count} of {len(cases)}" + (f" ({count / len(cases):.0%})" if cases else "")


def row(label, runs):
    """The table's row, and whether the goals are met."""
    cases = [case for run in runs for case in cases_of(run)]
    warned = [case for case in cases if case.by_xml]
    far = [case for case in cases if case.fold > FAR]
    healthy = [case for case in cases if case.fold <= HEALTHY]
    cells = [
        label,
        len(runs),
        share(warned, lambda case: case.fold > HEALTHY),
        share([case for case in cases if case.fold > HEALTHY], lambda case: case.by_xml),
        share(far, lambda case: case.by_xml),
        share(far, lambda case: case.by_state),
        share(healthy, lambda case: case.by_state),
        share([c for c in far if c.by_state_alone is not None], lambda case: case.by_state_alone),
        share([c for c in healthy if c.by_state_alone is not None], lambda c: c.by_state_alone),
    ]
    wrong = [c for c in far if not c.by_state] + [c for c in healthy if c.by_state or c.by_xml]
    precise = sum(case.fold > HEALTHY for case in warned) >= 0.8 * len(warned)
    met = precise and all(c.by_state for c in far) and not any(c.by_state for c in healthy)
    return cells, wrong, met


def report(groups):
    tables.heading(
        "Tuning findings, against the acceptance in each run's last quarter",
        *("Analyses", "Runs", "XML: warned, and beyond 2-fold", "Caught, of 2-fold", "Of 3-fold"),
        *("With the state: caught, of 3-fold", "Healthy, flagged"),
        *("State alone: caught, of 3-fold", "Healthy, flagged"),
    )
    results = [row(label, runs) for label, runs in groups.items() if runs]
    for cells, _, _ in results:
        tables.row(*cells)
    for case in (case for _, wrong, _ in results for case in wrong):
        print("Wrong:", case)
    return all(met for _, _, met in results)
