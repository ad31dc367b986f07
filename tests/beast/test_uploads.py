"""Files as people save them, large ones, and ones that are broken or built to explode."""

import gzip
import io
import random
import re
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from gainkeeper.beast.analysis import analyse
from gainkeeper.errors import RefusalError
from gainkeeper.schemas.limits import UPLOAD_BYTES
from tests.support.analyses import (
    SCALER,
    SLIDE,
    analysis,
    entry,
    lines_of,
    read,
    refused,
    state_file,
)
from tests.support.api import codes
from tests.support.simulated_analyses import simulated

ROUTE = "/v1/beast/analyses"
XML = analysis(SCALER.replace("scaler", "échelle"), SLIDE.replace("3", "$(w=3)"))
FORM = b'--b\r\nContent-Disposition: form-data; name="xml"\r\n\r\n%s\r\n--b--\r\n' % XML.encode()


def declared(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>{XML}'.encode(encoding)


def post_form(api, body, content_type="multipart/form-data; boundary=b"):
    return api.http.post(ROUTE, content=body, headers={"Content-Type": content_type})


@pytest.mark.parametrize(
    "saved",
    [
        XML.encode("utf-8-sig"),
        XML.encode("utf-16"),
        XML.replace("\n", "\r\n"),
        XML.replace("\n", "\r"),
        gzip.compress(XML.encode(), mtime=0),
        *map(declared, ("ISO-8859-1", "windows-1252", "UTF-16", "UTF-16BE", "EUC-JP")),
    ],
)
def test_an_analysis_reads_the_same_however_it_is_saved(api, saved):
    assert read(api, saved) == read(api, XML)


@pytest.mark.parametrize(
    ("content", "code", "cause"),
    [
        (XML[:-30], "truncated_file", "cut short"),
        (XML[: XML.rindex("</run>")], "truncated_file", "cut short"),
        (XML[:20], "truncated_file", "cut short"),
        ("", "not_an_analysis", "empty"),
        ("#NEXUS\nbegin data;", "not_an_analysis", "NEXUS"),
        (">human\nACGT", "not_an_analysis", "FASTA"),
        ("Sample\tposterior\n", "not_an_analysis", "trace log"),
        ('{version: "2.0",\nbeast: []}', "not_an_analysis", "BEAST analysis in JSON"),
        ('{"operators": []}', "not_an_analysis", "JSON configuration"),
        (XML.replace("slide", "this&that"), "invalid_xml", "&amp;"),
        (XML.replace("slide", "this & that"), "invalid_xml", "&amp;"),
        (state_file(), "not_an_analysis", "state file"),
        ("<html><body/></html>", "not_an_analysis", "not `<beast>`"),
        ('<beast version="2.7"/>', "not_an_analysis", "<run>"),
        (analysis(), "no_operators", "no operators"),
        (XML.encode("latin-1"), "invalid_xml", "encoding"),
        (XML.replace("</run>", "</rum>"), "invalid_xml", "Line 4"),
    ],
    ids=lambda value: value[:16],
)
def test_a_truncated_or_foreign_file_is_refused_with_the_cause(api, content, code, cause):
    [finding] = refused(api, content)
    assert finding["code"] == code and cause in finding["message"]


def test_entities_are_expanded_but_never_fetched(api, tmp_path):
    (tmp_path / "operator.xml").write_text(SLIDE)
    body = analysis(SCALER, "&more;")
    assert "slide" in read(api, f"<!DOCTYPE beast [<!ENTITY more '{SLIDE}'>]>{body}")["operators"]
    external = f'<!DOCTYPE beast [<!ENTITY more SYSTEM "{(tmp_path / "operator.xml").as_uri()}">]>'
    assert codes(refused(api, external + body)) == ["invalid_xml"]


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
DOUBLING = "".join(f'<plate var="v{n + 1}" range="$(v{n})$(v{n})">' for n in range(60))
EXPLOSIVE = {
    "entities in text": f'<!DOCTYPE b [<!ENTITY e0 "ha">{LAUGHS}]>' + analysis(SCALER, "&e12;"),
    "entities in a value": f'<!DOCTYPE b [<!ENTITY e0 "ha">{LAUGHS}]>' + analysis('<a b="&e12;"/>'),
    "a long range": analysis(f'<plate var="n" range="1:2000000000">{SCALER}</plate>'),
    "nested plates": analysis('<plate var="n" range="1:1000">' * 4 + "</plate>" * 4),
    "doubling text": analysis(f'<plate var="v0" range="x">{DOUBLING}' + "</plate>" * 61),
    "a plate in itself": analysis('<a id="f"><plate var="n" range="1" fragment="f"/></a>'),
    "many operators": analysis(
        '<plate var="n" range="1:2001"><operator spec="Exchange" weight="1"/></plate>'
    ),
    "deep nesting": analysis("<a>" * 5_000 + "</a>" * 5_000),
    "repeated variables": analysis(f"<!-- $(a={'A' * 500_000}) -->", "$(a)" * 5_000),
}


@pytest.mark.parametrize("name", EXPLOSIVE)
def test_a_file_that_would_explode_is_refused(api, name):
    assert codes(refused(api, EXPLOSIVE[name])) == ["limit_exceeded"]


def test_a_pattern_that_backtracks_for_ever_is_answered(api):
    schedule = '<operatorschedule><subschedule operatorPattern="(a+)+b"/></operatorschedule>'
    answer = read(api, analysis(SCALER.replace("scaler", "a" * 100), schedule))
    assert lines_of(answer["findings"], "pattern_matches_nothing") == [3]


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (FORM[:-8], 400, "invalid_form"),
        (b"", 400, "invalid_form"),
        (XML.encode(), 400, "invalid_form"),
        (FORM.replace(b'"xml"', b'"xlm"'), 422, "unknown_field"),
        (FORM.replace(b'"xml"', b'"state"'), 422, "missing_field"),
        (FORM.removesuffix(b"--b--\r\n") + FORM, 422, "invalid_value"),
    ],
    ids=range(6),
)
def test_a_malformed_form_is_refused(api, body, status, code):
    response = post_form(api, body)
    assert (response.status_code, codes(response.json()["findings"])) == (status, [code])


