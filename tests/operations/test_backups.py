import random
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest
from sqlalchemy import create_engine
from typer.testing import CliRunner

from gainkeeper import Client
from gainkeeper.cli import app
from gainkeeper.errors import SetupError
from gainkeeper.store import backups, checksums
from gainkeeper.store.address import Address
from tests.support import trials
from tests.support.api import Api, codes
from tests.support.crowd import Crowd
from tests.support.needs import ROOT

RELEASED = ROOT / "tests/stored/schema-0001-format-1/gainkeeper.db"
REPORT = {"operators": {"walk": {"proposals": 30, "accepted": 7}}}


def gainkeeper(database_url, *arguments):
    environment = {"GAINKEEPER_DATABASE_URL": database_url}
    return CliRunner().invoke(
        app, list(map(str, arguments)), env=environment, catch_exceptions=False
    )


def succeeds(*arguments):
    result = gainkeeper(*arguments)
    assert result.exit_code == 0, result.output
    return result.output


def fails(*arguments):
    result = gainkeeper(*arguments)
    assert result.exit_code == 1, result.output
    return result.stderr


def name_of(run):
    return run.rpartition("/")[2]


@pytest.fixture
def sqlite_url(service):
    return f"sqlite:///{service.folder}/gainkeeper.db"


def test_a_run_moves_to_another_database_and_back_with_its_chains_and_history(
    api, sqlite_url, restartable, tmp_path
):
    other_url = restartable.settings["database_url"]
    run = api.create(trials.MIXED_RUN)
    report = REPORT | {"writer": api.ok("PUT", f"{run}/chains/é")["writer"]}
    first = api.report(run, **report, sequence=1)

    succeeds(sqlite_url, "backup", tmp_path / "out.db")
    said = succeeds(other_url, "restore", tmp_path / "out.db", "--run", name_of(run))
    assert said.startswith("Restored 1 run from")
    with Api(restartable.url) as other:
        for page in ("", "/snapshot", "/history"):
            assert other.ok("GET", run + page) == api.ok("GET", run + page)
        assert other.report(run, **report, sequence=1) == first
        assert other.report(run, **report, sequence=2) == api.report(run, **report, sequence=2)
        other.report(run, **report, sequence=3)

        succeeds(other_url, "backup", tmp_path / "back.db")
        succeeds(sqlite_url, "restore", tmp_path / "back.db", "--run", name_of(run), "--replace")
        assert api.report(run, **report, sequence=4) == other.report(run, **report, sequence=4)


def test_a_backup_under_load_is_one_moment_in_one_private_file(restartable, tmp_path):
    url, file = restartable.settings["database_url"], tmp_path / "backup.db"
    with Crowd(restartable.url, size=8) as crowd:
        acknowledged = sum(crowd.acknowledged)
        succeeds(url, "backup", file)
    assert list(tmp_path.iterdir()) == [file] and stat.S_IMODE(file.stat().st_mode) == 0o600

    succeeds(url, "restore", file, "--run", crowd.name, "--replace")
    with Client(restartable.url) as client:
        run = client.get_run(crowd.name)
    reports = sum(chain.sequence for chain in run.chains.values())
    assert acknowledged <= reports < sum(crowd.acknowledged)
    assert run.steps == 2 * run.operators["shared"].proposals == 8 * reports


def test_nothing_is_overwritten_unasked(api, sqlite_url, tmp_path):
    kept, deleted, file = api.create(trials.MIXED_RUN), api.create({}), tmp_path / "backup.db"
    succeeds(sqlite_url, "backup", file)
    saved = file.read_bytes()
    api.report(kept, **REPORT)
    api.ok("DELETE", deleted)

    assert "never overwrites" in fails(sqlite_url, "backup", file)
    assert "--replace" in fails(sqlite_url, "restore", file)
    assert "Did you mean" in fails(sqlite_url, "restore", file, "--run", name_of(deleted)[1:])
    api.refused(404, "GET", deleted)
    assert api.ok("GET", kept)["steps"] == 30
    assert file.read_bytes() == saved


