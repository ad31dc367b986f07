"""Real BEAST runs a file before and after each remedy."""

import pytest

from gainkeeper.beast.installation import DEBIAN
from tests.support.analyses import SLIDE, analysis, checked, entry, state_file, warnings_in
from tests.support.beast import finish, java_with, start, stock, stock_command, tuning_in
from tests.support.simulated_analyses import simulated, with_remedies

SMALL = {"taxa": 12, "sites": 60, "divergence": 0.1, "steps": 100_000}
UNDATED = simulated(1, **SMALL, span=0, population=0.01, fixed_clock=True)
DATED = simulated(1, **SMALL, population=3, bactrian=True)
OUTBREAK = simulated(
    1,
    **SMALL | {"taxa": 40, "divergence": 1e-4},
    span=3,
    fixed_clock=True,
    transform="sqrt",
    population=0.3,
).replace('parameter="@popSize" weight="3"', 'parameter="@popSize" weight="0"')
"""Its sequences are identical, so its population size is fixed, to keep the posterior proper."""
BRIEF = UNDATED.replace('"100000"', '"20000"')


def states_of(folder, *analyses):
    folder.mkdir()
    files = [folder / f"{index}.xml" for index in range(len(analyses))]
    for file, xml in zip(files, analyses, strict=True):
        file.write_text(xml)
    finish(start(folder, *java_with("Batch"), DEBIAN / "version.xml", *files))
    return [file.with_suffix(".xml.state").read_text() for file in files]


def acceptance(state, key):
    entry = tuning_in(state)[key]
    return entry["accept"] / (entry["accept"] + entry["reject"])


def test_a_suggested_start_brings_its_operator_near_the_target(tmp_path):
    cases = [
        (UNDATED, "short_reach", "slide"),
        (DATED, "stale_log_alpha", "treeScaler"),
        (OUTBREAK, "stale_log_alpha", "slide"),
    ]
    before = states_of(tmp_path / "before", *(xml for xml, _, _ in cases))
    remedied = []
    for (xml, code, key), state in zip(cases, before, strict=True):
        plan, outcome = checked(xml), checked(xml, state)
        assert key in warnings_in(plan)[code] and acceptance(state, key) < 0.04
        remedied += (with_remedies(xml, result.findings)[0] for result in (plan, outcome))
    assert not any(code in warnings_in(checked(xml)) for xml in remedied for _, code, _ in cases)
    after = states_of(tmp_path / "after", *remedied)
    for index, state in enumerate(after):
        assert 0.08 < acceptance(state, cases[index // 2][2]) < 0.6, index


@pytest.mark.parametrize(
    ("value", "accepted", "failed", "is_held"),
    [(1, 8_000, 40_000, True), (1e9, 10, 50_000, True), (1, 8_000, 0, False)],
    ids=["converged off target", "ran away", "not misled"],
)
def test_tuning_is_switched_off_where_beast_would_return_to_the_wrong_step(
    value, accepted, failed, is_held
):
    state = state_file(entry("slide", value, accepted, 100_000 - accepted, rejectOp=failed))
    remedied, keys = with_remedies(xml := analysis(SLIDE), checked(xml, state).findings)
    assert keys == ["slide"] and ('optimise="false"' in remedied) == is_held


def test_the_remedies_for_an_operator_that_never_tunes_make_it_tune(tmp_path):
    scaler = 'spec="ScaleOperator" parameter="@popSize" weight="3"'
    short_delay = BRIEF.replace("transform=", 'autoOptimizeDelay="100" transform=')
    flawed = [BRIEF, short_delay.replace(scaler, scaler.replace('"3"', '"1e-9"'))]
    for xml, remedy in zip(
        flawed, ("Lower `autoOptimizeDelay`", "Raise its `weight`"), strict=True
    ):
        [finding] = (f for f in checked(xml).findings if f.code == "no_adaptation")
        assert remedy in finding.message
    states = states_of(tmp_path / "runs", *flawed, short_delay)
    *unmoved, tuned = (tuning_in(state)["popSizeScaler"]["p"] for state in states)
    assert unmoved == pytest.approx([0.75, 0.75]) and tuned < 0.6


def test_beast_2_7_3_takes_the_input_that_is_suggested_for_a_window_size(tmp_path):
    walk = '<operator id="w" spec="BactrianRandomWalkOperator" parameter="@popSize" weight="1" '
    xml = BRIEF.replace("<operatorschedule", f'{walk}windowSize="0.2"/><operatorschedule')
    assert any("Write `scaleFactor`" in finding.message for finding in checked(xml).findings)
    (tmp_path / "a.xml").write_text(xml)
    assert "no input with name windowSize" in finish(start(tmp_path, *stock_command(), "a.xml"), 1)
    (tmp_path / "a.xml").write_text(xml.replace("windowSize", "scaleFactor"))
    stock(tmp_path, "a.xml")


def test_an_id_keeps_an_operators_counts_through_a_resume(tmp_path):
    xml = BRIEF.replace('id="rootScaler" ', "")
    (tmp_path / "a.xml").write_text(xml)
    saved = []
    for options in ([], ["-resume"]):
        stock(tmp_path, "-seed", "1", *options, "a.xml")
        saved.append((tmp_path / "a.xml.state").read_text())
    assert warnings_in(checked(xml, saved[0]))["not_restored"] == ["ScaleOperator 1 (no id)"]
    first, second = (
        {key: counts["accept"] + counts["reject"] for key, counts in tuning_in(state).items()}
        for state in saved
    )
    growth = {key: second[key] / first[key] for key in ("unknown", "treeScaler")}
    assert growth == pytest.approx({"unknown": 1, "treeScaler": 2}, rel=0.25)
