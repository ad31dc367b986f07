"""The prose that opens the OpenAPI document, and the order of its chapters."""

INTRODUCTION = """\
An adaptive sampler moves each proposal's size towards a target acceptance rate, and SAEM moves each
statistic towards its latest simulated value. The **gain** says how far, at step k = 1, 2, and so
on. If it shrinks too fast, the value stops short of its goal. If it shrinks too slowly, the value
does not converge. Gainkeeper checks a gain before a long run starts, computes the updates, and
stores the run's tuning state, so that a resumed run continues with the gain that it had.

## A sampler's loop

1. `PUT /v1/runs/{name}` with a configuration creates the run. With `mode=resume` it continues a run
   that exists, and with `mode=either` it does whichever applies.
2. `PUT /v1/runs/{name}/chains/{chain}` gives each process a `writer` token.
3. Propose with each operator's `value`, for at most `report_after` proposals. That is its
   **lease**. Leases grow as the gain shrinks, so a long run makes few calls.
4. `POST /v1/runs/{name}/reports` with the counts, the `writer`, and a `sequence` that counts
   from 1. The response holds new values and leases: go to 3.

A response is sent only after its change is stored. With `writer` and `sequence`, a report that is
sent twice counts once, so retry whenever a response is lost.

## Findings and errors

A **finding** has a `severity`, a stable `code`, the `path` of the field at fault and a `message`
with the remedy. Warnings come with a successful response. Every 4xx and 5xx response is an RFC 9457
problem document that lists its findings, and a refused request changes nothing.

## Trying it

Run the examples with **Try it out**, from the top of this page down. Routes that take files show
one to choose, and one report asks you to paste your `writer`. **Cleanup** deletes the examples'
runs, so that you can start again. If the service has tokens, give one under **Authorize** first.
The [dashboard](./) plots what you make here.
"""

TAGS = {
    "Gains": "Evaluate a schedule, apply it to observations, and check a configuration.",
    "Analysis": "Work out what a schedule can and cannot do, before any sampling.",
    "Simulations": "Compare gains on built-in targets.",
    "Runs": "Keep a sampler's tuning state: open, report, inspect, save and resume.",
    "Regressions": "Choose the order of a linear model. A run estimates its coefficients.",
    "BEAST": "Check a BEAST analysis, and move tuning to and from its state files.",
    "Cleanup": "Delete a run. The examples above made two.",
    "Service": "Watch the service itself.",
}
