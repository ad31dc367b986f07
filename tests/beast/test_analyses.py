"""Analyses are read as BEAST reads them."""

import json
from collections import Counter

import pytest

from gainkeeper.checks.files import check_files
from gainkeeper.checks.kinds import identify
from gainkeeper.errors import RefusalError
from gainkeeper.schemas.checks import CheckOptions
from tests.support.analyses import SCALER, SLIDE, analysis, lines_of, read, refused
from tests.support.api import codes
from tests.support.beast import BEAST_EXAMPLES
from tests.support.needs import need, reference_json, third_party

REAL_FILES = [
    "beast26/Primates.xml",
    "beast26/testRelaxedClock.xml",
    "beast27/RSV2.xml",
    "beast27/primate-mtDNA.xml",
    "beast27/testDirichletBact.xml",
    "beast27/testOpSubSchedule.xml",
    "beast27/testPlates.xml",
    "beast27/testStrictClockTipDatesSampling.xml",
    "beast27/testTIM.xml",
    "beast27/testYuleCalibrated.xml",
    "beast3/testGTR.xml",
    "beast3/testOpSubSchedule.xml",
    "beast3/testPlates.xml",
]
VERSIONS = {"beast26": "2.6", "beast27": "2.7", "beast3": "3"}


def real(name):
    return third_party(f"beast/files/{name}").read_bytes()


def probabilities(answer):
    return {key: operator["probability"] for key, operator in answer["operators"].items()}


def operator(spec, inputs="", id="x"):
    return f'<operator id="{id}" spec="{spec}" weight="1" {inputs}/>'


@pytest.mark.parametrize("name", REAL_FILES)
def test_a_real_analysis_has_the_operators_that_beast_reports(api, name):
    expected = json.loads(third_party("beast/files/expected.json").read_text())[name]
    variables = real(expected["variables"]["file"]) if "variables" in expected else None
    answer = read(api, real(name), variables=variables)

    assert answer["beast_version"] == VERSIONS[name.partition("/")[0]]
    assert answer["planned_steps"] == expected["chainLength"]
    assert answer["schedule"]["auto_optimize"] == expected["schedule"]["autoOptimize"]
    assert answer["schedule"]["auto_optimize_delay"] == expected["schedule"]["autoOptimizeDelay"]
    keys = [declared["id"] for declared in answer["declared"]]
    assert list(answer["operators"]) == keys
    for declared, wanted in zip(answer["declared"], expected["operators"], strict=True):
        shown = answer["operators"][declared["id"]]
        assert (declared["id"] if declared["has_id"] else None) == wanted["id"]
        assert (declared["class_name"], declared["weight"]) == (wanted["class"], wanted["weight"])
        assert declared["probability"] == pytest.approx(wanted["probability"])
        if wanted["probability"] and not declared["children"]:
            assert shown["probability"] == pytest.approx(wanted["probability"], rel=1e-12)
        assert declared["children"] == [keys[index] for index in wanted.get("children", [])]
        assert shown["value"] == wanted["start"]
        assert wanted["start"] is None or shown["target_acceptance"] == wanted["target"]
    assert api.validate(answer["config"])["operators"] == answer["operators"]


def test_every_example_that_beast_ships_is_read_without_a_false_alarm():
    need(BEAST_EXAMPLES.exists(), "Debian's beast2-mcmc-examples")
    seen = Counter()
    for path in [*BEAST_EXAMPLES.rglob("*.xml"), *BEAST_EXAMPLES.rglob("*.xml.gz")]:
        with path.open("rb") as file:
            try:
                answer = check_files([identify(path.name, file)], CheckOptions())
            except RefusalError as refusal:
                seen.update(finding.code for finding in refusal.findings)
            else:
                seen.update([answer.beast_version, *(f.code for f in answer.findings)])
    true_alarms = {"short_reach", "not_restored", "may_not_settle", "no_adaptation"}
    true_alarms |= {"stale_log_alpha", "inexact_operator", "beast_1_file", "no_operators"}
    assert seen["2.7"] > 80 and set(seen) <= {
        "2.7",
        "version_assumed",
        "limited_reach",
        *true_alarms,
    }


def test_a_samplers_children_are_advised_on_as_if_it_picked_them_equally(api):
    sampler = (
        f'<operator id="s" spec="AdaptableOperatorSampler" weight="2">{SLIDE}{SCALER}</operator>'
    )
    nested, flat = (
        read(api, analysis(line)) for line in (sampler, SLIDE.replace("3", "1") + SCALER)
    )
    assert nested["operators"]["slide"]["reach"] == flat["operators"]["slide"]["reach"]
    assert codes(nested["findings"]) == codes(flat["findings"])


