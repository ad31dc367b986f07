"""What the XML alone says: a warning means that this file has a likely problem."""

import math

import pytest

from gainkeeper.errors import RefusalError
from tests.beast.test_analyses import operator, real
from tests.support.analyses import SCALER, SLIDE, analysis, checked, warnings_in
from tests.support.api import codes
from tests.support.simulated_analyses import simulated

TAXA = '<data id="data">' + "".join(f'<sequence taxon="t{i}" value="A"/>' for i in range(8))
TAXA += "</data>"
TREE_SLIDE = operator("SubtreeSlide", 'tree="@tree"', id="slide")


def tree_height(inside="", beside="", tree='taxa="@data"'):
    before = f'{TAXA}<tree id="tree" {tree}>{inside}</tree>{beside}'
    return checked(analysis(TREE_SLIDE, before=before)).config.operators[0].tree_height


def calibration(distribution, taxa=8):
    members = "".join(f'<taxon idref="t{i}"/>' for i in range(taxa))
    return (
        f'<prior spec="MRCAPrior" tree="@tree"><taxonset>{members}</taxonset>{distribution}</prior>'
    )


@pytest.mark.parametrize(
    "trait",
    [
        '<trait traitname="date" value="a=1990,b=2000.0, c = 1995"/>',
        '<trait traitname="date-backward">\n a=0,\n b=10,\n c=3\n</trait>',
        '<trait traitname="date" dateFormat="dd/M/yyyy" value="a=01/7/1990,b=01/7/2000"/>',
        '<trait traitname="date" value="a=1990-07-01,b=2000-07-01"/>',
        f'<trait traitname="age" value="{"a=5," * 400}b=0,c=10,d=5"/>',
    ],
    ids=range(5),
)
def test_tip_dates_bound_the_tree_from_below(trait):
    assert 10 < tree_height(trait) < 60
    assert tree_height(trait) == pytest.approx(math.sqrt(10 * 60), rel=1e-3)


@pytest.mark.parametrize(
    "distribution",
    [
        '<Normal name="distr" mean="70" sigma="2"/>',
        '<distr spec="Normal"><parameter name="mean">60</parameter><offset>10</offset></distr>',
        '<LogNormal name="distr" M="70" S="0.1" meanInRealSpace="true"/>',
        f'<distr spec="LogNormalDistributionModel" M="{math.log(70)}" S="0.1"/>',
        '<Uniform name="distr" lower="60" upper="80"/>',
        '<Gamma name="distr" alpha="35" beta="2"/>',
    ],
    ids=range(6),
)
def test_a_calibration_gives_the_height_or_bounds_it(distribution):
    assert tree_height(beside=calibration(distribution)) == pytest.approx(70)
    assert tree_height(beside=calibration(distribution, taxa=2)) > 140


def test_a_starting_tree_is_the_last_resort():
    assert tree_height(tree='newick="((a:1,b:1)[&amp;c=(1,2)]:2.5,c:3.5):0;"') == pytest.approx(3.5)
    assert tree_height() is None
    findings = checked(analysis(TREE_SLIDE, before='<tree id="tree"/>')).findings
    [note] = (finding for finding in findings if finding.code == "limited_reach")
    assert note.severity == "info" and "'slide'" in note.message


def test_a_gene_tree_is_about_as_tall_as_another_in_its_species_tree():
    beside = '<tree id="species"/><tree id="other" newick="(a:2,b:2)"/>'
    beside += '<prior tree="@other" speciesTree="@species"/>'
    assert tree_height(beside=beside) is None
    beside += '<prior tree="@tree" speciesTree="@species"/>'
    assert tree_height(beside=beside) == pytest.approx(2)


@pytest.mark.parametrize("population", [1e-3, 1e5])
def test_sequences_and_a_fixed_clock_give_the_height(population):
    xml = simulated(1, span=0, population=population, fixed_clock=True, divergence=0.1, sites=900)
    rate = float(xml.partition('id="clockRate"')[2].split('value="')[1].partition('"')[0])
    slide = next(o for o in checked(xml).config.operators if o.id == "slide")
    assert (slide.tree_height, slide.taxa) == (pytest.approx(0.1 / rate, rel=0.8), 30)
    estimated = simulated(1, span=0, population=population, divergence=0.1)
    assert not any(o.tree_height for o in checked(estimated).config.operators)


@pytest.mark.parametrize(
    ("population", "version", "is_warned"),
    [(1e-2, "2.7", True), (30, "2.7", False), (1e7, "2.7", True), (1e-2, "3", False)],
)
def test_a_slide_is_warned_of_only_where_its_start_is_out_of_reach(population, version, is_warned):
    xml = simulated(1, span=0, population=population, fixed_clock=True, divergence=0.1)
    expected = {"short_reach": ["slide"]} if is_warned else {}
    assert warnings_in(checked(xml, beast_version=version)) == expected