def test_a_live_database_restores_with_its_latest_reports(api, service, tmp_path):
    run = api.create(trials.MIXED_RUN)
    api.report(run, **REPORT)
    live, copy = service.folder / "gainkeeper.db", tmp_path / "copy.db"
    succeeds(f"sqlite:///{copy}", "restore", live, "--run", name_of(run))
    with closing(sqlite3.connect(copy)) as connection:
        assert connection.execute("SELECT steps FROM runs").fetchall() == [(30,)]


def test_a_mistyped_source_gives_no_empty_backup(new_database, tmp_path):
    assert "no Gainkeeper database" in fails(new_database(), "backup", tmp_path / "backup.db")
    assert not list(tmp_path.iterdir())


def test_a_file_that_is_no_whole_backup_is_refused(sqlite_url, tmp_path):
    whole, spoilt = tmp_path / "whole.db", tmp_path / "spoilt.db"
    succeeds(sqlite_url, "backup", whole)
    for content in (b"", b'{"format": 1}', whole.read_bytes()[:-5000]):
        spoilt.write_bytes(content)
        assert "Name a whole file" in fails(sqlite_url, "restore", spoilt)
    with closing(sqlite3.connect(whole)) as newer, newer:
        newer.execute("UPDATE alembic_version SET version_num = '9999'")
    checksums.seal(whole)
    assert "Upgrade Gainkeeper" in fails(sqlite_url, "restore", whole)


def test_a_backup_with_any_byte_changed_is_refused_before_anything_is_written(tmp_path):
    shutil.copy(RELEASED, tmp_path / "source.db")
    whole, spoilt, target = (tmp_path / f"{name}.db" for name in ("whole", "spoilt", "target"))
    succeeds(f"sqlite:///{tmp_path}/source.db", "backup", whole)
    content = whole.read_bytes()
    for place in [*range(100), *random.Random(0).sample(range(len(content)), 30)]:
        spoilt.write_bytes(content[:place] + bytes([content[place] ^ 3]) + content[place + 1 :])
        with pytest.raises(SetupError, match="checksum"):
            backups.restore(spoilt, Address.of_file(target))
    assert not target.exists()


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE operators SET gain = '{' WHERE id = 'slide'",
        "UPDATE operators SET value = -value WHERE id = 'slide'",
        "UPDATE estimates SET state = replace(state, 'count', 'cound')",
        "UPDATE points SET value = '[1,' WHERE id = 'slide' AND slot = 0",
        "UPDATE chains SET handed = '{'",
    ],
)
def test_a_backup_without_a_checksum_is_checked_by_loading_its_runs(damage, tmp_path):
    shutil.copy(RELEASED, file := tmp_path / "backup.db")
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute(damage)
    assert "damaged: ['stored é']" in fails(f"sqlite:///{tmp_path}/target.db", "restore", file)
    assert not (tmp_path / "target.db").exists()
    assert "damaged" in fails(f"sqlite:///{file}", "backup", tmp_path / "again.db")


def test_a_damaged_run_says_so_and_can_be_deleted(restartable):
    url = restartable.settings["database_url"]
    with Api(restartable.url) as api:
        run = api.create(trials.MIXED_RUN)
        engine = create_engine(Address.parse(url).url)
        with engine.begin() as connection:
            connection.exec_driver_sql(
                f"UPDATE operators SET gain = '' WHERE run = '{name_of(run)}'"
            )
            connection.exec_driver_sql(f"UPDATE runs SET stamp = 0 WHERE name = '{name_of(run)}'")
        engine.dispose()
        for request in (("GET", run), ("POST", f"{run}/reports", REPORT), ("PUT", run, {})):
            assert codes(api.refused(409, *request)) == ["run_damaged"]
        delete = "delete", name_of(run), "--url", restartable.url
        assert "cannot be undone" in gainkeeper(url, *delete).output
        assert "no run named" in fails(url, *delete, "--yes", "misspelt")
        assert succeeds(url, *delete, "--yes").startswith("Deleted")
        api.ok("PUT", run, {})
