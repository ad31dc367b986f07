import subprocess
import sys
from contextlib import ExitStack, contextmanager

import psycopg
import pytest

from gainkeeper.errors import RefusalError, SetupError
from gainkeeper.server.settings import read_settings
from gainkeeper.store.address import Address
from gainkeeper.store.database import Database
from gainkeeper.store.migrate import migrate
from tests.support.service import COMMAND, environment, free_port


def test_a_taken_port_is_one_plain_line(service, tmp_path):
    command = [COMMAND, "serve", "--port", str(service.port)]
    ended = subprocess.run(
        command, env=environment(data_dir=tmp_path), capture_output=True, text=True, timeout=60
    )
    assert ended.returncode == 1
    assert ended.stderr.startswith(f"error: Port {service.port} is taken.")
    assert ended.stderr.count("\n") == 1


@pytest.mark.parametrize(("name", "value"), [("WORKERS", "many"), ("DATA_DIR", "~no-such-user/a")])
def test_a_bad_setting_is_named(name, value, monkeypatch):
    monkeypatch.setenv(f"GAINKEEPER_{name}", value)
    with pytest.raises(SetupError, match=f"^GAINKEEPER_{name}: .*'{value}'"):
        read_settings()


@contextmanager
def opened(url):
    database = Database(Address.parse(url).url)
    try:
        yield database
    finally:
        database.engine.dispose()


def start_on(url):
    with opened(url) as database:
        migrate(database)


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("runs.db", "cannot be read"),
        ("postgresql://user:hidden@127.0.0.1:port/runs", "cannot be read"),
        ("postgresql://user:a@hidden@127.0.0.1/runs", "more than one @"),
        ("mysql://user:hidden@127.0.0.1/runs", "not mysql"),
        ("sqlite://", "names no file"),
        ("sqlite:///:memory:", "names no file"),
        ("sqlite:///~nobody-at-all/runs.db", "Cannot find the folder"),
        ("postgres://user:hidden@127.0.0.1:{port}/runs?sslpassword=hidden", "refused.*is running"),
        ("sqlite:///{folder}/notes.txt", "not a database"),
    ],
)
def test_an_unusable_database_is_explained_without_its_password(url, said, tmp_path):
    (tmp_path / "notes.txt").write_text("Some notes. " * 100)
    with pytest.raises(SetupError, match=said) as caught:
        start_on(url.format(port=free_port(), folder=tmp_path))
    assert "hidden" not in str(caught.value)


def test_a_newer_database_is_refused_with_the_remedy(new_database):
    with opened(new_database()) as database:
        migrate(database)
        with database.writing() as connection:
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
        with pytest.raises(SetupError, match=r"9999, from a newer Gainkeeper.*Upgrade"):
            migrate(database)


def test_another_programs_database_is_left_alone(new_database):
    with opened(new_database()) as database:
        with database.writing() as connection:
            connection.exec_driver_sql("CREATE TABLE runs (id integer)")
        with pytest.raises(SetupError, match="another program's tables"):
            migrate(database)


def test_a_database_that_cannot_hold_every_name_is_refused(postgres):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    with pytest.raises(SetupError, match="encoded in LATIN1"):
        start_on(url.rpartition("/")[0] + "/latin")


MIGRATING_ON_CUE = """
import logging, sys
from gainkeeper.store.address import Address
from gainkeeper.store.database import Database
from gainkeeper.store.migrate import migrate

logging.basicConfig(level=logging.INFO, stream=sys.stdout)
print(flush=True)
migrate(Database(Address.parse(input()).url))
"""


def test_processes_that_start_together_migrate_once(new_database):
    url, pipes = new_database(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        command = [sys.executable, "-c", MIGRATING_ON_CUE]
        processes = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(3)]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            print(url, file=process.stdin, flush=True)
        said = "".join(process.stdout.read() for process in processes)
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert said.count("Migrated the database") == 1


def test_commits_are_durable_and_floats_exact_whatever_postgresqls_defaults(postgres):
    url = postgres.new_database()
    with psycopg.connect(url) as connection:
        for setting in ("synchronous_commit = off", "extra_float_digits = 0"):
            connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {setting}")
    with opened(url) as database, database.writing() as connection:
        assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"
        assert connection.exec_driver_sql("SELECT 0.1::float8 + 0.2").scalar() == 0.1 + 0.2


def test_a_read_only_standby_is_an_outage(postgres):
    url = postgres.new_database() + "?options=-c default_transaction_read_only%3Don"
    with (
        opened(url) as database,
        pytest.raises(RefusalError) as caught,
        database.writing() as connection,
    ):
        connection.exec_driver_sql("CREATE TABLE notes (id integer)")
    assert caught.value.status == 503
