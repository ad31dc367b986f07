import pytest
from hypothesis import settings

from gainkeeper import Client
from tests.support.api import Api
from tests.support.needs import need
from tests.support.postgres import Postgres, find_programs
from tests.support.service import Service

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One service on SQLite, shared by all tests that do not stop it."""
    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture(scope="session")
def api(service):
    with Api(service.url) as caller:
        yield caller


@pytest.fixture(scope="session")
def client(service):
    with Client(service.url, retry_for=0) as connected:
        yield connected


@pytest.fixture(scope="session")
def postgres():
    need(find_programs(), "PostgreSQL's server programs")
    with Postgres() as cluster:
        yield cluster


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_database(request, tmp_path_factory):
    """Makes the URL of an empty database, of each kind in turn."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('database')}/gainkeeper.db"


@pytest.fixture(scope="session")
def restartable(new_database, tmp_path_factory):
    """A service on each database in turn. A test may restart it, and must leave it running."""
    with Service(tmp_path_factory.mktemp("restartable"), database_url=new_database()) as running:
        yield running
