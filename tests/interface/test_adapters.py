"""The adapters, on the real libraries."""

import subprocess
import sys

import numpy as np
import pytest

from tests.support.api import new_name
from tests.support.walks import axis_ratio, ridge

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")

# In a process of its own: PyMC forks, which is not safe after JAX has started its threads.
PYMC = """
import sys
import numpy as np, pymc as pm
from gainkeeper import Client
from gainkeeper.client.pymc import NUTS

url, name, output = sys.argv[1:]
year, temperature = np.load(output)
with pm.Model():
    pm.Normal("y", pm.Flat("intercept") + pm.Flat("slope") * year, 1, observed=temperature)
    ends = []
    for cores, form in ((2, None), (1, "diagonal")):
        step = NUTS(client=Client(url), run=f"{name}-{cores}", covariance=form)
        ends.append(pm.sample(
            *((500,) if cores == 2 else (5,)), step=step, tune=250 if cores == 2 else 20, chains=4,
            cores=cores, random_seed=1, progressbar=False, compute_convergence_checks=False,
        ))
with pm.Model():
    x = pm.Flat("x")
    pm.Potential("parts", pm.math.logaddexp(-x**2 / 2, -100 - (x - 30) ** 2 * 1e6))
    apart = pm.sample(
        20, step=NUTS(client=Client(url), run=name[::-1]), tune=200, chains=2, cores=1,
        initvals=[{"x": 0}, {"x": 30}], random_seed=1, progressbar=False,
        compute_convergence_checks=False,
    )
assert apart.sample_stats["acceptance_rate"][1].mean() > 0.5, "The pool's kernel holds a chain"
draws, stats = ends[0].posterior, ends[0].sample_stats
np.save(output, [draws["intercept"], draws["slope"], stats["step_size"], stats["n_steps"]])
"""


def test_pymc_pools_its_chains_on_several_cores(client, service, tmp_path):
    year = np.arange(1960.0, 2020)
    temperature = 0.02 * (year - 1960) + np.random.default_rng(0).normal(size=60)
    np.save(file := tmp_path / "numbers.npy", [year, temperature])
    name = new_name()
    subprocess.run([sys.executable, "-c", PYMC, service.url, name, file], check=True, timeout=600)

    *coefficients, step_sizes, leapfrogs = np.load(file).reshape(4, -1)
    x = np.column_stack([np.ones(60), year])
    exact, covariance = np.linalg.lstsq(x, temperature)[0], np.linalg.inv(x.T @ x)
    assert (
        np.abs((np.mean(coefficients, axis=1) - exact) / np.sqrt(np.diag(covariance))).max() < 0.15
    )
    assert axis_ratio(np.linalg.cholesky(np.cov(coefficients)), covariance) < 1.2
    assert set(step_sizes) == {client.get_run(f"{name}-2").operators["step"].value}
    assert leapfrogs.mean() < 5
    assert client.get_run(f"{name}-2").operators["step"].tuning_proposals >= 250
    assert [run.name for run in client.list_runs(name)] == [f"{name}-2"]


@pytest.mark.parametrize("chains", [None, 4])
def test_blackjax_gets_the_parameters_of_its_kernel(client, chains):
    import blackjax
    import jax

    from gainkeeper.client.blackjax import Warmup

    target = ridge(3, narrowest=0.01)

    def log_density(position):
        return target.log_density(jax.numpy.append(position["a"], position["b"]))

    shape = (chains,) if chains else ()
    start = {"a": np.ones((*shape, 2), np.float32), "b": np.ones(shape, np.float32)}
    algorithm, fixed = (
        (blackjax.hmc, {"num_integration_steps": 3}) if chains else (blackjax.nuts, {})
    )
    warmup = Warmup(algorithm, log_density, client=client, **fixed)
    (state, parameters), trace = warmup.run(jax.random.key(0), start, 150, chains=chains)

    inverse_mass = np.array(parameters["inverse_mass_matrix"], float)
    assert axis_ratio(np.linalg.cholesky(inverse_mass), target.covariance) < 1.05
    assert state.position["a"].shape == (*shape, 2)
    assert trace.acceptance_rate.shape == (150, *shape)
    assert trace.acceptance_rate[75:].mean() == pytest.approx(0.8, abs=0.1)
    algorithm(log_density, **parameters)


def test_blackjax_restarts_a_chain_that_the_pool_leaves_behind(client):
    import blackjax
    import jax

    from gainkeeper.client.blackjax import Warmup

    def log_density(x):
        """The second part is narrow, and has next to no mass."""
        return jax.numpy.logaddexp(-x @ x / 2, -100 - (x - 30) @ (x - 30) * 1e6)

    start = np.array([[0.5]] * 7 + [[30]], np.float32)
    with pytest.warns(RuntimeWarning, match=r"chains \[7\] were stuck"):
        (state, _), _ = Warmup(blackjax.nuts, log_density, client=client).run(
            jax.random.key(0), start, 40, chains=8
        )
    assert np.abs(state.position).max() < 5
