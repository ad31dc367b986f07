"""Reading convergence files, as programs write them and as people save them."""

import csv
import gzip
import io
import re

import numpy as np
import pytest

from gainkeeper.errors import RefusalError
from gainkeeper.saem_files.verdict import check_fit
from gainkeeper.schemas import limits
from tests.support.saem_fits import MODELS, as_monolix, as_nonmem, as_table, simulate

NAMES = MODELS["oral dose"].names


@pytest.fixture(scope="module")
def path():
    return simulate(MODELS["oral dose"], [200], 200, seed=1)[0]


def checked(text, exploration=""):
    return check_fit(text.encode(), exploration)


def refusal(text, exploration=""):
    with pytest.raises(RefusalError) as raised:
        checked(text, exploration)
    (finding,) = raised.value.findings
    return finding


def saved(text, change=lambda cell: cell, **dialect):
    output = io.StringIO()
    rows = csv.reader(text.splitlines())
    csv.writer(output, **dialect).writerows([change(cell) for cell in row] for row in rows)
    return output.getvalue()


def decimal_comma(cell):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", cell)


def test_each_program_is_known_and_gives_its_phases_and_final_values(path):
    fits = {
        "saemix": checked(as_table(NAMES, path), "200"),
        "Monolix": checked(as_monolix(NAMES, path, 200)),
        "NONMEM": checked(as_nonmem(NAMES, path, 200)),
    }
    for program, fit in fits.items():
        assert (fit.program, fit.findings) == (program, [])
        assert fit.exploration.end - fit.exploration.start == 200
        assert (fit.smoothing.start, fit.smoothing.end) == (fit.exploration.end, fit.iterations[-1])
        assert fit.smoothing.end - fit.smoothing.start == 200
        assert [p.value for p in fit.parameters] == pytest.approx(path[-1], rel=1e-5)
        rows = np.array(fit.iterations) - fit.exploration.start
        assert fit.parameters[1].trace == pytest.approx(path[rows, 1], rel=1e-5)


def test_nlmixr2s_history_is_read_with_its_column_of_text(path):
    names = ["iter", "tka", "tv", "tcl", "V(eta.ka)", "V(eta.v)", "V(eta.cl)", "add.sd"]
    text = as_table(names, np.column_stack([np.arange(len(path)), path])[1:])
    head, *rows = text.splitlines()
    fit = checked("\n".join([head + ',"type"', *(row + ',"Unscaled"' for row in rows)]), "200")
    assert fit == checked(text, "200")
    assert (fit.program, [p.name for p in fit.parameters]) == ("nlmixr2", names[1:])


@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda text: saved(text, delimiter="\t"), id="tabs and CRLF"),
        pytest.param(lambda text: saved(text, decimal_comma, delimiter=";"), id="write.csv2"),
        pytest.param(lambda text: saved(text, quoting=csv.QUOTE_ALL), id="quotes"),
        pytest.param(lambda text: text[3:].replace(",", " "), id="write.table"),
        pytest.param(lambda text: re.sub(r'(?m)^"\d*",', "", text), id="no row names"),
        pytest.param(lambda text: re.sub(r'(?m)^"(\d)', r'"step \1', text), id="text as row names"),
        pytest.param(lambda text: f"Fit 3, of May 2024\n,,,\n{text}\n,,,\n", id="a title"),
        pytest.param(lambda text: "\ufeff" + text.replace("\n", ",\r"), id="trailing commas"),
    ],
)
def test_a_table_gives_the_same_result_however_it_is_saved(path, save):
    text = as_table(NAMES, path)
    assert checked(save(text), "200") == checked(text, "200")


def test_monolixs_file_is_known_after_a_spreadsheet_and_a_renaming(path, client, tmp_path):
    text = as_monolix(NAMES, path, 200)
    renamed = text.replace("convergenceIndicator,phase", "convergence_indicator,Phase")
    (file := tmp_path / "CvParam.csv").write_text(f"sep=,\n{renamed}")
    assert client.check(file).parameters == checked(text).parameters


