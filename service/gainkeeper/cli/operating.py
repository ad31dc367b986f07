"""Commands for whoever runs the service."""

from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="Beyond loopback, callers need a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
) -> None:
    """Migrate the database and serve."""
    from gainkeeper import server

    server.serve(host, port)
