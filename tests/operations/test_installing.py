"""The package as users get it, away from the checkout. Its dependencies are borrowed."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.api import Api
from tests.support.needs import ROOT, program
from tests.support.service import Service

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "source"
    for name in ("service", "migrations"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


def wheel(source):
    subprocess.run([*PIP, "wheel", "--no-deps", "."], cwd=source, check=True)
    return next(source.glob("*.whl"))


def git_url(source):
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "All", "--no-gpg-sign"]):
        subprocess.run([*git, *step], cwd=source, check=True)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_once_installed_it_migrates_an_empty_database_and_serves(package, source, tmp_path):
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
