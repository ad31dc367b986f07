"""Stand-ins for the files that the manual's reader brings, by the names that its examples use."""

import re

import numpy as np

from examples.beast.anolis import analysis
from tests.support.analyses import entry, state_file
from tests.support.beast import need_beast
from tests.support.needs import ROOT
from tests.support.saem_fits import MODELS, as_monolix, as_nonmem, as_table, simulate

EXPLORATION = 300


def _analysis():
    need_beast()
    return analysis().replace("$(steps=1000000)", "20000")


def _state():
    return state_file(*(entry(id, 0.1) for id in re.findall(r'operator id="(\w+)"', _analysis())))


def _fit(write, *phases):
    model = MODELS["oral dose"]
    return write(model.names, simulate(model, [EXPLORATION], 100, seed=1)[0], *phases)


def _theophylline():
    """Twelve subjects with about the real study's parameters."""
    rng, times = np.random.default_rng(1), np.array([0.25, 0.5, 1, 2, 4, 7, 12, 24])
    rows = ["Id,Dose,Time,Concentration"]
    for subject in range(12):
        ka, volume, clearance = [1.6, 32, 2.7] * np.exp(rng.normal(0, [0.6, 0.15, 0.25]))
        k = clearance / volume
        curve = 320 * ka / (volume * (ka - k)) * (np.exp(-k * times) - np.exp(-ka * times))
        noisy = np.abs(rng.normal(curve, 0.7))
        rows += (f"{subject},320,{t},{c:.2f}" for t, c in zip(times, noisy, strict=True))
    return "\n".join([*rows, ""])


CONTENTS = {
    "analysis.xml": _analysis,
    "analysis.xml.state": _state,
    "ChartsData/Saem/CvParam.txt": lambda: _fit(as_monolix, EXPLORATION),
    "run1.ext": lambda: _fit(as_nonmem, EXPLORATION, 1),
    "allpar.csv": lambda: _fit(as_table),
    "theophylline.csv": _theophylline,
    "sampler.py": lambda: (ROOT / "examples/metropolis.py").read_text(),
}


def provide(code, folder):
    for name, content in CONTENTS.items():
        if name in code.replace("'", " ").replace('"', " ").split():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content())
