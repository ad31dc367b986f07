"""Finished and running analyses, judged from their state files and logs."""

import io

import numpy as np
import pytest
from scipy.signal import lfilter

from gainkeeper.beast import trace
from gainkeeper.errors import RefusalError
from gainkeeper.schemas import limits
from tests.beast.test_analyses import operator
from tests.support.analyses import (
    SCALER,
    SLIDE,
    analysis,
    checked,
    entry,
    state_file,
    warnings_in,
)
from tests.support.api import codes, new_run_path

XML = analysis(SCALER, SLIDE)
HEALTHY = entry("slide", 2, accept=230_000, reject=770_000)
FAILING = entry("scaler", 0.6, accept=100, reject=999_900, rejectOp=500_000)


def alone(api, *contents):
    response = api.http.post("/v1/checks", files=[("files", ("f", c.encode())) for c in contents])
    assert response.status_code == 200, response.text
    return response.json()


def test_a_finished_run_that_accepts_nothing_is_named_with_its_failed_share(api):
    state = state_file(FAILING, HEALTHY)
    result = checked(XML, state)
    assert warnings_in(result) == {"stuck": ["scaler"]}
    without_xml = alone(api, state)
    assert without_xml["checked"] == "beast_output"
    assert [(f["code"], f["operators"]) for f in without_xml["findings"]] == [
        ("off_target", ["scaler"])
    ]

    run = new_run_path()
    api.ok("PUT", f"{run}/snapshot", result.snapshot.model_dump())
    api.report(run, operators={"scaler": {"proposals": 3, "accepted": 0}})
    [shown] = api.ok("GET", f"{run}/diagnostics")["findings"]
    assert (shown["code"], shown["path"]) == ("stuck", "operators.scaler")
    for message in (
        shown["message"],
        result.findings[-1].message,
        without_xml["findings"][0]["message"],
    ):
        assert "0.010% were accepted" in message and "50% failed inside" in message


@pytest.mark.parametrize(
    ("accepted", "proposals", "expected"),
    [
        (92_000, 10**6, ["stuck"]),  # Odds of a third of the target's.
        (133_000, 10**6, []),  # Half.
        (379_000, 10**6, []),  # Twice.
        (480_000, 10**6, ["stuck"]),  # Three times.
        (2, 30, []),
        (95, 100, ["off_target"]),  # The gain to come is still enough.
    ],
)
def test_odds_beyond_3_fold_are_flagged_and_those_within_2_fold_are_not(
    accepted, proposals, expected
):
    state = state_file(entry("scaler", 0.5, accepted, proposals - accepted), HEALTHY)
    assert list(warnings_in(checked(XML, state))) == expected


def test_packages_and_unnamed_operators_are_judged_too():
    xml = analysis(
        operator("sa.evolution.operators.SAScaleOperator", id="scaler"),
        operator("some.Leap", id="leap"),
        operator("some.Swap", id="swap"),
        operator("orc.ner.NEROperator_dAE", id="no window"),
        '<operator spec="SubtreeSlide" weight="1"/>',
    )
    state = state_file(
        FAILING,
        FAILING | {"id": "leap"},
        FAILING | {"id": "swap", "p": "NaN"},
        FAILING | {"id": "no window", "p": 0},
        FAILING | {"id": "unknown"},
    )
    unnamed = "SubtreeSlide 1 (no id)"
    assert warnings_in(checked(xml, state)) == {
        "stuck": ["scaler", unnamed],
        "off_target": ["leap"],
        "not_restored": [unnamed],
    }


@pytest.mark.parametrize(
    ("inputs", "stored"),
    [('optimise="false"', FAILING), ("", entry("scaler", 1e-8, accept=9_000, reject=1_000))],
)
def test_what_no_tuning_would_change_is_an_info(inputs, stored):
    result = checked(analysis(operator("ScaleOperator", inputs, id="scaler")), state_file(stored))
    assert warnings_in(result) == {} and result.findings[-1].operators == ["scaler"]


def test_findings_and_reach_describe_the_resume():
    xml = analysis(SCALER, SLIDE, '<operatorschedule autoOptimizeDelay="2000000"/>')
    assert list(warnings_in(checked(xml))) == ["long_delay"]
    result = checked(xml, state_file(HEALTHY | {"id": "scaler", "p": 0.5}, HEALTHY))
    slide = result.operators["slide"]
    assert (warnings_in(result), slide.value, result.planned_steps) == ({}, 2, 5_000_000)
    # 2,250,000 more proposals at gains of 1/n, from n = 1,000,000.
    assert slide.reach.lowest == pytest.approx(2 * 3.25**-0.234, rel=1e-4)


def test_an_early_state_file_gives_the_trees_height():
    xml = analysis(operator("SubtreeSlide", 'tree="@tree"', id="slide"), before='<tree id="tree"/>')
    tree = "<statenode id='tree'>((0:1E-4,1:1E-4)3:1E-4,2:2E-4)4:0.0</statenode>\n</its"
    state = state_file(entry("slide", 1, 0, 3)).replace("</its", tree)
    result = checked(xml, state)
    assert result.config.operators[0].tree_height == pytest.approx(2e-4)
    assert warnings_in(result) == {"short_reach": ["slide"]}


