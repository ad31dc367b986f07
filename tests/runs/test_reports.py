"""Reports, leases, the delay and safe retries."""

import math

import pytest

from tests.support.api import codes, new_run_path, places

TARGET = 0.234


def walk(**settings):
    return {"id": "x", "value": 1.0, "gain_exponent": 0.6} | settings


def counts(proposals, accepted=0, **more):
    return {"x": {"proposals": proposals, "accepted": accepted} | more}


def shown_after(api, run, *args, **more):
    return api.report(run, operators=counts(*args, **more))["operators"]["x"]


def open_chain(api, run, chain="0"):
    return api.ok("PUT", f"{run}/chains/{chain}")["writer"]


def run_at(api, proposals, **settings):
    """A run whose operator has made this many proposals and still has its start value."""
    run = api.create({"operators": [walk(**settings)]})
    api.report(run, operators=counts(proposals, mean_acceptance=TARGET))
    return run


def test_a_report_of_one_proposal_is_a_replay_of_it(api):
    reported, replayed = (api.create({"operators": [walk()]}) for _ in range(2))
    for log_alpha in (-0.3, 2.0, -9.0):
        shown = shown_after(api, reported, 1, mean_acceptance=math.exp(min(log_alpha, 0)))
        expected = api.replay(replayed, [("x", False, log_alpha)])["operators"]["x"]
        assert shown["value"] == pytest.approx(expected["value"], rel=1e-15)


