"""BEAST's operators against closed forms. `python -m benchmarks.weights.exactness` runs longer."""

import re

from gainkeeper.operators.types import TYPES
from tests.support.closed_forms import cases, errors_in_stock_beast, needs_repair, repaired

STANDARD_ERRORS = 4.5


def test_every_core_class_has_a_case():
    tested = {
        re.search(r'id="tested" spec="(?:.*?\.)??(\w+)"', c.operators)[1] for c in cases().values()
    }
    core = {name for name in TYPES if name.startswith("beast.base.") and ".spec." not in name}
    assert tested == {name.rpartition(".")[2] for name in core}


def test_the_operators_that_get_a_repair_miss_their_closed_forms(tmp_path):
    suspect = {name: case for name, case in cases().items() if needs_repair(case)}
    errors = errors_in_stock_beast(tmp_path, 120_000, suspect)
    assert len(errors) == 11
    assert {name for name, (error, _) in errors.items() if error < STANDARD_ERRORS} == set()


def test_once_repaired_every_operator_meets_its_closed_form(tmp_path):
    errors = errors_in_stock_beast(tmp_path, 60_000, cases(), repaired)
    assert {name: error for name, error in errors.items() if error[0] > STANDARD_ERRORS} == {}