def test_the_stale_log_alpha_is_warned_of_where_it_bites():
    assert warnings_in(checked(simulated(1))) == {"stale_log_alpha": ["treeScaler", "upDown"]}
    assert warnings_in(checked(simulated(1), beast_version="3")) == {}
    assert warnings_in(checked(simulated(1, transform="sqrt"))) == {}
    outbreak = checked(simulated(1, transform="sqrt", divergence=0.001))
    assert "slide" in warnings_in(outbreak)["stale_log_alpha"]


@pytest.mark.parametrize("version", ["2.7", "2.8.0-rc2"])
def test_no_remedy_is_a_transform_and_only_beast_2_7_gets_a_pilot(version):
    xml = simulated(1, span=0, population=1e-3, fixed_clock=True)
    findings = checked(xml, beast_version=version).findings
    [message] = (finding.message for finding in findings if finding.severity == "warning")
    assert 'size="' in message and ("beast tune" in message) == (version == "2.7")
    assert not any("transform" in finding.message for finding in findings)


EPOCH = operator("EpochFlexOperator", 'tree="@tree"', id="epoch")
MULTIVARIATE = (
    '<operator id="avmn" spec="AdaptableVarianceMultivariateNormalOperator" weight="1">'
    '<transformations spec="Transform$NoTransform"><f idref="tree"/>'
    '<f spec="RealParameter" value="1"/></transformations></operator>'
)


@pytest.mark.parametrize(
    ("required", "version", "biased"),
    [
        ("", None, ["epoch", "avmn"]),
        ("BEAST.base v2.7.6", None, ["epoch", "avmn"]),
        ("BEAST.base v2.7.7:ORC v1.2.0", None, ["avmn"]),
        ("BEAST.base v2.7.4", "2.7.8", ["avmn"]),
    ],
)
def test_operators_that_bias_the_posterior_are_named_with_their_repair(required, version, biased):
    xml = analysis(EPOCH, MULTIVARIATE, before='<tree id="tree"/>')
    result = checked(
        xml.replace("<beast ", f'<beast required="{required}" '), beast_version=version
    )
    assert warnings_in(result) == {"inexact_operator": biased}
    assert "Take the tree out" in result.findings[-1].message


def test_a_beauti_file_with_nothing_wrong_has_no_warning(api):
    tutorial = real("beast27/primate-mtDNA.xml").decode()
    assert set(warnings_in(checked(tutorial))) == {"inexact_operator"}
    repaired = tutorial.replace('<f idref="Tree.t:tree"/>', "")
    assert warnings_in(checked(repaired, beast_version="2.7.8")) == {}
    assert warnings_in(checked(real("beast26/Primates.xml").decode())) == {}
    assert api.validate(checked(tutorial).config.model_dump(exclude_unset=True))["findings"] == []


def test_unknown_classes_make_one_info():
    lines = [operator(f"some.Leap{index % 5}", id=index) for index in range(30)]
    result = checked(analysis(SCALER.replace('"1"', '"10"'), *lines))
    [note] = (finding for finding in result.findings if finding.code == "unknown_operator")
    assert (note.severity, len(note.operators), warnings_in(result)) == ("info", 30, {})
    assert "75% of the proposals: 'Leap0', 'Leap1', 'Leap2' and 2 more" in note.message


KERNEL = '><kernel spec="KernelDistribution$Bactrian"/></operator>'


@pytest.mark.parametrize(
    ("spec", "inputs", "version", "expected"),
    [
        ("sa.evolution.operators.SAScaleOperator", 'scaleFactor="0.5"/>', "2.7", ("logit", 0.234)),
        ("sa.evolution.operators.SAScaleOperator", 'scaleFactor="0.5"/>', "3", ("log", 0.3)),
        ("beast.evolution.operators.BMTExchangeOperator", 'delta="0.5"/>', "2.6", ("log", 0.234)),
        (
            "beast.evolution.operators.BMTScaleOperator",
            'scaleFactor="0.5"/>',
            "2.7",
            ("logit", 0.234),
        ),
        ("orc.consoperators.SmallPulley", 'dwindowSize="0.5"/>', "2.7", ("log", 0.234)),
        ("orc.consoperators.SimpleDistance", f'twindowSize="0.5"{KERNEL}', "2.7", ("log", 0.3)),
        ("orc.consoperators.UcldScalerOperator", f'scaleFactor="0.5"{KERNEL}', "2.7", ("log", 0.3)),
        ("snap.operators.RateMixer", 'scaleFactors="0.5"/>', "2.7", ("log", 0.234)),
        ("snap.operators.GammaMover", 'scale="0.5"/>', "2.6", ("log", 0.234)),
        ("feast.operators.SmartScaleOperator", 'scaleFactor="0.5"/>', "2.7", ("logit", 0.234)),
        ("starbeast3.operators.EpochOperator", 'scaleFactor="0.5"/>', "2.7", ("log", 0.4)),
        ("biceps.operators.EpochFlexOperator", 'scaleFactor="0.5"/>', "2.7", ("log", 0.4)),
    ],
)
def test_a_packages_operator_has_its_start_scale_and_target(spec, inputs, version, expected):
    xml = analysis(f'<operator id="x" spec="{spec}" weight="1" {inputs}')
    result = checked(xml, beast_version=version)
    shown = result.operators["x"]
    assert (shown.value, shown.scale, shown.target_acceptance) == (0.5, *expected)
    assert shown.next_gain and warnings_in(result) == {}


