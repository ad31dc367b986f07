"""The manual's `python`, `sh` and `r` blocks run, in order, against a fresh service per page.

A `shell` block needs Docker, root or another machine, never ends, or installs, tests or benchmarks.
"""

import re
import subprocess
import sys

import pytest

from tests.support import users_files
from tests.support.needs import ROOT, program
from tests.support.service import COMMAND, Service, environment

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|r)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")
INTERPRETERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "r": ["Rscript", "-e"]}


def page_name(page):
    return page.name


def as_python(kind, code):
    """Python blocks share a namespace. The others run from it, to keep the page's order."""
    if kind == "python":
        return code
    return f"__import__('subprocess').run({[*INTERPRETERS[kind], code]!r}, check=True)"


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=page_name)
def test_the_examples_run(page, tmp_path):
    blocks = BLOCK.findall(page.read_text())
    code = "\n".join(code for _, code in blocks)
    for name in {"curl", "jq", "openssl", "R"}.intersection(code.split()):
        program(name)
    users_files.provide(code, tmp_path)
    for name in ("examples", "clients"):
        (tmp_path / name).symlink_to(ROOT / name)
    (library := tmp_path / "library").mkdir()
    script = "\n".join(as_python(*block) for block in blocks)
    with Service(tmp_path / "service") as service:
        variables = environment(url=service.url, data_dir=service.folder)
        variables |= {"PATH": f"{COMMAND.parent}:{variables['PATH']}", "R_LIBS": str(library)}
        variables["SLURM_JOB_ID"] = str(service.port)
        (tmp_path / "page.py").write_text(script.replace("http://127.0.0.1:8000", service.url))
        result = subprocess.run(
            [sys.executable, "page.py"],
            cwd=tmp_path,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]
    assert '"type":"about:blank"' not in result.stdout or "Unprocessable" in page.read_text()


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_the_links_lead_somewhere(page):
    for file, anchor in LINK.findall(page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
