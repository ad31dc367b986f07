"""A useless cache of compiled loops only costs time."""

import subprocess
import sys

import pytest

SCRIPT = """
from gainkeeper.numerics.jit import compiled

@compiled()
def double(number):
    return 2 * number

print(double(21))
"""


@pytest.fixture
def printed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (script := tmp_path / "loop.py").write_text(SCRIPT)
    return lambda: subprocess.check_output([sys.executable, script], text=True).strip()


def test_a_loop_runs_where_no_cache_can_be_written(printed, tmp_path):
    for blocked in ("cache", "__pycache__"):
        (tmp_path / blocked).touch()
    assert printed() == "42"


def test_a_loop_runs_after_its_cache_was_cut_short(printed, tmp_path):
    printed()
    (index,) = tmp_path.glob("cache/**/*.nbi")
    index.write_bytes(b"")
    assert printed() == "42"
