"""What the benchmarks send."""

import itertools

import numpy as np

_REPORT = (
    b'{"writer": "%s", "sequence": %d, "operators": '
    b'{"op0": {"proposals": 50, "accepted": 12, "mean_acceptance": 0.23%d}}}'
)


def config(operators=1, **settings):
    shared = {"value": 1, "gain_exponent": 0.6} | settings
    return {"operators": [{"id": f"op{index}"} | shared for index in range(operators)]}


def report_bodies(writer):
    return (_REPORT % (writer.encode(), n, n % 10) for n in itertools.count(1))


def log_alphas(count):
    """With a mean acceptance of 0.234, so that a value stays clear of its bounds."""
    return -np.random.default_rng(count).exponential(1 / 0.234 - 1, count)


def record(rows, operators):
    rng, log_alpha = np.random.default_rng(rows), log_alphas(rows)
    return {
        "operator": [f"op{index}" for index in rng.integers(operators, size=rows)],
        "accepted": (np.log(rng.random(rows)) < log_alpha).tolist(),
        "log_alpha": log_alpha.tolist(),
    }


def regression_rows(rows, dimension):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, dimension))
    return x, x @ rng.normal(size=dimension) + rng.normal(size=rows)


def beast_xml(operators, sites):
    sequences = "".join(
        f'<sequence taxon="t{i}" value="{"ACGT" * (sites // 4)}"/>' for i in range(100)
    )
    slides = "".join(
        f'<operator id="op{i}" spec="SubtreeSlide" weight="1"/>' for i in range(operators)
    )
    return (
        '<beast version="2.7" namespace="beast.base.inference:beast.base.evolution.operator">'
        f'<data id="alignment">{sequences}</data>'
        f'<run spec="MCMC" chainLength="1000000">{slides}</run></beast>'
    ).encode()


def trace_log(rows, columns):
    walks = np.random.default_rng(rows).normal(size=(rows, columns)).cumsum(axis=0)
    lines = ["\t".join(["Sample", *(f"column{index}" for index in range(columns))])]
    lines += ("\t".join(map(str, [1000 * step, *row])) for step, row in enumerate(walks.tolist()))
    return "\n".join([*lines, ""]).encode()


def saem_trace(exploration, smoothing, parameters):
    noisy = np.random.default_rng(parameters).normal(
        5, 1, (exploration + smoothing + 1, parameters)
    )
    late = noisy[exploration + 1 :]
    late[:] = late.cumsum(axis=0) / np.arange(1, smoothing + 1)[:, None]
    return noisy
