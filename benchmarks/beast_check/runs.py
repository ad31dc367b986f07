"""Short runs of stock BEAST, kept in a folder so that they are made only once."""

import gzip
import io
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from gainkeeper.beast import resume
from gainkeeper.beast.analysis import analyse
from gainkeeper.beast.document import Document
from gainkeeper.beast.parser import parse_xml
from gainkeeper.beast.plates import expand
from gainkeeper.beast.selection import Selection
from gainkeeper.beast.state import read_state
from tests.support.beast import BEAST_EXAMPLES, stock_command

STEPS = 300_000


def debian_examples():
    for folder, prefix in (("", ""), ("beast2vs1", "b_")):
        for path in sorted((BEAST_EXAMPLES / folder).glob("*.xml*")):
            text = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode()
            if "chainLength" in text:
                yield prefix + path.name.partition(".")[0], text


def shortened(xml):
    xml = re.sub(r"""\s(storeEvery|preBurnin)=["'][^"']*["']""", "", xml)
    length = f'chainLength="{STEPS}" storeEvery="{STEPS // 4}"'
    return re.sub(r"""chainLength=["'][^"']*["']""", length, xml)


class Run:
    """It keeps each state file that BEAST saves, so that the last quarter can be counted alone."""

    def __init__(self, folder, xml):
        self.folder = Path(folder)
        self.xml, self.state = self.folder / "analysis.xml", self.folder / "analysis.xml.state"
        if not (self.folder / "printed.txt").exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            self.xml.write_text(shortened(xml))
            self._run()
        saved = {int(path.stem): path for path in self.folder.glob("[0-9]*.state")}
        self._earlier = saved.get(max((n for n in saved if n < 0.8 * STEPS), default=None))

    @property
    def is_complete(self):
        printed = (self.folder / "printed.txt").read_text(errors="replace")
        return self._earlier is not None and "Total calculation time" in printed

    def check(self, **files):
        return analyse(io.BytesIO(self.xml.read_bytes()), **files)

    def late_counts(self):
        """Each operator's accepted and all proposals since the last save but one."""
        before, after = self._counts(self._earlier), self._counts(self.state)
        return {key: (a - before[key][0], n - before[key][1]) for key, (a, n) in after.items()}

    def _counts(self, state):
        with self.xml.open("rb") as xml:
            selection = Selection(Document(expand(parse_xml(xml, {}))))
        entries = resume.entries_of(selection, read_state(state.read_bytes()).entries)
        return {member.key: (e.accept, e.accept + e.reject) for member, e in entries.items()}

    def _run(self):
        with (self.folder / "printing.txt").open("w") as output:
            command = [*stock_command(), "-seed", "1", "-overwrite", self.xml.name]
            beast = subprocess.Popen(command, cwd=self.folder, stdout=output, stderr=output)
            while beast.poll() is None:
                time.sleep(0.03)
                with suppress(FileNotFoundError):
                    if (text := self.state.read_text()).rstrip().endswith("-->"):
                        sample = re.search(r"sample='(\d+)'", text)[1]
                        (self.folder / f"{sample}.state").write_text(text)
        (self.folder / "printing.txt").rename(self.folder / "printed.txt")


def fold(accepted, proposals, target):
    """By how many times the odds of acceptance differ from the target's, either way."""
    odds = (accepted + 0.5) / (proposals - accepted + 0.5) / (target / (1 - target))
    return max(odds, 1 / odds)
