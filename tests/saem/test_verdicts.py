"""What finished fits are told. `python -m benchmarks.saem` has the long version."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gainkeeper.saem_files.verdict import check_fit
from tests.support.needs import reference_json, third_party
from tests.support.saem_fits import MODELS, as_monolix, as_nonmem, as_table, simulate

MODEL = MODELS["oral dose"]


@pytest.fixture(scope="module")
def healthy():
    """Of the same data, by different seeds."""
    return simulate(MODEL, [300] * 20, 200, seed=2, data_seed=2)


@pytest.fixture(scope="module")
def cut_short():
    return simulate(MODEL, [10] * 20, 200, seed=2)


def of_table(path, exploration, names=MODEL.names):
    return check_fit(as_table(names, path).encode(), str(exploration))


def signs(fit):
    return {parameter.name: parameter.signs for parameter in fit.parameters if parameter.signs}


def with_column(path, name, column):
    changed = path.copy()
    changed[:, MODEL.names.index(name)] = column
    return changed


@pytest.mark.parametrize("every", [1, 10])
def test_fits_cut_short_are_flagged_and_long_ones_are_not(healthy, cut_short, every):
    def flagged(paths, exploration):
        files = (as_nonmem(MODEL.names, path, exploration, every) for path in paths)
        return sum(bool(signs(check_fit(file.encode()))) for file in files)

    assert flagged(cut_short, 10) >= 18
    assert flagged(healthy, 300) <= 1


def test_the_noise_is_about_the_spread_between_seeds(healthy):
    noises = [[p.noise or np.nan for p in of_table(path, 300).parameters] for path in healthy]
    ratios = np.nanmedian(noises, axis=0) / healthy[:, -1].std(axis=0, ddof=1)
    assert (ratios > 1 / 2).all() and (ratios < 2.5).all()


def test_each_remedy_names_the_programs_own_setting(cut_short):
    path, nlmixr2 = cut_short[1], ["tka", "tv", "tcl", "V(ka)", "V(v)", "V(cl)", "add.sd"]
    fits = {
        "`nbiter.saemix[1]`": of_table(path, 10),
        "`nBurn`": of_table(path[1:], 10, nlmixr2),
        "the number of exploration iterations": of_table(path[1:], 10, list("cdefghi")),
        "`NBURN`": check_fit(as_nonmem(MODEL.names, path, 10).encode()),
        "`nbExploratoryIterations`": check_fit(as_monolix(MODEL.names, path, 10).encode()),
    }
    for setting, fit in fits.items():
        assert fit.findings[0].code == "exploration_too_short"
        assert f"Raise {setting}." in fit.findings[0].message


def test_a_smooth_drift_is_seen_and_its_noise_is_withheld(healthy):
    path = healthy[0]
    fit = of_table(with_column(path, "V", path[:, 1] + np.arange(-300, 201).clip(0) / 2e3), 300)
    assert signs(fit) == {"V": ["exploration_too_short", "still_drifting"]}
    assert [p.name for p in fit.parameters if p.noise is None] == ["V"]


def test_a_flip_and_noise_that_never_shrinks_are_oscillating(healthy):
    path = healthy[0]
    flipping = with_column(path, "CL", path[:, 2] + 0.002 * (-1) ** np.arange(len(path)))
    assert signs(of_table(flipping, 300)) == {"CL": ["oscillating"]}
    (finding,) = (f for f in of_table(path[:301], 150).findings if f.code == "oscillating")
    assert "Check that exploration ended at iteration 150" in finding.message


def test_a_variance_that_the_data_lack_collapses():
    paths = simulate(MODEL._replace(sd=[0.6, 0, 0.3]), [600] * 6, 100, seed=3)
    lost = [path for path in paths if path[-1, 4] < 1e-6]
    assert lost
    for path in lost:
        assert "variance_collapsed" in signs(of_table(path, 600))["omega2.V"]


def test_a_small_variance_that_found_its_level_has_not_collapsed(healthy):
    path = with_column(healthy[0], "omega2.V", healthy[0][:, 4] * 1e-6)
    path[0, 4] = 1
    assert of_table(path, 300).findings == []


@pytest.mark.parametrize("value", [0, 1e-12, 3])
def test_a_fixed_parameter_stays_quiet(cut_short, value):
    path = with_column(cut_short[0], "omega2.V", value)
    path[1:9, 4] *= 1 + 1e-14
    fixed = of_table(path, 10).parameters[4]
    assert (fixed.fixed, fixed.signs, fixed.noise, fixed.value) == (True, [], None, value)


def test_a_thin_or_short_trace_says_so_and_judges_nothing(cut_short):
    thin = check_fit(as_nonmem(MODEL.names, cut_short[0], 10, every=50).encode())
    short = of_table(cut_short[0][:31], 10)
    for fit, code, setting in (
        (thin, "too_thin", "PRINT=10"),
        (short, "short_smoothing", "nbiter.saemix[2]"),
    ):
        (finding,) = fit.findings
        assert finding.code == code and setting in finding.message
        assert all(parameter.noise is None for parameter in fit.parameters)


def test_a_thin_exploration_is_left_unjudged(healthy):
    longer = np.vstack([healthy[0], np.repeat(healthy[0][-1:], 800, axis=0)])
    (finding,) = check_fit(as_nonmem(MODEL.names, longer, 300, every=50).encode()).findings
    assert finding.code == "too_thin" and finding.message.startswith("Exploration was not judged")


def test_traces_are_thinned_to_fit_one_response():
    path = np.random.default_rng(0).normal(size=(400, 500))
    fit = of_table(path, 123, [f"p{n}" for n in range(500)])
    assert len(fit.iterations) <= 201 and {1, 123, 400} <= set(fit.iterations)


@given(
    st.sampled_from([0, 1e-300, 1, 1e307]),
    st.sampled_from([1, 2, 9, 45, 150]),
    st.floats(0, 1),
    st.sampled_from([1, 7, 10**6]),
)
def test_any_numbers_and_phases_give_a_finite_result(size, rows, share, spacing):
    walk = np.random.default_rng(0).normal(size=(rows, 2)).cumsum(axis=0) / 30 * size
    path = np.column_stack([spacing * np.arange(1, rows + 1), walk])
    text = of_table(path, int(share * rows * spacing), ["iter", "omega2.a", "b"]).encode()
    assert b"nan" not in text and b"inf" not in text.replace(b"info", b"")


def test_monolixs_own_file_shows_no_sign():
    fit = check_fit(third_party("saem/monolix-CvParam.txt").read_bytes())
    assert (fit.exploration.end, fit.smoothing.end, fit.findings) == (222, 345, [])
    assert (fit.parameters[0].name, fit.parameters[0].value) == ("Cl_pop", 0.0401724)


def test_nonmems_own_file_shows_a_burn_in_that_ended_while_omegas_fell():
    fit = check_fit(third_party("saem/nonmem-saem-imp.ext").read_bytes())
    assert signs(fit) == {f"OMEGA({row},3)": ["exploration_too_short"] for row in (3, 4)}
    assert [p.name for p in fit.parameters if p.fixed] == ["SIGMA(1,1)"]
    assert (fit.exploration.start, fit.smoothing.end) == (-430, 2000)


def test_saemixs_recorded_traces_show_no_sign():
    saemix = reference_json("peers/saemix_theophylline.json")
    for case in saemix["cases"]:
        path = np.column_stack([case["trace"]["iteration"], case["trace"]["running"]])
        assert not of_table(path, case["settings"]["K1"], ["iter", *saemix["statistics"]]).findings
