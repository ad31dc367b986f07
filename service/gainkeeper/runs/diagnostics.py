"""Signs of trouble in a run's history."""

from gainkeeper.runs.history import Past
from gainkeeper.runs.views import alerts
from gainkeeper.schemas.diagnostics import Diagnostics


def diagnose(past: Past) -> Diagnostics:
    run = past.run
    findings = list(alerts(run, run.state.operators))
    return Diagnostics(name=run.name, revision=run.revision, findings=findings)