def test_a_packages_operator_that_never_tunes_is_shown_so():
    walker = operator("sa.evolution.operators.SampledNodeDateRandomWalker", 'windowSize="2"')
    scaler = operator("multitypetree.operators.MultiTypeTreeScale", 'scaleFactor="0.8"', id="y")
    result = checked(analysis(walker, scaler))
    assert [(o.value, o.next_gain) for o in result.operators.values()] == [(2, None), (None, None)]
    assert result.findings == []
    without_start = checked(analysis(operator("snap.operators.GammaMover")))
    assert without_start.operators["x"].value is None


def test_a_packages_scaler_and_an_operator_in_a_wrapper_are_seen():
    def xml(start):
        inner = operator("ScaleOperator", f'scaleFactor="{start}"', id="inner")
        return analysis(
            f'<operator id="wrapper" spec="some.Wrapper" weight="1">\n{inner}</operator>',
            operator("sa.evolution.operators.SAScaleOperator", f'scaleFactor="{start}"'),
        )

    with pytest.raises(RefusalError) as refusal:
        checked(xml(1.0))
    found = [(finding.code, finding.line) for finding in refusal.value.findings]
    assert found == [("start_cannot_tune", 3), ("start_cannot_tune", 4)]
    assert checked(xml(0.5).replace('<operator id="inner"', '<move id="inner"')).declared[
        0
    ].children == ["inner"]


@pytest.mark.parametrize("package", ["snap", "some.package"])
def test_a_class_is_looked_for_in_the_order_of_the_namespace(package):
    scaler = operator("operators.ScaleOperator", 'scaleFactor="0.25"')
    xml = (
        f'<beast version="2.0" namespace="{package}:beast.base.inference:beast.evolution">'
        f'<run spec="MCMC">{scaler}</run></beast>'
    )
    result = checked(xml)
    assert warnings_in(result) == {}
    assert result.operators["x"].value == (0.25 if package == "snap" else None)


def test_a_target_of_nan_is_unset():
    xml = analysis(operator("ScaleOperator", 'targetAcceptanceProbability="NaN"'))
    assert checked(xml).operators["x"].target_acceptance == 0.3
    with pytest.raises(RefusalError, match="has no `targetAcceptanceProbability`"):
        checked(xml, beast_version="2.7")


@pytest.mark.parametrize(
    ("spec", "inputs", "older", "first"),
    [
        ("BactrianRandomWalkOperator", 'windowSize="0.2"', "2.7.7", "2.7.8"),
        ("beast.evolution.operators.SwapOperator", 'filter="@x"', "2.6.5", "2.6.6"),
        (
            "beast.evolution.operators.UpDownOperator",
            'scaleFactor="0.5" differentRandomIndex="true"',
            "2.6.3",
            "2.6.4",
        ),
    ],
)
def test_an_input_that_came_within_a_series_is_pointed_out(spec, inputs, older, first):
    xml = analysis(operator(spec, inputs))
    [finding] = (f for f in checked(xml, beast_version=first[:3]).findings if f.severity != "info")
    assert finding.code == "not_in_this_version" and first in finding.message
    assert warnings_in(checked(xml, beast_version=first)) == {}
    with pytest.raises(RefusalError, match=first):
        checked(xml, beast_version=older)


def test_weight_0_is_a_choice_and_remedies_use_the_xmls_names():
    def messages(spec, weight):
        rare = operator(spec, 'windowSize="1"' * ("Walk" in spec)).replace('t="1"', f't="{weight}"')
        return [f.message for f in checked(analysis(SCALER, rare)).findings if f.severity != "info"]

    assert messages("ScaleOperator", 0) == []
    assert messages("ScaleOperator", 1e-9)[0].endswith('or write optimise="false".')
    assert messages("DeltaExchangeOperator", 1e-9)[0].endswith('or write autoOptimize="false".')
    assert messages("RealRandomWalkOperator", 1e-9)[0].endswith("Raise its `weight`.")
    delayed = analysis(SCALER, '<operatorschedule autoOptimizeDelay="5000000"/>')
    assert (
        "Lower `autoOptimizeDelay`, or raise `chainLength`" in checked(delayed).findings[-1].message
    )


def test_a_samplers_children_share_its_weight_in_the_configuration_too(api):
    sampler = (
        f'<operator id="s" spec="AdaptableOperatorSampler" weight="2">{SCALER}{SLIDE}</operator>'
    )
    xml = analysis(sampler, operator("Exchange"), version="2.8")
    result = checked(xml, beast_version="3")
    validated = api.validate(result.config.model_dump(exclude_unset=True))
    assert codes(validated["findings"]) == [f.code for f in result.findings if f.severity != "info"]
    for key in ("scaler", "slide"):
        assert validated["operators"][key]["probability"] == pytest.approx(1 / 3)
        assert validated["operators"][key]["reach"] == result.operators[key].reach.model_dump()
