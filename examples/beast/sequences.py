"""Print the alignment in a gzipped, sequential NEXUS file as a file of variables for BEAST's -DF."""

import gzip
import json
import re
import sys

with gzip.open(sys.argv[1], "rt") as nexus:
    rows = re.findall(r"^(\w+)\s+([A-Z?-]{20,})\s*$", nexus.read(), re.MULTILINE)
sequences = "".join(f"<sequence taxon='{taxon}' value='{sites}'/>" for taxon, sites in rows)
print(json.dumps({"sequences": sequences}))