def test_fields_are_checked(api):
    assert post_form(api, FORM).status_code == 200
    assert post_form(api, FORM, "application/xml").status_code == 415
    for field, value in (("beast_version", "2.5"), ("variables", "{"), ("variables", '{"w": []}')):
        assert [finding["path"] for finding in refused(api, XML, **{field: value})] == [field]


def test_an_input_left_blank_is_absent_but_an_empty_file_is_not(api):
    answer = api.http.post(ROUTE, files={"xml": XML}, data={"state": "", "beast_version": ""})
    assert answer.json() == read(api, XML)
    no_file_chosen = b'--b\r\nContent-Disposition: form-data; name="state"; filename=""\r\n\r\n\r\n'
    assert post_form(api, no_file_chosen + FORM).json() == read(api, XML)
    assert codes(refused(api, XML, state="")) == ["not_a_state_file"]


def test_a_variable_is_found_wherever_the_stream_is_cut():
    to_chunk_end = 2**16 - XML.encode().index(b"$(")
    for padding in range(to_chunk_end - 16, to_chunk_end):
        xml = io.BytesIO(f"<!--{' ' * padding}-->{XML}".encode())
        assert analyse(xml).operators["slide"].weight == 3


def test_an_upload_past_the_limit_is_refused_before_it_is_sent(service):
    with socket.create_connection(("127.0.0.1", service.port)) as connection:
        head = (
            f"POST {ROUTE} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {UPLOAD_BYTES + 1}\r\n"
            "Content-Type: multipart/form-data; boundary=b\r\n\r\n"
        )
        connection.sendall(head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def write_alignment(path, sequence, taxa):
    opening, closing = analysis(SLIDE, before="<data>@</data>").split("@")
    with path.open("w") as file:
        file.write(opening)
        file.writelines(sequence for _ in range(taxa))
        file.write(closing)
    return path


def test_a_100_mb_alignment_passes_and_keeps_its_line_numbers(api, tmp_path):
    sequence = "<sequence taxon='t'>" + ("ACGT" * 25 + "\n") * 1_000 + "</sequence>"
    with write_alignment(tmp_path / "large.xml", sequence, 1_000).open("rb") as file:
        assert read(api, file)["declared"][0]["line"] == 1_000_002


def test_memory_does_not_grow_with_the_sequences(tmp_path):
    program = (
        "import sys; from gainkeeper.beast.analysis import analyse\n"
        "for path in sys.argv[1:]:\n"
        "    analyse(open(path, 'rb')); print(open('/proc/self/status').read())"
    )
    files = [
        write_alignment(
            tmp_path / f"{taxa}.xml", f"<sequence value='{'ACGT' * (sites // 4)}'/>", taxa
        )
        for taxa, sites in ((1, 4), (2, 25_000_000), (50_000, 1_000))
    ]
    printed = subprocess.check_output([sys.executable, "-c", program, *files], text=True)
    small, *_, large = map(int, re.findall(r"VmHWM:\s+(\d+) kB", printed))
    assert large - small < 10_000


RICH = analysis(
    '<plate var="n" range="1:2"><operator id="up$(n)" spec="UpDownOperator" scaleFactor="0.5" '
    'lower="0.1" upper="0.9" optimise="true" weight="$(w=1)"/></plate>',
    f'<operator id="pick" spec="AdaptableOperatorSampler" weight="2">{SCALER}{SLIDE}</operator>',
    '<operator idref="slide"/><operator spec="DeltaExchangeOperator" integer="true" weight="1"/>',
    '<operatorschedule spec="BactrianOperatorSchedule" autoOptimizeDelay="5" transform="none">',
    '<subschedule weight="20" weightIsPercentage="true" operatorPattern="up.*" transform="log">',
    '<operator id="in" spec="SubtreeSlide" size="2" weight="1"/></subschedule></operatorschedule>',
)
RICH_STATE = state_file(
    entry("up1", 0.5), entry("pick", "NaN", operators=[entry("scaler", 0.5), entry("slide", 2)])
)
ODD_VALUES = ["", "0", "-1", "1", "100", "1e999", "1e-320", "NaN", "Infinity", "9" * 30, "@pick"]
ODD_VALUES += ["pick", "slide", "$(n)", "(", "&#10;", "x" * 300, "AdaptableOperatorSampler", "2.8"]


def mutated(text, rng):
    for _ in range(rng.randrange(3)):
        spot = rng.choice(list(re.finditer(r'(?<==")[^"]*|(?<=: )[\d.]+|[<>/"{}\[\]]', text)))
        text = text[: spot.start()] + rng.choice(ODD_VALUES) + text[spot.end() :]
    return text.encode()


def fuzz(rounds, seed):
    rng, answered = random.Random(seed), 0
    for _ in range(rounds):
        xml, state = io.BytesIO(mutated(RICH, rng)), mutated(RICH_STATE, rng)
        with suppress(RefusalError):
            version = rng.choice([None, None, "2.6", "2.7", "3"])
            assert b"NaN," not in analyse(xml, state=state, beast_version=version).encode()
            answered += 1
    return answered


def test_mutated_files_are_read_or_refused():
    assert 50 < fuzz(600, seed=1) < 550


def fuzz_model(rounds, seed):
    """The parts that give a tree its scale, with a stored tree and a log."""
    prior = '<prior tree="@tree"><LogNormal name="distr" M="2" offset="1"/></prior></beast>'
    tree = "<statenode id='tree'>((0: 1,1: 1)3: 1,2: 2)4: 0</statenode></its"
    stored = (entry("slide", 2, 30, 9_000, rejectOp=4_000), entry("treeScaler", 0.5, 900, 1))
    state, log = state_file(*stored).replace("</its", tree), "Sample\ttree.height\n"
    log += "".join(f"{row}\t{row % 7}\n" for row in range(30))
    rng, answered = random.Random(seed), 0
    for _ in range(rounds):
        span, fixed = rng.choice([0, 10]), rng.random() < 0.5
        xml = simulated(1, taxa=10, sites=60, span=span, fixed_clock=fixed)
        xml = io.BytesIO(mutated(xml.replace("</beast>", prior), rng))
        files = {"state": mutated(state, rng), "log": io.BytesIO(log.encode())}
        with suppress(RefusalError):
            assert b"NaN," not in analyse(xml, **rng.choice([{}, files])).encode()
            answered += 1
    return answered


def test_mutated_models_are_read_or_refused():
    assert 20 < fuzz_model(150, seed=1) < 150


def test_mutated_forms_are_read_or_refused(api):
    rng = random.Random(2)
    for _ in range(60):
        body = bytearray(FORM)
        body[rng.randrange(-12, 60)] = rng.choice(b'\x00\xff\r\n-";=*')
        assert post_form(api, bytes(body)).status_code in (200, 400, 422)
