"""Files are known by their content, and the command and the route give one verdict."""

import gzip
import io
import json
from itertools import permutations
from pathlib import Path

import pytest

from gainkeeper.checks.kinds import identify
from tests.support.analyses import SCALER, analysis, entry, state_file
from tests.support.api import codes
from tests.support.beast import BEAST_EXAMPLES
from tests.support.needs import need

XML = analysis(SCALER.replace('"1"', '"$(w)"'))
TREES = "#NEXUS\n\nBegin taxa;\nEnd;\nBegin trees;\ntree STATE_0 = (a:1,b:1);"
FILES = {
    "a.xml": XML,
    "a.xml.state": state_file(entry("scaler", 0.5)),
    "values.json": '{"w": 7}',
    "a.trees": TREES,
}
KINDS = [
    ("beast_analysis", XML),
    ("beast_analysis", f"<?xml version='1.0'?>\n<!-- <beast> of {'x' * 300_000} -->{XML}"),
    ("beast_state", FILES["a.xml.state"]),
    ("beast_log", "#\n#model:\n#\n#<input id='posterior'/>\nSample\tposterior\n0\t-1.5\n"),
    ("beast_log", "# BEAST v1.10.4\nstate\tjoint\n"),
    ("trees", TREES),
    ("trees", "((a:1,b:1):2,c:3);"),
    ("nexus", "#nexus\nbegin data;\nend;\nbegin trees;"),
    ("fasta", ">human\nACGT"),
    ("beauti_template", '<beast version="2.7"><beauticonfig/><run spec="MCMC"/></beast>'),
    ("beast_1_analysis", '<?xml version="1.0"?>\n<beast version="10.5.0"><taxa/><mcmc/></beast>'),
    ("beast_1_analysis", "<beast><taxa/><operators/><mcmc/></beast>"),
    ("beast_json", '{version: "2.0",\nbeast: []}'),
    ("operator_table", "\nOperator analysis\nOperator      Tuning   Count   Time\n"),
    ("monolix_project", "<DATAFILE>\n\n[FILEINFO]\nfile = 'theo.txt'\n"),
    ("configuration", '{"operators": []}'),
    ("configuration", '// Mine\n{"operators": [{\n"type": "a",\n"dimension": 2,\n}]}'),
    ("snapshot", '{"operators": {}, "format": 1}'),
    ("variables", "steps=100,rate=0.1"),
    ("xml", "<html><body/></html>"),
    ("empty", " \n"),
    ("unknown", "Dear colleague,"),
]


def send(api, files, **options):
    parts = [("files", (name, text.encode())) for name, text in files.items()]
    return api.http.post("/v1/checks", files=parts, data=options)


@pytest.mark.parametrize(("kind", "text"), KINDS, ids=lambda value: value[:16])
def test_a_file_is_known_however_it_is_saved(kind, text):
    windows = text.replace("\n", "\r\n")
    saved = [text.encode(), windows.encode("utf-8-sig"), windows.encode("utf-16")]
    for content in (*saved, gzip.compress(saved[0])):
        assert identify("file", io.BytesIO(content)).kind == kind


def test_the_files_that_beast_ships_are_known():
    need(BEAST_EXAMPLES.exists(), "Debian's beast2-mcmc-examples")
    expected = {
        "beast_1_analysis": BEAST_EXAMPLES.glob("beast2vs1/beast1/*"),
        "beast_analysis": BEAST_EXAMPLES.glob("*.xml.gz"),
        "nexus": BEAST_EXAMPLES.glob("nexus/[A-L]*.nex.gz"),
        "beauti_template": Path("/usr/share/beast2-mcmc/fxtemplates").glob("*.xml"),
    }
    for kind, paths in expected.items():
        assert {identify("file", io.BytesIO(path.read_bytes())).kind for path in paths} == {kind}


def test_any_order_gives_one_verdict_from_the_command_and_the_route(api, gainkeeper):
    for name, text in FILES.items():
        Path(name).write_text(text)
    result = json.loads(gainkeeper("check", *FILES, "--json").stdout)
    for order in list(permutations(FILES.items()))[::5]:
        assert send(api, dict(order)).json() == result
    assert result["checked"] == "beast_analysis"
    assert result["snapshot"]["operators"]["scaler"]["weight"] == 7
    assert [file["name"] for file in result["files"] if not file["used"]] == ["a.trees"]
    [unused] = [f for f in result["findings"] if f["code"] == "file_not_used"]
    assert unused["severity"] == "info" and "'a.trees'" in unused["message"]


def test_an_option_overrides_the_file_of_variables(api):
    assert send(api, FILES, variables="w=2").json()["operators"]["scaler"]["weight"] == 2


def test_a_file_that_could_be_checked_but_was_not_fails_a_strict_check(api):
    findings = send(api, FILES | {"run.json": '{"operators": []}'}).json()["findings"]
    assert [f["severity"] for f in findings if "run.json" in f["message"]] == ["warning"]


@pytest.mark.parametrize(
    ("files", "code", "words"),
    [
        (FILES | {"b.xml": XML}, "too_many_files", "'a.xml' and 'b.xml'"),
        ({"a.trees": TREES}, "not_an_analysis", "'a.trees' is a file of trees"),
        ({"values.json": '{"w": 7}'}, "unknown_field", "'w'"),
    ],
)
def test_files_that_make_no_one_check_are_refused(api, files, code, words):
    findings = send(api, files).json()["findings"]
    assert codes(findings) == [code] and words in findings[0]["message"]


def test_a_gzip_file_that_unpacks_past_the_limit_is_refused(api):
    packed = gzip.compress(XML.encode()) + gzip.compress(b" " * 2**24) * 33
    response = api.http.post("/v1/checks", files={"files": ("a.xml.gz", packed)})
    assert (response.status_code, codes(response.json()["findings"])) == (413, ["limit_exceeded"])
