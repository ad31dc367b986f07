"""Coefficients that the rows do not determine."""

import numpy as np
import pytest

from tests.support.api import codes

RANDOM = np.random.default_rng(0)
ONES, K, NOISE = np.ones(500), *RANDOM.normal(size=(2, 500))


@pytest.mark.parametrize(
    ("columns", "named"),
    [
        ([ONES, ONES, K], "[0, 1]"),
        ([ONES, 1 + 1e-11 * NOISE, K], "[0, 1]"),
        ([1e9 * ONES, 1e9 * K, 3e9 * K], "[1, 2]"),
        ([ONES, 1e-12 * K], "[1]"),
        ([ONES, 1e-6 * K], None),
        ([ONES, 1.7e9 + 1000 * K], None),
    ],
    ids=["twice", "nearly constant", "large", "tiny", "small", "timestamps"],
)
def test_rls_names_them(api, columns, named):
    run = api.create({"regressions": [{"id": "r", "dimension": len(columns), "method": "rls"}]})
    rows = {"x": np.column_stack(columns).tolist(), "y": (2 + 3 * K + NOISE / 10).tolist()}
    api.report(run, regressions={"r": rows})
    findings = api.ok("GET", f"{run}/diagnostics")["findings"]
    assert ("coefficients_undetermined" in codes(findings)) == bool(named)
    assert not named or f"coefficients {named}," in findings[0]["message"]
