"""The ten analyses, with one chain length and the same logs."""

import gzip
import os
from pathlib import Path

from lxml import etree

from tests.support.beast import BEAST_EXAMPLES

STEPS = 3_000_000
_SIX_TAXA = ("testExponentialGrowth", "testRelaxedClock")
"""These mix so fast that sparser logs would cap their ESS."""

# The tuner was developed without the last two.
ANALYSES = {
    "testExponentialGrowth": "testExponentialGrowth",
    "testTVM": "testTVM",
    "testGTR": "testGTR",
    "testSRD06": "testSRD06",
    "testStrictClockTipTime": "beast2vs1/testStrictClockTipTime",
    "testBSP1": "beast2vs1/testBSP1",
    "primate-mtDNA": None,  # "Introduction to BEAST2", from Taming the BEAST.
    "RSV2": "parameterised/RSV2",
    "testRelaxedClock": "testRelaxedClock",
    "testTipDates2": "testTipDates2",
}


def source(name):
    if ANALYSES[name] is None:
        return Path(os.environ["THIRD_PARTY_FILES"], f"beast/files/beast27/{name}.xml").read_bytes()
    return gzip.decompress((BEAST_EXAMPLES / f"{ANALYSES[name]}.xml.gz").read_bytes())


def write(name, folder, steps=STEPS):
    """Writes analysis.xml, and returns the options that BEAST needs for it."""
    root = etree.fromstring(source(name))
    run = root.find("run")
    run.set("chainLength", str(steps))
    trace_every, tree_every = (50, 200) if name in _SIX_TAXA else (200, 1000)
    loggers = run.findall("logger")
    trace = next(logger for logger in loggers if logger.get("fileName", "").endswith(".log"))
    trace.attrib.update({"fileName": "trace.log", "logEvery": str(trace_every)})
    for logger in loggers:
        if logger.get("fileName") is None:
            logger.set("logEvery", "100000")
        elif logger is not trace:
            run.remove(logger)
    exchange = next(each for each in run.iter("operator") if each.get("spec") == "Exchange")
    tree = exchange.get("tree", "").lstrip("@") or exchange.find("tree").get("idref")
    trees = etree.SubElement(
        run, "logger", fileName="trees.log", logEvery=str(tree_every), mode="tree"
    )
    etree.SubElement(trees, "log", idref=tree)
    (folder / "analysis.xml").write_bytes(etree.tostring(root))
    if name != "RSV2":
        return []
    variables = gzip.decompress((BEAST_EXAMPLES / "parameterised/RSV2.json.gz").read_bytes())
    (folder / "variables.json").write_bytes(variables)
    return ["-DF", str(folder / "variables.json")]
