"""Routes that open, read and change runs."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from gainkeeper.api.body import committed, json_body, json_response
from gainkeeper.api.openapi import documented
from gainkeeper.api.routes import examples
from gainkeeper.api.routes.base import Route, keeper_of
from gainkeeper.runs.history import TraceQuery
from gainkeeper.runs.identity import Expected
from gainkeeper.runs.lifecycle import Return
from gainkeeper.runs.snapshots import Overwrite
from gainkeeper.schemas import limits
from gainkeeper.schemas.base import Cursor, Id, Name
from gainkeeper.schemas.diagnostics import Diagnostics
from gainkeeper.schemas.history import History
from gainkeeper.schemas.reports import Replay, Report
from gainkeeper.schemas.runs import (
    Freeze,
    Mode,
    OnChange,
    ReportAnswer,
    Restart,
    Restore,
    Rewind,
    RunConfig,
    RunOrder,
    RunPage,
    RunSort,
    RunView,
    Section,
    Snapshot,
)
from gainkeeper.store.pages import PageQuery

router = APIRouter(prefix="/v1/runs", tags=["Runs"], route_class=Route)

RunName = Annotated[Name, Path(description="The run's name.", examples=[examples.RUN])]
ImportedName = Annotated[
    Name, Path(description="The run's name.", examples=[examples.IMPORTED_RUN])
]
ChainName = Annotated[Name, Path(description="Any name for the process.", examples=["0"])]
ChangePolicy = Annotated[
    OnChange, Query(description="What to do if resuming would change a gain or its meaning.")
]
Identity = Annotated[Id | None, Query(description="Act only if the run has this `identity`.")]
Writer = Annotated[Id | None, Query(description="Act only if this token has not ended.")]
RequestId = Annotated[
    Id | None,
    Query(
        description="Any random text. A retry with the same one is not applied twice.",
        examples=["k3x9"],
    ),
]
OpeningMode = Annotated[
    Mode,
    Query(
        description="`create` refuses a run that holds work, `resume` continues a run that exists, "
        "and `either` creates the run only if there is none.",
        examples=["either"],
    ),
]

_MISSING = {404: "There is no such run."}
_UNEXPECTED = _MISSING | {409: "The run is another by now, or the writer has expired."}
_OUT_OF_TURN = {409: "The writer has expired, or the sequence or iteration is not the next."}


@router.put(
    "/{name}",
    **documented(
        RunConfig,
        RunView,
        examples=examples.CONFIGS,
        statuses={
            200: "Resumed.",
            201: "Created.",
            404: "There is no run to resume or to start from.",
            409: "The run holds work, or the configuration would change its gains.",
        },
    ),
)
async def open_run(
    request: Request,
    name: RunName,
    mode: OpeningMode = "create",
    on_change: ChangePolicy = "refuse",
    start_from: Annotated[
        Name | None, Query(description="A run whose tuned values replace the starts, by id.")
    ] = None,
) -> Response:
    """Create a run from a configuration, or resume it with the gains that it had."""
    body = await json_body(request)
    return committed(await keeper_of(request).open_run(name, body, mode, on_change, start_from))


@router.put("/{name}/chains/{chain}", **documented(response=RunView, statuses=_UNEXPECTED))
async def open_chain(
    request: Request, name: RunName, chain: ChainName, identity: Identity = None
) -> Response:
    """Get the run's state and a `writer` token. It ends the chain's earlier token."""
    return committed(await keeper_of(request).open_chain(Expected(name, identity), chain))


@router.post(
    "/{name}/reports",
    **documented(Report, ReportAnswer, examples=examples.REPORTS, statuses=_MISSING | _OUT_OF_TURN),
)
async def report(request: Request, name: RunName) -> Response:
    """Report one round of results, and get the values and leases to continue with."""
    return committed(await keeper_of(request).report(name, await json_body(request)))


@router.post(
    "/{name}/replays",
    **documented(Replay, RunView, examples=examples.REPLAYS, statuses=_MISSING | _OUT_OF_TURN),
)
async def replay(request: Request, name: RunName) -> Response:
    """Apply a record of proposals one at a time. However it is cut, the result is the same."""
    return committed(await keeper_of(request).replay(name, await json_body(request)))


@router.get("/{name}", **documented(response=RunView, statuses=_MISSING))
async def get_run(request: Request, name: RunName) -> Response:
    """Read a run's values, counts and settings."""
    return json_response(await keeper_of(request).view(name))


