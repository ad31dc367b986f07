"""What the service holds, for a terminal."""

from gainkeeper.cli.tables import print_progress, print_runs, progress_of
from gainkeeper.cli.terminal import plural, print_findings, print_json, say
from gainkeeper.cli.weights import print_weights
from gainkeeper.client import Client


def show_runs(client: Client, *, as_json: bool) -> None:
    runs = list(client.list_runs())
    if as_json:
        print_json(runs)
    elif runs:
        print_runs(runs)
    else:
        say("No runs yet. `gainkeeper demo` makes four.")


def show_run(client: Client, name: str, *, as_json: bool) -> None:
    view = client.get_run(name)
    found = [*view.findings, *client.diagnostics(name).findings]
    view.findings = list({(finding.code, finding.path): finding for finding in found}.values())
    if as_json:
        print_json(view)
        return
    say(f"{name}: {progress_of(view)}, {plural(len(view.chains), 'open chain')}", "bold")
    say()
    print_progress(view)
    if view.weights:
        print_weights(view, view.weights)
    print_findings(view.findings, view)
    if not view.findings:
        say("No findings.")
