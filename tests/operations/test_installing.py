"""The package as users get it, away from the checkout. Its dependencies are borrowed."""

import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.api import Api
from tests.support.beast import finish, read_log, start, write_anolis
from tests.support.needs import ROOT, program
from tests.support.service import Service

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "source"
    for name in ("service", "migrations", "clients"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


def wheel(source, project="."):
    subprocess.run([*PIP, "wheel", "--no-deps", project], cwd=source, check=True)
    return next(source.glob("*.whl"))


def git_url(source, project=None):
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "All", "--no-gpg-sign"]):
        subprocess.run([*git, *step], cwd=source, check=True)
    return f"git+{source.as_uri()}" + (f"#subdirectory={project}" if project else "")


@pytest.mark.parametrize("package", [wheel, git_url])
def test_once_installed_it_serves_checks_and_runs_beast(package, source, tmp_path):
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    install = ["--python", home / "bin/python", "install", "--no-deps", "--no-compile"]
    subprocess.run([*PIP, *install, package(source)], check=True)
    shutil.rmtree(source)
    borrowed = [folder for folder in sys.path if Path(folder).name.endswith("-packages")]
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text("\n".join(borrowed))

    with (
        Service(tmp_path / "data", command=[home / "bin/gainkeeper"]) as service,
        Api(service.url) as api,
    ):
        run = api.create({"operators": [{"id": "walk", "value": 1}]})
        answer = api.report(run, operators={"walk": {"proposals": 3, "accepted": 1}})
        assert answer["operators"]["walk"]["proposals"] == 3
        for page in ("/", "/docs"):
            assert api.http.get(page, follow_redirects=True).is_success

    analysis, command = write_anolis(tmp_path), home / "bin/gainkeeper"
    assert "no errors" in finish(start(tmp_path, command, "check", analysis))
    finish(start(tmp_path, command, "beast", "run", "-D", "steps=5000", analysis))
    assert len(read_log(tmp_path / "anolis.log")["likelihood"]) > 40


@pytest.mark.parametrize(
    ("package", "versions"), [(wheel, ["httpx==0.27.0", "pydantic==2.12.0"]), (git_url, [])]
)
def test_the_client_alone_is_small_and_runs_the_first_example(package, versions, source, tmp_path):
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    install = [*PIP, "--python", python := home / "bin/python", "install"]
    subprocess.run([*install, package(source, "./clients/python"), *versions], check=True)
    shutil.rmtree(source)
    assert sum(file.stat().st_size for file in home.glob("lib/**/*")) < 20e6

    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    with Service(tmp_path / "data") as service:
        script = example.replace("http://127.0.0.1:8000", service.url)
        printed = subprocess.check_output([python, "-c", script], cwd=home, text=True)
    assert 1.6 < float(printed.split()[0]) < 3.6
