"""Ending adaptation, and restarting it for a new warm-up window."""

from gainkeeper.estimators.covariance import estimator as covariance
from gainkeeper.operators import config as resolving
from gainkeeper.operators import update as tuning
from gainkeeper.runs import views
from gainkeeper.runs.state import Outcome, Run, require_part, require_run
from gainkeeper.schemas.findings import invalid, quote, refuse_errors
from gainkeeper.schemas.runs import Freeze, Restart
from gainkeeper.validation import parse


def freeze(name: str, body: bytes, run: Run | None) -> Outcome:
    request, run = parse(Freeze, body), require_run(run, name)
    state = run.state
    operators, covariances = dict(state.operators), dict(state.covariances)
    everything = request.operators is None and request.covariances is None
    for key in state.operators if everything else request.operators or ():
        operators[key] = tuning.settle(require_part(state, "operators", key)).replace(frozen=True)
    for key in state.covariances if everything else request.covariances or ():
        covariances[key] = covariance.freeze(require_part(state, "covariances", key))

    run = run.changed(state=state.replace(operators=operators, covariances=covariances))
    named = quote([*(request.operators or ()), *(request.covariances or ())])
    event = "Everything." if everything else named
    return Outcome(run, views.view(run).encode(), event=("frozen", event))


def restart(name: str, body: bytes, run: Run | None) -> Outcome:
    request, run = parse(Restart, body), require_run(run, name)
    operators, circumstances = dict(run.state.operators), run.circumstances()
    for key, value in request.operators.items():
        operator, path = require_part(run.state, "operators", key), f"operators.{key}"
        if operator.gain.kind != "dual_averaging" or not tuning.next_gain(operator, circumstances):
            message = "Only an operator still tuning by dual averaging restarts. Leave it out."
            raise invalid("cannot_restart", path, message)
        operator = tuning.settle(operator) if value is None else operator.replace(value=value)
        refuse_errors(resolving.check_value(operator, path))
        operators[key] = operator.replace(memory=None)

    run = run.changed(state=run.state.replace(operators=operators))
    event = quote(list(request.operators))
    return Outcome(run, views.view(run).encode(), event=("restarted", event))
