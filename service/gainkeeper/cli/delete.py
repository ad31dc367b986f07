"""Deleting runs."""

import typer

from gainkeeper.cli.terminal import plural, say
from gainkeeper.client import Client
from gainkeeper.errors import missing_run, quote


def delete_runs(client: Client, names: list[str], *, ask: bool) -> None:
    """All names are looked up first, in the list of runs, which also shows a damaged one."""
    runs = []
    for name in dict.fromkeys(names):
        run = next((run for run in client.list_runs(name) if run.name == name), None)
        if run is None:
            raise missing_run(name)
        runs.append(run)
    if ask:
        listed = ", ".join(f"{quote(run.name)} ({plural(run.reports, 'report')})" for run in runs)
        typer.confirm(f"Delete {listed}? This cannot be undone.", abort=True)
    for run in runs:
        client.delete_run(run.name, identity=run.identity)
        say(f"Deleted {run.name}.")
