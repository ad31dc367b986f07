"""The command line. Each command imports what it needs, so that `--help` is immediate."""

import typer

from gainkeeper.cli import beast_commands, run_commands, service_commands

app = typer.Typer(
    help="Gain schedules and durable tuning state for adaptive MCMC and SAEM.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(run_commands.commands)
app.add_typer(beast_commands.commands, name="beast")
app.add_typer(service_commands.commands)