@pytest.mark.parametrize(("taken", "proposals"), [(1000, 40), (10**9, 200_000)])
def test_a_report_moves_by_the_sum_of_its_gains(api, taken, proposals):
    total = math.fsum((k + 1) ** -0.6 for k in range(taken + 1, taken + proposals + 1))
    shown = shown_after(api, run_at(api, taken), proposals, proposals // 2)
    assert math.log(shown["value"]) == pytest.approx(total * (0.5 - TARGET), rel=1e-11)


def test_a_report_far_above_its_lease_takes_one_safe_step(api):
    shown = shown_after(api, run_at(api, 10), 10**12, 10**12)
    assert math.log(shown["value"]) == pytest.approx(1 - TARGET)


def test_a_stale_report_is_corrected_for_the_move_since(api):
    run = run_at(api, 10)
    slow = open_chain(api, run, "slow")
    moved = shown_after(api, run, 1000, 1000)["value"]
    answer = api.report(run, writer=slow, sequence=1, operators=counts(1000, 1000))
    assert answer["operators"]["x"]["value"] == pytest.approx(moved)  # Not twice as far.
    explicit = shown_after(api, run, 1000, 1000, value=1.0)
    assert explicit["value"] == pytest.approx(moved)


@pytest.mark.parametrize(
    ("settings", "taken", "lease"),
    [
        ({}, 0, 1),
        ({}, 10_000, 251),
        ({"gain_exponent": 1}, 10_000, 1004),
        ({"optimize": False}, 100, 63),
        ({"tune_until": 10_007}, 10_000, 7),
    ],
)
def test_the_lease_follows_the_gain(api, settings, taken, lease):
    assert api.ok("GET", run_at(api, taken, **settings))["operators"]["x"]["report_after"] == lease


def test_a_lease_ends_with_its_phase(api):
    phases = [
        {"steps": 1005, "gain": {"kind": "constant", "value": 0}},
        {"gain": {"kind": "power", "exponent": 0.6}},
    ]
    run = run_at(api, 1000, gain_exponent=None, gain={"kind": "piecewise", "phases": phases})
    assert api.ok("GET", run)["operators"]["x"]["report_after"] == 5


def test_chains_that_report_share_the_lease(api):
    run = run_at(api, 10_000)
    writers = [open_chain(api, run, chain) for chain in "abc"]
    leases = [
        api.report(run, writer=writer, sequence=1, operators=counts(0))["operators"]["x"]
        for writer in writers[:2]
    ]
    assert [shown["report_after"] for shown in leases] == [251, 125]
    api.ok("DELETE", f"{run}/chains/a")
    assert api.ok("GET", run)["operators"]["x"]["report_after"] == 251


def test_a_silent_chain_stops_counting_after_256_reports(api):
    run = run_at(api, 10_000)
    silent, busy = open_chain(api, run, "silent"), open_chain(api, run, "busy")
    api.report(run, writer=silent, sequence=1)
    leases = [
        api.report(run, writer=busy, sequence=sequence, operators=counts(0))["operators"]["x"]
        for sequence in range(1, 257)
    ]
    assert [shown["report_after"] for shown in leases[-2:]] == [125, 251]


def test_the_delay_is_shared_out_and_counts_without_tuning(api):
    operators = [walk(weight=3), walk(id="y")]
    run = new_run_path()
    opened = api.ok("PUT", run, {"schedule": {"auto_optimize_delay": 1000}, "operators": operators})
    assert [shown["report_after"] for shown in opened["operators"].values()] == [750, 250]
    shown = shown_after(api, run, 600, 600)
    assert (shown["value"], shown["tuning"], shown["report_after"]) == (1, False, 300)
    assert (shown["proposals"], shown["tuning_proposals"]) == (600, 0)

    ended = api.report(run, operators=counts(400))["operators"]
    assert [(o["tuning"], o["report_after"]) for o in ended.values()] == [(True, 1), (True, 1)]
    first_step = math.log(shown_after(api, run, 1, 1)["value"])
    assert first_step == pytest.approx(2**-0.6 * (1 - TARGET))


def test_an_operator_stops_tuning_past_its_listed_gains(api):
    gain = {"kind": "values", "values": [0.25, 0.5]}
    run = api.create({"operators": [walk(gain_exponent=None, gain=gain)]})
    shown = shown_after(api, run, 5, 5)
    assert math.log(shown["value"]) == pytest.approx(0.75 * (1 - TARGET))
    assert (shown["tuning"], shown["next_gain"]) == (False, None)
    assert shown_after(api, run, 5, 5)["value"] == shown["value"]


def test_an_integer_exchange_is_held_at_its_floor(api):
    operator = {"id": "x", "type": "DeltaExchangeOperator", "value": 2, "integer": True}
    answer = api.replay(api.create({"operators": [operator]}), [("x", False, "-Infinity")] * 5000)
    shown = answer["operators"]["x"]
    assert (shown["value"], shown["report_after"]) == (0.5000000001, int(4 * 5000**0.6))
    assert ("at_bound", "operators.x") in places(answer["findings"])


@pytest.mark.parametrize(
    ("scale", "bold", "timid"),
    [("log", 0.5e10, 0.5e-10), ("logit", 1e-10, 1 - 1e-10), ("identity", 1e10, -1e10)],
)
def test_a_runaway_ends_at_the_default_bounds(api, scale, bold, timid):
    gain = {"kind": "power", "exponent": 0.6, "scale": 1e12}
    for log_alpha, bound in ((0, bold), (-math.inf, timid)):
        run = api.create(
            {"operators": [walk(value=0.5, scale=scale, gain_exponent=None, gain=gain)]}
        )
        answer = api.replay(run, [("x", False, log_alpha)] * 50)
        assert answer["operators"]["x"]["value"] == pytest.approx(bound, rel=1e-9, abs=0)
        assert "at_bound" in codes(answer["findings"])


def test_a_repeat_gets_the_same_answer_and_is_applied_once(api):
    run = api.create({"operators": [walk()]})
    report = {"writer": open_chain(api, run), "sequence": 1, "operators": counts(3, 1)}
    first = api.report(run, **report)
    api.report(run, operators=counts(10))
    assert api.report(run, **dict(reversed(report.items()))) == first
    assert api.ok("GET", run)["operators"]["x"]["proposals"] == 13
    for wrong in ({"operators": counts(3, 2)}, {"sequence": 3}):
        findings = api.refused(409, "POST", f"{run}/reports", report | wrong)
        assert places(findings) == {("sequence_conflict", "sequence")}


@pytest.mark.parametrize("ending", ["reopen", "close", "rewind", "switch", "delete"])
def test_a_token_ends(api, ending):
    run = api.create({"operators": [walk()]})
    writer = open_chain(api, run)
    match ending:
        case "reopen":
            open_chain(api, run)
        case "close":
            api.ok("DELETE", f"{run}/chains/0")
        case "rewind":
            api.ok("PUT", f"{run}/snapshot", api.snapshot(run), expected_revision=2)
        case "switch":
            changed = {"operators": [walk(gain_exponent=0.7)]}
            api.ok("PUT", run, changed, mode="resume", on_change="switch")
        case "delete":
            api.ok("DELETE", run)
    findings = api.refused(409, "POST", f"{run}/reports", {"writer": writer, "sequence": 1})
    assert codes(findings) == ["writer_expired"]


def test_a_token_outlives_another_chains_arrival(api):
    config = {"operators": [walk()]}
    run = api.create(config)
    writer = open_chain(api, run)
    api.ok("PUT", run, config)
    api.ok("PUT", run, config, mode="resume")
    api.ok("DELETE", f"{run}/chains/0", writer="an earlier token")
    api.refused(422, "DELETE", f"{run}/chains/0", writter="an earlier token")
    assert api.report(run, writer=writer, sequence=1)["chains"] == {"0": {"sequence": 1}}
    assert writer not in api.send("GET", run).text


def test_all_parts_of_a_report_apply_or_none(api):
    statistic = {"id": "s", "gain": {"kind": "power", "exponent": 1}}
    run = api.create({"operators": [walk()], "statistics": [statistic]})
    before = api.ok("GET", run)
    report = {"operators": counts(1), "statistics": {"s": {"iteration": 2, "observations": [1]}}}
    findings = api.refused(409, "POST", f"{run}/reports", report)
    assert places(findings) == {("iteration_conflict", "statistics.s.iteration")}
    assert api.ok("GET", run) == before
