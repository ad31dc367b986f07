"""Record this release's stored format: `python -m tests.stored.make`.

Run it once for each new migration or snapshot format. Never record an old one again.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from math import cos, sin
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.api import Api
from tests.support.service import Service

RUN = "/v1/runs/stored é"
POWER = {"kind": "power", "exponent": 0.7, "offset": 2}
GAINS = {
    "power": POWER | {"scale": 2, "cap": 0.8},
    "constant": {"kind": "constant", "value": 0.1},
    "logarithmic": {"kind": "logarithmic"},
    "values": {"kind": "values", "values": [1 / k for k in range(1, 61)]},
    "piecewise": {
        "kind": "piecewise",
        "phases": [{"steps": 5, "gain": {"kind": "constant", "value": 1}}, {"gain": POWER}],
    },
    "dual_averaging": {"kind": "dual_averaging"},
    "auto": {"kind": "auto"},
}
CONFIG = {
    "schedule": {"auto_optimize_delay": 10, "tune_weights": True},
    "quantities": [{"id": "x"}, {"id": "y", "guard": True}],
    "planned_steps": 1_000_000,
    "operators": [
        *({"id": kind, "value": 1, "gain": gain} for kind, gain in GAINS.items()),
        {"id": "slide", "type": "BactrianSubtreeSlide", "value": 1, "weight": 15},
        {"id": "kappa.s:gene 1", "value": 0.75, "scale": "logit"},
        {"id": "frozen", "value": 2, "scale": "identity", "lower": 0, "upper": 9},
        {"id": "counted"},
        {"id": "shaped", "type": "random_walk", "dimension": 2, "covariance": "dense"},
        {"id": "nuts", "type": "nuts", "dimension": 2, "covariance": "diagonal"},
        {"id": "array", "type": "random_walk", "size": 2},
    ],
    "statistics": [
        {
            "id": "s",
            "gain": GAINS["piecewise"],
            "average_from": 4,
            "names": list("abcd"),
            "planned_iterations": 200,
        }
    ],
    "regressions": [
        {"id": method, "method": method, "dimension": 2}
        for method in ("sign_balance", "stochastic_gradient", "rls")
    ],
    "covariances": [{"id": form, "form": form, "dimension": 2} for form in ("dense", "diagonal")],
}


def report(writer, sequence):
    x, y = sin(sequence), cos(3 * sequence)
    batch = {"proposals": 2, "accepted": sequence % 2, "mean_acceptance": x * x}
    parts = {
        "operators": batch,
        "statistics": {"iteration": sequence, "observations": [[[x, y], [x * y, 1]]]},
        "regressions": {"x": [[1, x]], "y": [2 * x + y]},
        "covariances": {"draws": [[x, x + y]]},
    }
    sections = {name: {part["id"]: parts[name] for part in CONFIG[name]} for name in parts}
    draws = {"draws": [[x, x + y], [y, x * y]]}
    evaluated = {"proposed": draws["draws"], "log_densities": [-x * x - y * y, -abs(y)]}
    sections["operators"] |= {
        "shaped": batch | {"covariance": draws | evaluated},
        "nuts": batch | {"covariance": draws | {"gradients": [[-x, -y], [-y, x]]}},
        "array": {"proposals": 2, "array": {"mean_acceptances": [x * x, y * y]}},
    }
    if sequence in (1, 2, 3):  # Not later: another processor's solver may stop elsewhere.
        jumps = {"proposals": 3000, "seconds": 1, "watched": 50, "moved": [0, 1], "products": [x]}
        moved = {"sums": [x, y], "squares": [2, 3]}
        sections["watch"] = {
            "round": sequence - 1,
            "operators": {"slide": jumps | moved, "counted": jumps | moved},
            "trace": [[sin(row / 9), cos(row * row)] for row in range(300)],
        }
    return {"writer": writer, "sequence": sequence, **sections}


def record(api, database, copy):
    """Gives the snapshot, and what the unbroken run went on to."""
    api.ok("PUT", RUN, CONFIG)
    imported = api.ok("GET", f"{RUN}/snapshot")
    imported["operators"]["counted"] |= {"proposals": 4, "failed": 2}
    api.ok("PUT", f"{RUN}/snapshot", imported, expected_revision=1)
    writer = api.ok("PUT", f"{RUN}/chains/0")["writer"]
    for sequence in range(1, 13):
        last = report(writer, sequence)
        if sequence == 6:
            api.ok("POST", f"{RUN}/freeze", {"operators": ["frozen"]})
        answer = api.report(RUN, **last)
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("VACUUM INTO ?", [str(copy)])
        (revision,) = connection.execute("SELECT version_num FROM alembic_version").fetchone()
    snapshot, history = api.snapshot(RUN), api.ok("GET", f"{RUN}/history")
    later = [report(writer, sequence) for sequence in range(13, 16)]
    for body in later:
        api.report(RUN, **body)
    sequel = {
        "run": RUN,
        "config": CONFIG,
        "slide_history": history["operators"]["slide"]["value"],
        "last_report": last,
        "last_answer": answer,
        "later_reports": later,
        "final_snapshot": api.snapshot(RUN),
    }
    return f"schema-{revision}-format-{snapshot['format']}", snapshot, sequel


def main():
    with TemporaryDirectory() as data, Service(data) as service, Api(service.url) as api:
        copy = Path(data, "copy.db")
        name, snapshot, sequel = record(api, Path(data, "gainkeeper.db"), copy)
        folder = Path(__file__).with_name(name)
        folder.mkdir()
        shutil.copy(copy, folder / "gainkeeper.db")
    (folder / "snapshot.json").write_text(json.dumps(snapshot) + "\n")
    (folder / "sequel.json").write_text(json.dumps(sequel) + "\n")


if __name__ == "__main__":
    main()