@pytest.mark.parametrize("version", ["2.6", "2.7", "3"])
def test_every_class_has_the_inputs_and_the_target_of_its_version(api, version):
    classes = [
        c for c in reference_json("beast/operators.json")["tunable"] if version in c["versions"]
    ]
    cases = [(c, attribute) for c in classes for attribute in c["valueAttributes"]]
    lines = [
        operator(
            c["class26" if version == "2.6" else "class"],
            f'{attribute}="0.25" ' + (f'{c["switch"]["attribute"]}="false"' if c["switch"] else ""),
            id=index,
        )
        for index, (c, attribute) in enumerate(cases)
    ]
    answer = read(api, analysis(*lines), beast_version=version.replace("2.7", "2.7.8"))
    assert not {"unknown_field", "not_in_this_version"} & set(codes(answer["findings"]))
    for (c, _), shown in zip(cases, answer["operators"].values(), strict=True):
        assert (shown["type"], shown["value"]) == (c["class"], 0.25)
        assert shown["target_acceptance"] == c["target"][version]
        assert (shown["next_gain"] is None) == bool(c["switch"])
        assert shown["gain_exponent"] == ((version == "3" and c["defaultGainExponent"]) or 1)


def test_a_bactrian_schedule_replaces_the_classic_operators(api):
    table = reference_json("beast/operators.json")
    replaces = table["schedule"]["bactrianOperatorSchedule"]["replaces"]
    facts = {c["class"]: c for c in table["tunable"]}
    lines = [
        operator(old, f'{facts[old]["valueAttributes"][0]}="0.25"' if old in facts else "", id=new)
        for old, new in replaces.items()
    ]
    whole_numbers = operator("UniformOperator", 'parameter="@k"', id="whole numbers")
    schedule = '<operatorschedule spec="BactrianOperatorSchedule"/>'
    parameter = '<input id="k" spec="parameter.IntegerParameter"/>'
    shown = read(api, analysis(*lines, whole_numbers, schedule, before=parameter))["operators"]

    assert shown["whole numbers"]["value"] is None
    for old, new in replaces.items():
        assert (shown[new]["type"], shown[new]["scale"]) == (new, "log")
        assert shown[new]["target_acceptance"] == facts[new]["target"]["2.7"]
        assert shown[new]["value"] == (0.25 if old in facts else facts[new]["default"])
    uppers = {key.rpartition(".")[2]: operator["upper"] for key, operator in shown.items()}
    assert (uppers["BactrianScaleOperator"], uppers["BactrianUpDownOperator"]) == (10, 1)


@pytest.mark.parametrize(
    ("version", "exponent", "target"),
    [("2.7.8", 1, 0.234), ("2.8.0-rc2", 1, 0.3), ("3", 0.6, 0.3)],
)
def test_the_slide_gets_the_exponent_of_the_version_that_runs_it(api, version, exponent, target):
    answer = read(api, analysis(SCALER, SLIDE), beast_version=version)
    slide = answer["operators"]["slide"]
    assert (slide["gain_exponent"], slide["target_acceptance"]) == (exponent, target)


def test_errors_name_what_the_xml_has(api):
    both = '<operatorschedule spec="OperatorSchedule" transform="sqrt" gainExponent="0.6"/>'
    [conflict] = refused(api, analysis(SLIDE, both))
    assert "`gainExponent` and `transform`" in conflict["message"]


@pytest.mark.parametrize(
    ("written", "steps"), [("1e7", 10**7), ("2.5E6", 2_500_000), (str(2**63 - 1), 2**53 - 1)]
)
def test_a_chain_length_is_read_in_every_form_that_beast_takes(api, written, steps):
    assert read(api, analysis(SCALER).replace("3000000", written))["planned_steps"] == steps


def test_a_version_in_doubt_is_told_with_what_each_would_do(api):
    messages = {f["code"]: f["message"] for f in read(api, analysis(SLIDE))["findings"]}
    assert "0.3, not 0.234" in messages["version_assumed"]
    assert "1/n^0.6" in messages["version_assumed"]
    [doubt] = read(api, analysis(SLIDE, version="2.8"))["findings"]
    assert (doubt["code"], doubt["line"]) == ("version_in_doubt", 2)
    scaler = analysis(operator("beast.evolution.operators.ScaleOperator"))
    assert "2.6.3" in read(api, scaler, beast_version="2.6")["findings"][-1]["message"]
    assert "version_in_doubt" not in codes(read(api, scaler, beast_version="2.6.3")["findings"])


