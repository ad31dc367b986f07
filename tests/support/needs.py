"""What some tests need beyond Python. Where it is absent they skip, except in CI."""

import json
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


def program(name):
    return need(shutil.which(name), f"{name} on the PATH")


def reference(relative):
    """The path of recorded output from a peer."""
    path = ROOT.parent / "shared" / "reference" / relative
    need(path.exists(), f"the reference data ../shared/reference/{relative}")
    return path


def reference_json(relative):
    return json.loads(reference(relative).read_text())
