"""Commands that start BEAST. Whatever they do not know is one of BEAST's own options."""

import gc
import os
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer(help="Run or tune a BEAST 2.7 analysis.", no_args_is_help=True)

# A short option of ours would be found inside BEAST's long ones: -h in -threads.
_PASSING_ON = {"ignore_unknown_options": True, "help_option_names": ["--help"]}

Arguments = Annotated[
    list[str],
    typer.Argument(metavar="[BEAST's options] ANALYSIS.xml", help="The file first or last."),
]
Beast = Annotated[
    Path | None, typer.Option(envvar="BEAST", help="BEAST's folder, if it is not found.")
]


@commands.callback()
def _before_the_service_loads() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # The other cores may be BEAST's, or another job's.
    gc.set_threshold(200_000)  # Imports make many objects, and next to no garbage.


@commands.command(context_settings=_PASSING_ON)
def run(
    arguments: Arguments,
    beast: Beast = None,
    url: Annotated[
        str | None,
        typer.Option(envvar="GAINKEEPER_URL", help="The service. By default a private one runs."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="The run's name in that service.")] = None,
    sizes_only: Annotated[
        bool, typer.Option("--sizes-only", help="Keep the weights, so that a seed repeats.")
    ] = False,
) -> None:
    """Run BEAST, with its operators' weights and sizes tuned as it goes."""
    from gainkeeper.cli.beast_run import run_analysis
    from gainkeeper.cli.terminal import plain_failures

    with plain_failures():
        run_analysis(arguments, beast, url, name, tune_weights=not sizes_only)


@commands.command(context_settings=_PASSING_ON)
def tune(
    arguments: Arguments,
    output: Annotated[Path | None, typer.Option(help="The file to write. Also -o.")] = None,
    beast: Beast = None,
    max_steps: Annotated[
        int | None,
        typer.Option(
            min=1000, max=2**31 - 1, help="By default a quarter of the chain, or 500,000 if more."
        ),
    ] = None,
) -> None:
    """Run a short pilot, and write the analysis with tuned weights and sizes, for stock BEAST."""
    from gainkeeper.cli.beast_tune import tune_analysis
    from gainkeeper.cli.terminal import plain_failures

    if "-o" in arguments[:-1]:
        place = arguments.index("-o")
        output, arguments = Path(arguments[place + 1]), arguments[:place] + arguments[place + 2 :]
    if output is None:
        raise typer.BadParameter("Name the file to write, as in -o tuned.xml.")
    with plain_failures():
        tune_analysis(arguments, beast, output, max_steps)