def test_exponents_and_targets_follow_beast_3s_precedence(api):
    own = operator("SubtreeSlide", 'gainExponent="0.9" targetAcceptanceProbability="0.5"')
    xml = analysis(SLIDE, own, '<operatorschedule spec="OperatorSchedule" gainExponent="0.7"/>')
    answer = read(api, xml)
    shown = answer["operators"]
    assert (answer["beast_version"], answer["findings"]) == ("3", [])
    assert (shown["slide"]["gain_exponent"], shown["x"]["gain_exponent"]) == (0.7, 0.9)
    assert shown["x"]["target_acceptance"] == 0.5
    assert lines_of(refused(api, xml, beast_version="2.7"), "not_in_this_version") == [3, 3, 4]


def test_all_errors_come_at_once_with_their_lines(api):
    xml = analysis(
        operator("ScaleOperator", 'scaleFactor="1.0"', id="a"),
        operator("SubtreeSlide", 'size="0"', id="b"),
        operator("SubtreeSlide", 'gainExponent="1.5"', id="c"),
        operator("SubtreeSlide", 'size="0,5"', id="d"),
        operator("UpDownOperator", id="e"),
        '<operatorschedule spec="OperatorSchedule" transform="sqrt" gainExponent="0.6"/>',
    )
    assert [(f["line"], f["code"]) for f in refused(api, xml)] == [
        (2, "start_cannot_tune"),
        (3, "start_cannot_tune"),
        (4, "exponent_out_of_range"),
        (5, "invalid_value"),
        (6, "invalid_value"),
        (7, "conflicting_gain_settings"),
    ]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ('<operator spec="Exchange"/>', "missing_field"),
        ('<operator weight="1"/>', "missing_field"),
        ('<operator spec="Exchange" weight="-1"/>', "invalid_value"),
        ('<operator spec="Exchange" weight="$(w)"/>', "missing_variable"),
        ('<operator idref="scalar"/>', "unknown_id"),
        ('<operator id="circle" idref="circle"/>', "unknown_id"),
        (SCALER, "duplicate_id"),
        (operator("com.example.Leap", 'gainExponent="2"'), "exponent_out_of_range"),
        (operator("Exchange", 'gainExponent="0"'), "exponent_out_of_range"),
        (operator("BactrianRandomWalkOperator", 'windowSize="1" scaleFactor="1"'), "invalid_value"),
        ('<operatorschedule spec="OperatorSchedule" transform="cube"/>', "invalid_value"),
        ('<operatorschedule spec="OperatorSchedule" autoOptimise="false"/>', "unknown_field"),
        ('<operatorschedule spec="OperatorSchedule" autoOptimizeDelay="1.5"/>', "invalid_value"),
        ('<operatorschedule spec="OperatorSchedule"/>' * 2, "two_schedules"),
        ('<operatorSchedule spec="OperatorSchedule" transform="log"/>', "unknown_field"),
        ('<plate var="n"/>', "invalid_plate"),
        ('<plate var="n" range="$(loci)"/>', "missing_variable"),
    ],
)
def test_what_beast_refuses_is_refused(api, line, code):
    assert [(f["line"], f["code"]) for f in refused(api, analysis(SCALER, line))] == [(3, code)]


@pytest.mark.parametrize(
    ("line", "code", "expected"),
    [
        (operator("ScaleOperator", 'optimise="1"'), "read_as_false", {"next_gain": None}),
        (operator("ScaleOperator", 'optimize="false"'), "unknown_field", {"next_gain": 0.5}),
        (operator("ScaleOperator", 'upper="0.5"'), "start_out_of_bounds", {"value": 0.5}),
        (
            operator("ScaleOperator", 'scaleFactor="1" optimise="false"'),
            "not_tuned",
            {"value": None},
        ),
        (
            operator("AdaptableOperatorSampler", 'dimensional="true"'),
            "weight_unknown",
            {"weight": 1},
        ),
        (operator("SubtreeSlide", 'limit="0.3"'), "limit_not_applied", {"value": 1}),
        (operator("orc.Leap", 'size="2"'), "unknown_operator", {"value": None, "probability": 0.5}),
        (
            operator("beast.evolution.operators.ScaleOperator"),
            "not_in_this_version",
            {"value": 0.75},
        ),
    ],
)
def test_a_trap_that_beast_runs_is_pointed_out(api, line, code, expected):
    answer = read(api, analysis(SCALER, line))
    assert lines_of(answer["findings"], code) == [3]
    assert {key: answer["operators"]["x"][key] for key in expected} == expected


def test_an_operator_that_beast_cannot_restore_is_warned_of(api):
    xml = analysis(
        SCALER,
        '<operator spec="SubtreeSlide" weight="1"/>',
        '<operator id="sampler" spec="AdaptableOperatorSampler" weight="1">',
        '<operator spec="SubtreeSlide" weight="1"/></operator>',
        '<operatorschedule spec="OperatorSchedule"><subschedule spec="OperatorSchedule">',
        SLIDE,
        "</subschedule></operatorschedule>",
    )
    assert lines_of(read(api, xml)["findings"], "not_restored") == [3, 7]


