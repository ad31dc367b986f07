"""Commands for whoever runs the service. They read the same `GAINKEEPER_*` variables."""

import os
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="Beyond loopback, callers need a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
) -> None:
    """Migrate the database and start the service."""
    # Before NumPy loads. Threads would make the order of a sum depend on the process and machine.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from gainkeeper.cli.terminal import plain_failures
    from gainkeeper.server import main

    with plain_failures():
        main.serve(host, port)


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="A new file.")]) -> None:
    """Copy every run in the database to a file. The service may keep running."""
    from gainkeeper.cli.terminal import fail, plain_failures, plural
    from gainkeeper.server.settings import read_settings
    from gainkeeper.store import backups

    with plain_failures():
        source = read_settings().database()
        count, damaged = backups.back_up(source, file)
    typer.echo(f"Backed up {plural(count, 'run')} from {source} to {file}.")
    if damaged:
        fail(f"These runs are damaged in the database, and cannot be restored: {damaged}.")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A backup.")],
    run: Annotated[list[str] | None, typer.Option(help="Only this run. Repeat for more.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite runs of the same names.")
    ] = False,
) -> None:
    """Add a backup's runs to the database, SQLite or PostgreSQL. The service may keep running."""
    from gainkeeper.cli.terminal import plain_failures, plural
    from gainkeeper.server.settings import read_settings
    from gainkeeper.store import backups

    with plain_failures():
        target = read_settings().prepared_database()
        count = backups.restore(file, target, run or (), replace)
    typer.echo(f"Restored {plural(count, 'run')} from {file} to {target}.")