def test_a_runaway_resumes_where_beast_has_it_and_is_named_so(api):
    xml = analysis(SLIDE, '<operatorschedule transform="sqrt"/>')
    result = checked(xml, state_file(entry("slide", 2e17, 360, 89_640, rejectOp=45_000)))
    [message] = (finding.message for finding in result.findings if finding.severity == "warning")
    assert "run away, from 1 to 2e+17" in message and "`logAlpha`" in message
    assert "bound" not in message
    run = new_run_path()
    api.ok("PUT", f"{run}/snapshot", result.snapshot.model_dump())
    config = result.config.model_dump(exclude_unset=True)
    assert api.ok("PUT", run, config, mode="resume")["operators"]["slide"]["value"] == 2e17


def log_of(rows, **correlations):
    """Columns of an AR(1) process, whose ESS is rows·(1 − r)/(1 + r)."""
    noise = np.random.default_rng(1).normal(size=(len(correlations), rows))
    columns = [
        lfilter([1], [1, -rho], e) for rho, e in zip(correlations.values(), noise, strict=True)
    ]
    lines = ["#\n#model:", "\t".join(["Sample", *correlations, "fixed", "word", ""])]
    lines += (
        "\t".join(map(str, [1000 * i, *row, 1.0, "a", ""]))
        for i, row in enumerate(zip(*columns, strict=True))
    )
    return "\n".join(lines) + "\n"


MODEL = analysis(
    '<state><parameter name="stateNode" id="kappa.s:gene1"/><tree name="stateNode" id="Tree.t:a"/>',
    '<parameter name="stateNode" id="kappa.s:gene2"/>',
    '<parameter name="stateNode" id="freq.s:gene2"/></state>',
    operator("ScaleOperator", 'parameter="@kappa.s:gene1"', id="one"),
    operator("DeltaExchangeOperator", 'parameter="@freq.s:gene2"', id="exchange"),
    '<operator id="two" spec="AdaptableOperatorSampler" weight="1">',
    operator("ScaleOperator", 'parameter="@kappa.s:gene2"', id="inside") + "</operator>",
    operator("Exchange", 'tree="@Tree.t:a"', id="narrow"),
    '<logger><log idref="kappa.s:gene1"/><log idref="kappa.s:gene2"/><log idref="freq.s:gene2"/>',
    '<log id="TreeHeight.t:a" spec="TreeStatLogger" tree="@Tree.t:a"/>',
    '<log id="apes" spec="MRCAPrior" tree="@Tree.t:a"/></logger>',
)


@pytest.mark.parametrize(
    ("column", "movers"),
    [
        ("kappa.s:gene1", ["one"]),
        ("kappa.gene2", ["two"]),
        ("kappa.1", ["one"]),
        ("freq.2.3", ["exchange"]),
        ("Tree.height", ["narrow"]),
        ("TreeHeight", ["narrow"]),
        ("mrca.age(apes)", ["narrow"]),
        ("likelihood", []),
    ],
)
def test_the_slowest_column_is_named_with_the_operators_that_move_it(column, movers):
    result = checked(MODEL, log=log_of(3_001, quick=0, **{column: 0.95}))
    slow, quick = result.trace.slowest
    assert (slow.name, slow.operators, quick.name) == (column, movers, "quick")
    assert slow.ess == pytest.approx(2_700 * 0.05 / 1.95, rel=0.35)
    assert list(warnings_in(result)) == ["low_ess"]


def test_a_running_log_is_judged_by_where_it_is_heading(api):
    running = log_of(301, x=0.5) + "301000\t0.4"
    result = checked(MODEL, log=running)
    assert (result.trace.rows, result.trace.last_sample, warnings_in(result)) == (301, 300_000, {})
    assert codes(alone(api, running)["findings"]) == ["low_ess"]
    assert codes(alone(api, log_of(5, x=0))["findings"]) == ["short_log"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_log_from_windows_reads_the_same(encoding):
    text = log_of(100, x=0.5)
    saved = io.BytesIO(text.replace("\n", "\r\n").encode(encoding))
    assert trace.summarise(saved) == trace.summarise(io.BytesIO(text.encode()))


def test_a_long_log_is_thinned_and_keeps_its_ess(monkeypatch):
    monkeypatch.setattr(limits, "LOG_NUMBERS", 10_000)
    summary = trace.summarise(io.BytesIO(log_of(20_000, x=0.98).encode()))
    assert (summary.rows, summary.last_sample) == (20_000, 19_999_000)
    assert summary.slowest[0].ess == pytest.approx(18_000 * 0.02 / 1.98, rel=0.35)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Sample,x\n0,1.5\n", "tabs"),
        ("Sample\tx\n0\tword\n", "such as 0.5"),
        ("Sample\tx\ty\n0\t1,5\t2\n", "'1,5'"),
        ("Sample\tx\ty\n0\tn/a\t2\n10\t1\t3\n", "'n/a'"),
        ("Sample\tx\ty\n0\t1\t2\n10\t1\n", "column"),
        ("Sample\tx\nNaN\t1\n", "sample numbers"),
    ],
)
def test_a_broken_log_is_refused_with_the_cause(text, cause):
    with pytest.raises(RefusalError, match=cause):
        trace.summarise(io.BytesIO(text.encode()))
