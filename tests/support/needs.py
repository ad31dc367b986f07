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
    """The path of a peer's recorded output."""
    return ROOT / "tests" / "reference" / relative


def third_party(relative):
    """The path of another author's file. These are not ours to ship, so CI may skip them too."""
    folder = os.environ.get("THIRD_PARTY_FILES")
    if not folder:
        pytest.skip("needs other authors' files in $THIRD_PARTY_FILES; see tests/reference")
    return Path(folder, relative)


def reference_json(relative):
    return json.loads(reference(relative).read_text())
