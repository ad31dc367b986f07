"""Run as `python -m benchmarks.weights.agreement`: how often `operators_disagree` is right.

Real BEAST on a real alignment gets one more scaler on the population size. With two degrees of
freedom for its one number, its Hastings ratio is wrong by one power of the scale.
"""

import tempfile
from pathlib import Path

from benchmarks.tables import heading, row
from benchmarks.weights import analyses
from tests.support.beast import gainkeeper_beast
from tests.support.service import Service

SEEDS, STEPS = range(1, 21), 1_200_000
SCALER = """<operator id="added" spec="ScaleOperator" parameter="@popSize" scaleAll="true"
    degreesOfFreedom="{}" weight="1"/></run>"""


def findings(folder, url, degrees):
    analyses.write("testExponentialGrowth", folder, STEPS)
    file = folder / "analysis.xml"
    file.write_text(file.read_text().replace("</run>", SCALER.format(degrees)))
    for seed in SEEDS:
        printed = gainkeeper_beast(folder, "run", "-overwrite", "-seed", seed, file, url=url)
        yield [line for line in printed.splitlines() if "operators_disagree" in line]


if __name__ == "__main__":
    heading(f"Of {len(SEEDS)} seeds", "Hastings ratio", "With the finding", "Naming the scaler")
    with tempfile.TemporaryDirectory() as name, Service(Path(name, "service")) as service:
        for label, degrees in (("wrong", 2), ("right", 1)):
            runs = list(findings(Path(name), service.url, degrees))
            row(label, sum(map(bool, runs)), sum("'added'" in "".join(lines) for lines in runs))