def test_nonmems_other_tables_and_delimiters_change_nothing(path):
    text = as_nonmem(NAMES, path, 200)
    other = as_nonmem(NAMES, 2 * path, 0, method="Importance Sampling").replace("SAEMOBJ", "OBJ")
    head, *rows = text.splitlines()
    commas = "\n".join([head, *(",".join(row.split()) for row in rows)])
    for variant in (other + text + other, "\n".join(rows), commas):
        assert checked(variant) == checked(text)
    assert "no SAEM table, only 'Importance Sampling" in refusal(other).message

    twice = checked(as_nonmem(NAMES, 2 * path, 200) + text)
    assert twice.parameters == checked(text).parameters
    assert [finding.code for finding in twice.findings] == ["several_fits"]


def test_an_objective_that_is_not_a_number_changes_nothing(path):
    text = as_nonmem(NAMES, path, 200)
    title, header, first, rest = text.split("\n", 3)
    first = f"{first.rsplit(maxsplit=1)[0]} NaN"
    assert checked("\n".join([title, header, first, rest])) == checked(text)


def test_a_burn_in_that_ended_early_is_joined_to_smoothing(path):
    text = as_nonmem(NAMES, path, 200)
    early = re.sub(r"(?m)^ +-(\d{2,3}) ", lambda row: f" {-1800 - int(row[1])} ", text)
    assert " -2000 " in early and checked(early) == checked(text)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("3,NaN,1", "On line 4, 'ka' is 'NaN'. If the fit failed there"),
        ("3,,1", "On line 4, 'ka' is ''"),
        ('3,"1,5",1', "decimal point"),
        ("3,1", "Line 4 has 2 cells, but the rows have 3"),
        ("3,1,5,1", "Line 4 has 4 cells"),
        ("Total,3,2", "On line 4, 'iter' is 'Total'"),
        ("1,1,1", "Line 4 has iteration 1"),
        ("1e300,1,1", "Line 4 has iteration 1e+300"),
    ],
)
def test_a_bad_row_is_named(rows, cause):
    assert cause in refusal(f"iter,ka,V\n1,1.5,2\n2,1.5,2\n{rows}\n", "1").message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ka;V\n1.5;2\n1,234;2\n", "without a thousands separator"),
        ("ka,ka\n1,2\n", "Two columns are named 'ka'"),
        ("iter,phase\n1,1\n", "No column holds a parameter"),
        ("phase,ka\n2,1\n1,1\n", "Line 3 has phase 1"),
        ("val,par,iter,n\n0.1,ka,1,1\n", "a column of plain numbers for each parameter"),
        ("1,2\n3,4\n", "no row of names"),
        ("ITERATION THETA1 SAEMOBJ\n-2000000000 1.0 2.0\n", "no iterations"),
    ],
)
def test_a_table_of_another_shape_is_refused_with_the_cause(text, cause):
    assert cause in refusal(text).message


def test_a_table_past_the_limit_is_refused():
    width = limits.FIT_COLUMNS + 1
    text = ",".join(f"p{n}" for n in range(width)) + "\n" + ",".join("1" * width)
    assert refusal(text).code == "limit_exceeded"
    assert refusal("ka\n" + "1\n" * limits.ROWS).code == "limit_exceeded"


def test_the_phases_come_from_the_file_or_from_the_option_but_never_both(path):
    table = as_table(NAMES, path)
    assert refusal(table).code == "missing_field" and "nbiter.saemix[1]" in refusal(table).message
    for finding in (
        refusal(table, "401"),
        refusal(table, "-1"),
        refusal(as_monolix(NAMES, path, 200), "200"),
    ):
        assert (finding.code, finding.path) == ("invalid_value", "exploration")


def test_the_route_and_the_client_give_what_the_command_computes(path, client, tmp_path):
    text = as_table(NAMES, path)
    (file := tmp_path / "fit.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    response = client.check(file, exploration=200)
    assert (response.checked, response.files[0].kind) == ("saem_fit", "saem_trace")
    assert response.parameters == checked(text, "200").parameters
