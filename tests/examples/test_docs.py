"""The manual's `python` and `sh` blocks run, in order, against a fresh service per page."""

import re
import subprocess
import sys

import pytest

from tests.support.needs import ROOT, program
from tests.support.service import COMMAND, Service, clean_environment

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")

# Python blocks share a namespace. Shell blocks run from it, to keep the page's order.
RUN_SHELL = "__import__('subprocess').run(['bash', '-euo', 'pipefail', '-c', {!r}], check=True)"


def page_name(page):
    return page.name


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=page_name)
def test_the_examples_run(page, tmp_path):
    blocks = BLOCK.findall(page.read_text())
    for name in ("curl", "jq"):
        if any(f"{name} " in code for _, code in blocks):
            program(name)
    script = "\n".join(
        code if kind == "python" else RUN_SHELL.format(code) for kind, code in blocks
    )
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    with Service(tmp_path / "service") as service:
        environment = clean_environment() | {"GAINKEEPER_URL": service.url}
        environment["PATH"] = f"{COMMAND.parent}:{environment['PATH']}"
        (tmp_path / "page.py").write_text(script.replace("http://127.0.0.1:8000", service.url))
        result = subprocess.run(
            [sys.executable, "page.py"],
            cwd=tmp_path,
            env=environment,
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
