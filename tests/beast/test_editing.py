"""The edits that `beast run` and `tune` make to an analysis, and how BEAST is found."""

import pytest

from gainkeeper.beast import installation
from gainkeeper.beast.live import live_analysis
from gainkeeper.beast.repairs import Edit
from gainkeeper.beast.source import Source
from gainkeeper.beast.tuned import tuned_analysis
from gainkeeper.errors import RefusalError, SetupError
from gainkeeper.runs.config import load, read_config
from tests.support.closed_forms import NAMESPACE


def analysis(content, run='spec="MCMC"'):
    return f'<beast version="2.7" namespace="{NAMESPACE}"><run {run}>{content}</run></beast>'


def source_of(content, **variables):
    return Source(analysis(content).encode(), variables)


def shares(content):
    members = Source(content, {}).selection.members
    return {member.key: member.share / sum(m.share for m in members) for member in members}


def run_with(probabilities, **sizes):
    operators = [
        {"id": key, "value": sizes.get(key), "target_acceptance": 0.3} for key in probabilities
    ]
    config = {
        "schedule": {"tune_weights": True},
        "operators": operators,
        "quantities": [{"id": "x"}],
    }
    state = load(read_config(config)).state
    return state.replace(
        operators={
            key: part.replace(tuning_proposals=10**4) for key, part in state.operators.items()
        },
        weights=state.weights.replace(probabilities={k: [p] for k, p in probabilities.items()}),
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "iso-8859-1"])
def test_an_edit_leaves_every_other_byte(encoding):
    def written(weight, child):
        declared = encoding.removesuffix("-sig")
        operators = f"""\r\n<!-- <operator weight="1"/> Zürich -->\r\n<![CDATA[<operator>]]>
        <operator id='a>b/é'\tweight = {weight}\r\n spec="Exchange" note="$(x=1)" />
        <operator id="b" spec="Exchange"{child}</operator>"""
        return f'<?xml version="1.0" encoding="{declared}"?>{analysis(operators)}'.encode(encoding)

    source = Source(written("'1'", ">\n <weight>2</weight>"), {})
    edits = [Edit(member.element, {"weight": "7"}) for member in source.selection.members]
    assert source.edited(edits) == written('"7"', ' weight="7">')


def test_subschedules_and_operators_without_ids_get_the_tuned_probabilities():
    source = source_of("""
        <operator id="a" spec="Exchange" weight="1"/><operator id="b" spec="Exchange" weight="1"/>
        <operator spec="Exchange" weight="5"/>
        <operatorschedule spec="OperatorSchedule">
          <subschedule spec="OperatorSchedule" operatorPattern="a|b"
            weight="20" weightIsPercentage="true"/>
          <subschedule spec="OperatorSchedule" operatorPattern="b" weight="3">
            <operator id="c" spec="Exchange" weight="1"/></subschedule>
        </operatorschedule>""")
    tuned = {"a": 0.1, "b": 0.2, "c": 0.3, "Exchange 1 (no id)": 0.4}
    assert shares(tuned_analysis(source, run_with(tuned))[0]) == pytest.approx(tuned, rel=0.01)


def test_a_plate_stays_and_its_operators_share_a_weight_and_go_on_tuning_if_their_sizes_differ():
    source = source_of("""<operator id="a" spec="Exchange" weight="8"/>
        <plate var="n" range="1,2"><operator id="s$(n)" spec="SubtreeSlide" weight="1"/></plate>""")
    content, _ = tuned_analysis(source, run_with({"a": 0.4, "s1": 0.2, "s2": 0.4}, s1=0.5, s2=50))
    assert b'id="s$(n)" spec="SubtreeSlide" weight="3" size="0.5"/></plate>' in content


@pytest.mark.parametrize(
    ("operator", "added"),
    [
        ('spec="BactrianScaleOperator" parameter="@open"', 'scaleFactor="0.99877"'),
        (
            'spec="BactrianScaleOperator" parameter="@share"',
            'scaleFactor="0.99877" optimise="false"',
        ),
        ('spec="ScaleOperator" parameter="@open"', 'scaleFactor="0.99877" optimise="false"'),
        ('spec="BactrianDeltaExchangeOperator"', 'delta="0.99877" autoOptimize="false"'),
        ('spec="TipDatesRandomWalker"', ""),
        ('spec="unknown.Operator"', ""),
    ],
)
def test_tuning_is_switched_off_only_where_beast_would_undo_the_size(operator, added):
    source = source_of(f"""<parameter id="open" lower="0.0"/><parameter id="share" upper="1"/>
        <operator id="b" spec="Exchange" weight="1"/><operator id="a" {operator} weight="1"/>""")
    content, _ = tuned_analysis(source, run_with({"a": 0.5, "b": 0.5}, a=0.99876543))
    assert f'{operator} weight="1" {added}'.strip() + "/>" in content.decode()


def test_another_analysis_than_the_runs_is_refused():
    with pytest.raises(RefusalError, match="no operator 'other'"):
        tuned_analysis(
            source_of('<operator id="other" spec="Exchange" weight="1"/>'),
            run_with({"a": 0.5, "b": 0.5}),
        )


def test_an_inexact_operator_leaves_its_sampler_but_only_in_releases_that_need_it():
    flex = '<operator id="flex" spec="EpochFlexOperator" weight="1"/>'
    sampler = '<operator id="s" spec="AdaptableOperatorSampler" weight="1">{}</operator>'
    other = '<operator id="e" spec="Exchange" weight="1"/>'
    source = source_of(sampler.format(flex + other) + '<operator idref="flex"/>')
    assert source.repaired((2, 7, 6))[0].edited([]).decode() == analysis(sampler.format(other))
    assert source.repaired((2, 7, 7)) == (source, [])


@pytest.mark.parametrize(
    "text",
    [
        analysis('<operator spec="Exchange" weight="1"/>', run='spec="coupledMCMC.CoupledMCMC"'),
        analysis('<operator spec="Exchange" weight="1"/><operatorschedule spec="other.Schedule"/>'),
    ],
)
def test_a_chain_that_picks_by_its_own_rules_is_not_tuned(text):
    with pytest.raises(RefusalError) as refusal:
        live_analysis(Source(text.encode(), {}), {})
    assert refusal.value.findings[0].code == "cannot_tune"


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def test_beast_is_found_by_its_script_with_its_own_java_and_the_users_update(tmp_path, monkeypatch):
    home, version = (
        tmp_path / "BEAST 2.7.4",
        '<?xml version="1.0"?><package name="x" version="{}"/>',
    )
    for part in ("BEAST.base", "BEAST.app"):
        put(home / f"lib/packages/{part}.jar")
        put(home / f"lib/packages/{part}.version.xml", version.format("2.7.4"))
    java, packages = put(home / "jre/Contents/Home/bin/java"), tmp_path / "packages"
    (tmp_path / "beast").symlink_to(put(home / "bin/beast"))
    monkeypatch.setenv("PATH", str(tmp_path))
    found = installation.find(None, packages)
    assert (found.java, found.release) == (java, (2, 7, 4))

    updated = put(packages / "BEAST.base/lib/BEAST.base.jar")
    put(packages / "BEAST.base/version.xml", version.format("2.7.10"))
    found = installation.find(home, packages)
    assert (found.base.jar, found.release, found.app.release) == (updated, (2, 7, 10), (2, 7, 4))

    put(packages / "BEAST.base/version.xml", version.format("2.8.0"))
    with pytest.raises(SetupError, match=r"has BEAST 2\.8\.0"):
        installation.find(home, packages)
