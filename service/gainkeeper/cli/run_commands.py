"""Commands for whoever has a file to check or a run to look after."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from gainkeeper.client import Client

commands = typer.Typer()


def _text(name: str) -> str:
    if not name or name != name.encode(errors="replace").decode():
        raise typer.BadParameter("Give a name that is UTF-8 text and not empty.")
    return name


Name = Annotated[str, typer.Argument(help="The run's name.", callback=_text)]
Url = Annotated[
    str,
    typer.Option(
        envvar="GAINKEEPER_URL", help="The service. If it needs a token, set GAINKEEPER_TOKEN."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, as the API gives it.")]
State = Annotated[Path | None, typer.Option(help="The BEAST analysis's state file.")]
Define = Annotated[
    list[str] | None,
    typer.Option("--define", "-D", help="Values for the XML's $(name), as a=1,b=2. Repeatable."),
]
Variables = Annotated[
    Path | None, typer.Option("--variables", "-DF", help="A JSON file of such values.")
]
Version = Annotated[
    str | None,
    typer.Option(help="The BEAST that will run the file: 2.6, 2.7, 2.8.0-rc2 or 3."),
]

_LOCAL = "http://127.0.0.1:8000"


def _service(url: str) -> AbstractContextManager["Client"]:
    from gainkeeper.cli.connection import connected

    return connected(url)


@commands.command()
def check(
    files: Annotated[list[Path], typer.Argument(help="In any order; - for stdin.")],
    state: State = None,
    define: Define = None,
    variables: Variables = None,
    beast_version: Version = None,
    exploration: Annotated[
        str,
        typer.Option(
            metavar="N", help="For a SAEM table without phases: iterations before smoothing."
        ),
    ] = "",
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check a configuration, a BEAST analysis with its state and log, or a SAEM fit's trace.

    It needs no service, and exits 1 on errors.
    """
    from gainkeeper.cli import inputs
    from gainkeeper.cli.check import print_check
    from gainkeeper.cli.terminal import plain_failures

    with plain_failures():
        beast = inputs.BeastOptions(state, define, variables, beast_version)
        severities = print_check(files, beast, exploration, as_json=as_json)
    if "error" in severities or (strict and "warning" in severities):
        raise typer.Exit(1)


@commands.command()
def demo(
    proposals: Annotated[int, typer.Option(min=100, max=10**8, help="For each run.")] = 20_000,
    seed: Annotated[int, typer.Option(help="For the random numbers.")] = 0,
    url: Url = _LOCAL,
) -> None:
    """Tune a badly started sampler under three gains, then a model's weights. The runs stay."""
    from gainkeeper.cli.demo import run_demo

    with _service(url) as client:
        run_demo(client, proposals, seed)


@commands.command()
def runs(url: Url = _LOCAL, as_json: AsJson = False) -> None:
    """List the service's runs."""
    from gainkeeper.cli.show import show_runs

    with _service(url) as client:
        show_runs(client, as_json=as_json)


@commands.command()
def show(name: Name, url: Url = _LOCAL, as_json: AsJson = False) -> None:
    """Print a run's operator table, estimates and findings."""
    from gainkeeper.cli.show import show_run

    with _service(url) as client:
        show_run(client, name, as_json=as_json)


@commands.command()
def delete(
    names: Annotated[list[str], typer.Argument(help="The runs' names.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    url: Url = _LOCAL,
) -> None:
    """Delete runs, with their chains and history."""
    from gainkeeper.cli.delete import delete_runs

    with _service(url) as client:
        delete_runs(client, [_text(name) for name in names], ask=not yes)


@commands.command("import")
def import_run(
    name: Name,
    file: Annotated[Path, typer.Argument(help="A snapshot or BEAST XML; - for stdin.")],
    state: State = None,
    define: Define = None,
    variables: Variables = None,
    beast_version: Version = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="If the run exists, rewind it to the file.")
    ] = False,
    url: Url = _LOCAL,
) -> None:
    """Make a run from a snapshot, or from a BEAST analysis and its state file."""
    from gainkeeper.cli import import_export, inputs

    with _service(url) as client:
        beast = inputs.BeastOptions(state, define, variables, beast_version)
        import_export.import_run(client, name, file, beast, replace=replace)


@commands.command()
def export(
    name: Name,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write; by default stdout.")
    ] = None,
    state: Annotated[
        Path | None, typer.Option(help="Give this BEAST state file with the run's tuning in it.")
    ] = None,
    xml: Annotated[
        Path | None, typer.Option(help="Give this BEAST analysis with the run's tuning in it.")
    ] = None,
    define: Define = None,
    variables: Variables = None,
    url: Url = _LOCAL,
) -> None:
    """Write a run's snapshot, or a BEAST state file or analysis with its tuning.

    In place of a name, give the .gainkeeper.json file that `beast run` saved.
    """
    from gainkeeper.cli import import_export, inputs

    if state and xml:
        raise typer.BadParameter("Give --state or --xml, not both.")
    with _service(url) as client:
        beast = inputs.BeastOptions(state, define, variables, None)
        import_export.export_run(client, name, xml, beast, output)
