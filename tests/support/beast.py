"""Real BEAST 2.7, from Debian's packages, on the anolis analysis in examples/beast."""

import json
import re
import subprocess
from pathlib import Path

from examples.beast.anolis import ALIGNMENT, analysis
from tests.support.needs import ROOT
from tests.support.service import clean_environment

EXAMPLE = ROOT / "examples" / "beast"
BEAST_EXAMPLES = ALIGNMENT.parents[1]


class Anolis:
    """The analysis in a folder of its own. Without a `url`, BEAST tunes itself."""

    def __init__(self, folder, url=None, **variables):
        self.folder, self.url = Path(folder), url
        self.folder.mkdir(parents=True, exist_ok=True)
        self.xml = self.folder / "anolis.xml"
        self.state = self.folder / "anolis.xml.state"
        text = analysis()
        self.xml.write_text(text if url else re.sub("<operatorschedule .*/>", "", text))
        self.variables = variables

    def start(self, *options, seed=1, **variables):
        given = ",".join(f"{name}={value}" for name, value in (self.variables | variables).items())
        return subprocess.Popen(
            [EXAMPLE / "run", "-D", given, "-seed", str(seed), *options, self.xml],
            cwd=self.folder,
            env=clean_environment() | {"GAINKEEPER_URL": self.url or ""},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )

    def run(self, *options, **settings):
        """What BEAST prints."""
        printed, _ = self.start(*options, **settings).communicate()
        assert "Total calculation time" in printed, printed
        return printed

    def tuning(self):
        return tuning_in(self.state.read_text())

    def logged(self, column):
        lines = (self.folder / "anolis.log").read_text().splitlines()
        header, *rows = (line.split() for line in lines if not line.startswith("#"))
        return [float(row[header.index(column)]) for row in rows]


def tuning_in(state):
    """The top-level entries of a state file, by id."""
    comment = state.partition("<!--")[2].rpartition("-->")[0]
    return {entry["id"]: entry for entry in json.loads(comment)["operators"]}
