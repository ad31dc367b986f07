"""A finished SAEM fit, for a terminal."""

from gainkeeper.cli.tables import number
from gainkeeper.cli.terminal import print_findings, print_table, say
from gainkeeper.schemas.saem_files import SaemFit


def print_fit(fit: SaemFit) -> None:
    explored, smoothed = (phase.end - phase.start for phase in (fit.exploration, fit.smoothing))
    source = f" by {fit.program}" if fit.program else ""
    say(f"A SAEM fit{source}: {explored:,} iterations of exploration, {smoothed:,} of smoothing")
    say()
    print_table(
        ["Parameter", ">Final value", ">Monte Carlo noise", "Signs"],
        (
            [
                parameter.name,
                number(parameter.value, ".6g"),
                "fixed" if parameter.fixed else number(parameter.noise, ".2g"),
                ", ".join(parameter.signs),
            ]
            for parameter in fit.parameters
        ),
    )
    print_findings(fit.findings)
    if not fit.findings:
        say("No sign of trouble. That does not prove convergence: compare other starts and seeds.")
