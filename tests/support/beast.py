"""Real BEAST 2.7 from Debian's packages: stock, or through `gainkeeper beast`."""

import atexit
import json
import shutil
import subprocess
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from examples.beast.anolis import ALIGNMENT, analysis
from gainkeeper.beast.installation import DEBIAN
from tests.support.needs import need, program
from tests.support.service import COMMAND, environment

BEAST_EXAMPLES = ALIGNMENT.parents[1]


def need_beast():
    need(BEAST_EXAMPLES.exists(), "Debian's beast2-mcmc and beast2-mcmc-examples")


@cache
def java_with(*classes):
    """The start of a command that runs one of the Java files in this folder, with BEAST's jars."""
    need_beast()
    atexit.register(shutil.rmtree, folder := mkdtemp())
    sources = [Path(__file__).with_name(f"{name}.java") for name in classes]
    subprocess.run([program("javac"), "-cp", f"{DEBIAN}/*", "-d", folder, *sources], check=True)
    return "java", "-cp", f"{folder}:{DEBIAN}/*", classes[0]


def stock_command():
    return [*java_with("Stock"), "-version_file", str(DEBIAN / "version.xml")]


def start(folder, *command, url=None, **variables):
    """`variables` are for the environment."""
    need_beast()
    return subprocess.Popen(
        list(map(str, command)),
        cwd=folder,
        env=environment(url=url) | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )


def finish(process, exit_code=0):
    """What it prints."""
    printed, _ = process.communicate(timeout=600)
    assert process.returncode == exit_code, printed[-4000:]
    return printed


def stock(folder, *arguments):
    printed = finish(start(folder, *stock_command(), *arguments))
    assert "Total calculation time" in printed, printed[-4000:]
    return printed


def gainkeeper_beast(folder, *arguments, exit_code=0, **settings):
    return finish(start(folder, COMMAND, "beast", *arguments, **settings), exit_code)


def write_anolis(folder):
    need_beast()
    (file := folder / "anolis.xml").write_text(analysis())
    return file


def read_log(path):
    """Its columns by name, without the first tenth."""
    lines = (line for line in path.read_text().splitlines() if not line.startswith("#"))
    header, *rows = (line.rstrip().split("\t") for line in lines)
    return dict(zip(header, np.array(rows[len(rows) // 10 :], float).T, strict=True))


def tuning_in(state):
    """The top-level entries of a state file, by id."""
    comment = state.partition("<!--")[2].rpartition("-->")[0]
    return {entry["id"]: entry for entry in json.loads(comment)["operators"]}
