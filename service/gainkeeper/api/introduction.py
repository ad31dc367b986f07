"""The prose that opens the OpenAPI document, and the order of its chapters."""

INTRODUCTION = """\
An adaptive sampler moves each proposal's size towards a target acceptance, and SAEM moves each
statistic towards its latest draw. The **gain** says how far, at step k = 1, 2, and so on. A gain
that shrinks too fast strands the value short of its goal; one that shrinks too slowly never lets it
settle. Gainkeeper checks a gain before a long run starts, computes the updates, and keeps the
run's tuning state, so that a resumed run goes on with the gain that it had.

### A sampler's loop

1. `PUT /v1/runs/{name}` with a configuration creates the run; with `mode=resume` it goes on.
2. `PUT /v1/runs/{name}/chains/{chain}` gives each process a `writer` token.
3. Propose with each operator's `value`, for at most `report_after` proposals. That is its
   **lease**. Leases grow as the gain shrinks, so a long run makes few calls.
4. `POST /v1/runs/{name}/reports` with the counts. The answer holds new values and leases: go to 3.

An answer leaves only after its commit. With `writer` and `sequence`, a report that is sent twice
counts once, so retry whenever an answer is lost.

### Findings and errors

A **finding** has a `severity`, a stable `code`, the `path` of the field at fault and a `message`
with the remedy. Warnings come with a successful answer. Every 4xx and 5xx answer is an RFC 9457
problem document that lists its findings, and a refused request changes nothing.

### Trying it

Every example runs as it stands with **Try it out**, from the top of this page down; the BEAST
routes show the file to choose. If the service has tokens, give one under **Authorize** first. The
[dashboard](./) plots what you make here.
"""

TAGS = {
    "Gains": "Evaluate a schedule, apply it to observations, and check a configuration.",
    "Analysis": "Work out what a schedule can and cannot do, before any sampling.",
    "Simulations": "Race gains against each other on built-in targets.",
    "Runs": "Keep a sampler's tuning state: open, report, inspect, save and resume.",
    "Regressions": "Choose the order of a linear model. A run estimates its coefficients.",
    "BEAST": "Check a BEAST analysis, and move tuning to and from its state files.",
    "Cleanup": "Remove a run that is no longer needed.",
    "Service": "Watch the service itself.",
}