def test_a_subschedule_inside_a_subschedule_is_ignored_with_a_warning(api):
    xml = analysis(
        SCALER,
        SLIDE,
        operator("Exchange", id="swap"),
        '<operatorschedule spec="OperatorSchedule">',
        '<subschedule spec="OperatorSchedule" weight="4" operatorPattern="s[cl].*">',
        '<subschedule spec="OperatorSchedule" weight="90" operatorPattern="scaler">',
        operator("Exchange", id="lost"),
        "</subschedule></subschedule></operatorschedule>",
    )
    answer = read(api, xml)
    assert lines_of(answer["findings"], "nested_subschedule") == [7]
    assert probabilities(answer) == pytest.approx({"scaler": 0.2, "slide": 0.6, "swap": 0.2})


def test_subschedules_share_out_weights_and_percentages(api):
    def schedule(percent):
        return (
            '<operatorschedule spec="OperatorSchedule">'
            f'<subschedule weight="{percent}" weightIsPercentage="TRUE" operatorPattern="s.*"/>'
            '<subschedule weight="2" operatorPattern="scaler|lide"/></operatorschedule>'
        )

    others = SCALER, SLIDE, operator("Exchange")
    expected = {"scaler": 0.1 + 0.4, "slide": 0.3, "x": 0.2}
    assert probabilities(read(api, analysis(*others, schedule(40)))) == pytest.approx(expected)
    assert codes(refused(api, analysis(*others, schedule(100)))) == ["invalid_value"]


def test_percentages_that_leave_proposals_to_nobody_are_warned_of(api):
    schedule = (
        '<operatorschedule spec="OperatorSchedule">'
        '<subschedule weight="{}" weightIsPercentage="true" operatorPattern=".*"/>'
        "</operatorschedule>"
    )
    for percent, lines in ((40, [3]), (100, [])):
        answer = read(api, analysis(SCALER, schedule.format(percent)))
        assert lines_of(answer["findings"], "percentages_fall_short") == lines


def test_inputs_are_found_however_they_are_written(api):
    xml = analysis(
        '<Slide name="operator" id="mapped"><weight>2</weight>'
        '<input name="size"> 3d </input></Slide>',
        '<operator idref="outside"/><operator idref="outside"/>',
        before=f'<map name="Slide"> SubtreeSlide </map>{operator("Exchange", id="outside")}'
        '<input id="schedule" spec="OperatorSchedule" autoOptimizeDelay="7"/>',
    ).replace("<run ", '<run operatorschedule="@schedule" ')
    answer = read(api, xml)
    assert probabilities(answer) == pytest.approx({"mapped": 2 / 3, "outside": 1 / 3})
    assert answer["operators"]["mapped"]["value"] == 3
    assert answer["schedule"]["auto_optimize_delay"] == 7


def test_variables_are_replaced_before_plates_expand(api):
    xml = analysis(
        '<plate var="gene" range="$(genes)"><plate var="site" range="1:$(sites=2)">',
        operator("SubtreeSlide", 'size="$(site)"', id="$(gene).$(site)"),
        "</plate></plate>$(more)",
        operator("ScaleOperator", 'scaleFactor="0.$(sites)" optimise="yes"'),
    )
    more = operator("Exchange", id="é").replace('"', "'").replace(" ", "\n")
    answer = read(api, xml, variables=f'{{"genes": "a,b", "more": "{more}"}}')
    values = {key: shown["value"] for key, shown in answer["operators"].items()}
    assert values == {"a.1": 1, "a.2": 2, "b.1": 1, "b.2": 2, "é": None, "x": 0.2}
    assert lines_of(answer["findings"], "read_as_false") == [5]

    answer = read(api, xml, variables="genes=a,b,sites=1")
    assert list(answer["operators"]) == ["a.1", "b.1", "x"]
    assert "missing_variable" in codes(answer["findings"])


def test_variables_are_replaced_in_text_and_with_blanks_around_their_names(api):
    xml = analysis(
        '<plate var="n" range="1,2"><operator id="s$(n)" spec="SubtreeSlide" weight="$( w )">',
        "<size>0.$(n)</size></operator></plate>",
    )
    shown = read(api, xml, variables="w=7")["operators"].values()
    assert [(slide["value"], slide["weight"]) for slide in shown] == [(0.1, 7), (0.2, 7)]


@pytest.mark.parametrize("name", ["testConstantSize", "testStrictClock", "testYuleModel_10taxa"])
def test_a_file_for_beast_1_or_x_is_refused_as_such(api, name):
    [finding] = refused(api, real(f"beast1/{name}.xml"))
    assert finding["code"] == "beast_1_file" and "BEAST 1 or BEAST X" in finding["message"]
