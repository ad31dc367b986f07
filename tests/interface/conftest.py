import pytest
from typer.testing import CliRunner

from gainkeeper.cli import app
from tests.support.browser import chromium, watched_page
from tests.support.service import Service


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, service):
    with watched_page(browser, service.url) as opened:
        yield opened


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """A service that needs a token, and that no test leaves a run on."""
    with Service(tmp_path_factory.mktemp("guarded"), tokens="write", read_tokens="read") as running:
        yield running


@pytest.fixture
def gainkeeper(service, tmp_path, monkeypatch):
    """Runs a command in a scratch folder, and asserts its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0, stdin=None, **variables):
        environment = {"GAINKEEPER_URL": service.url, "GAINKEEPER_TOKEN": None} | variables
        result = CliRunner().invoke(
            app, list(map(str, arguments)), input=stdin, env=environment, catch_exceptions=False
        )
        assert result.exit_code == code, result.output
        return result

    return run
