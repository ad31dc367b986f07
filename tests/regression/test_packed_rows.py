"""The client packs a regression's rows when they come as a NumPy matrix."""

import numpy as np
import pytest

from tests.support.api import new_name, places
from tests.support.regressions import learn, problem

CONFIG = {"regressions": [{"id": "r", "dimension": 4, "method": "rls"}]}


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, np.float32, np.ndarray.tolist])
def test_every_form_of_a_matrix_gives_the_same_estimate(client, form):
    x, y, _, _ = problem("correlated", 0, 50)
    x = x.astype(np.float32).astype(float)
    with client.open_run(new_name(), CONFIG) as run:
        run.report(regressions={"r": (form(x), y)})
        assert run.regressions["r"].coefficients == learn(x, y, "rls").coefficients


def test_a_field_missing_from_packed_rows_is_named(api):
    report = {"regressions": {"r": {"x": {"columns": 4}, "y": [1]}}}
    findings = api.refused(422, "POST", f"{api.create(CONFIG)}/reports", report)
    assert places(findings) == {("missing_field", "regressions.r.x.float64")}