@router.get("", **documented(response=RunPage))
async def list_runs(
    request: Request,
    after: Annotated[Cursor | None, Query(description="The `next` of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000, description="Runs per page.")] = 100,
    contains: Annotated[
        Id | None, Query(description="Only names with this part, whatever the case.")
    ] = None,
    sort: Annotated[RunSort, Query(description="`progress` is the share of the plan.")] = "name",
    order: Annotated[RunOrder, Query(description="Ascending or descending.")] = "asc",
) -> Response:
    """List the runs, a page at a time."""
    query = PageQuery(limit, after, contains, sort, order)
    return json_response((await keeper_of(request).store.page(query)).encode())


@router.get("/{name}/history", **documented(response=History, statuses=_MISSING))
async def get_history(
    request: Request,
    name: RunName,
    section: Annotated[Section | None, Query(description="Only this kind of part.")] = None,
    id: Annotated[Id | None, Query(description="Only the part with this id.")] = None,
    points: Annotated[
        int, Query(ge=2, le=limits.TRACE_POINTS, description="The most points per trace.")
    ] = 500,
) -> Response:
    """Read thinned traces of value, gain and acceptance, and the run's events."""
    return json_response(await keeper_of(request).history(name, TraceQuery(section, id, points)))


@router.get("/{name}/diagnostics", **documented(response=Diagnostics, statuses=_MISSING))
async def get_diagnostics(request: Request, name: RunName) -> Response:
    """Look for evidence of trouble in the run's history."""
    return json_response(await keeper_of(request).diagnostics(name))


@router.post(
    "/{name}/restarts",
    **documented(Restart, RunView, examples=examples.RESTARTS, statuses=_UNEXPECTED),
)
async def restart(
    request: Request, name: RunName, identity: Identity = None, writer: Writer = None
) -> Response:
    """Restart dual averaging at the end of a warm-up window."""
    expected = Expected(name, identity, writer)
    return committed(await keeper_of(request).restart(expected, await json_body(request)))


@router.post(
    "/{name}/freeze", **documented(Freeze, RunView, examples=examples.FREEZES, statuses=_UNEXPECTED)
)
async def freeze(
    request: Request, name: RunName, identity: Identity = None, writer: Writer = None
) -> Response:
    """End adaptation. Dual averaging ends on its averaged value."""
    expected = Expected(name, identity, writer)
    return committed(await keeper_of(request).freeze(expected, await json_body(request)))


@router.get("/{name}/snapshot", **documented(response=Snapshot, statuses=_UNEXPECTED))
async def get_snapshot(
    request: Request, name: RunName, identity: Identity = None, writer: Writer = None
) -> Response:
    """Read the run's whole state, to keep with the sampler's own save."""
    return json_response(await keeper_of(request).snapshot(Expected(name, identity, writer)))


@router.put(
    "/{name}/snapshot",
    **documented(
        Snapshot,
        RunView,
        examples=examples.SNAPSHOTS,
        statuses={
            200: "Rewound.",
            201: "Imported.",
            404: "A revision was expected, but there is no such run.",
            409: "The run is not at the expected revision, or the snapshot is another run's.",
        },
    ),
)
async def put_snapshot(
    request: Request,
    name: ImportedName,
    expected_revision: Annotated[
        int | None,
        Query(ge=0, le=limits.COUNT, description="To rewind a run: its present revision."),
    ] = None,
    replace: Annotated[bool, Query(description="Let another run's snapshot overwrite it.")] = False,
    request_id: RequestId = None,
) -> Response:
    """Import a snapshot as a new run, or rewind a run and all its chains to it."""
    asked = Overwrite(expected_revision, replace, request_id)
    body = await json_body(request, limits.SNAPSHOT_ALLOWANCE)
    return committed(await keeper_of(request).put_snapshot(name, body, asked))


@router.post(
    "/{name}/restore",
    **documented(
        Restore,
        RunView,
        examples=examples.RESTORES,
        statuses={
            200: "Rewound and resumed, or rejoined.",
            201: "Imported and resumed.",
            409: "The snapshot is another run's, or the configuration does not fit.",
        },
    ),
)
async def restore(
    request: Request,
    name: ImportedName,
    chain: Annotated[Name | None, Query(description="The chain that saved the snapshot.")] = None,
    as_chain: Annotated[Name | None, Query(description="The chain that returns with it.")] = None,
    rewind: Annotated[Rewind, Query(description="Whose later reports may be discarded.")] = "own",
    on_change: ChangePolicy = "refuse",
    request_id: RequestId = None,
) -> Response:
    """Put back a snapshot and resume it with a configuration, both or neither.

    If other chains have reported since, the run stays as it is, and a finding says `rejoined`.
    """
    asked = Return(chain, as_chain, rewind, on_change, request_id)
    body = await json_body(request, limits.SNAPSHOT_ALLOWANCE)
    return committed(await keeper_of(request).restore(name, body, asked))


@router.delete("/{name}/chains/{chain}", **documented(statuses={204: "Closed."} | _MISSING))
async def close_chain(
    request: Request,
    name: RunName,
    chain: Annotated[Name, Path(description="The chain's name.", examples=["1"])],
    writer: Annotated[Id | None, Query(description="Close it only if this is its token.")] = None,
) -> Response:
    """Close a chain, so that the others get its share of the leases."""
    await keeper_of(request).close_chain(name, chain, writer)
    return Response(status_code=204)


@router.delete("/{name}", **documented(statuses={204: "Deleted."} | _UNEXPECTED))
async def delete_run(request: Request, name: RunName, identity: Identity = None) -> Response:
    """Delete a run with its chains and history."""
    await keeper_of(request).store.delete(name, identity)
    return Response(status_code=204)
