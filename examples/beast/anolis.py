"""Print the example analysis, with the anolis alignment from BEAST's own examples filled in."""

import gzip
import re
from pathlib import Path

ALIGNMENT = Path("/usr/share/doc/beast2-mcmc/examples/nexus/anolis.nex.gz")


def analysis():
    nexus = gzip.decompress(ALIGNMENT.read_bytes()).decode()
    rows = re.findall(r"^(\w+)\s+([A-Z?-]{20,})\s*$", nexus, re.MULTILINE)
    sequences = "".join(f'\n        <sequence taxon="{t}" value="{sites}"/>' for t, sites in rows)
    template = Path(__file__).with_name("anolis.template.xml").read_text()
    return template.replace("$(sequences)", sequences)


if __name__ == "__main__":
    print(analysis())
