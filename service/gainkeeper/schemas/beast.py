"""What the service makes of a BEAST analysis."""

from typing import Literal

from pydantic import Field

from gainkeeper.schemas.base import Model, ResponseModel, is_none
from gainkeeper.schemas.findings import Finding
from gainkeeper.schemas.runs import RunConfig, RunView, Snapshot

BeastVersion = Literal["2.6", "2.7", "2.8.0-rc2", "3"]
"""`2.8.0-rc2` stands for every build of BEAST 3 from before it had `gainExponent`."""


class AnalysisOptions(Model):
    """What BEAST would be told besides the XML."""

    variables: str = ""
    """Values for `$(name)`: a JSON object, or `a=1,b=2`."""
    beast_version: str = ""
    """The BEAST that will run the file: `2.6`, `2.7`, a release such as `2.7.8`, `3`, or
    `2.8.0-rc2` for a BEAST 3 from before `gainExponent`. By default, the one that the file was
    written for."""


class AnalysisForm(AnalysisOptions):
    """A BEAST analysis, and what goes with it."""

    xml: bytes
    """An analysis for BEAST 2.6, 2.7 or 3."""
    state: bytes | None = None
    """Its state file. The response then has a `snapshot`."""


class StateForm(Model):
    """A BEAST state file to write tuning into."""

    state: bytes
    """A state file of the analysis that the run tunes."""


class DeclaredOperator(ResponseModel):
    """An operator as the XML declares it."""

    id: str
    """Its key in `operators`: its own id, or one made from its class if it has none."""
    has_id: bool
    """Whether the XML gives it an id."""
    line: int
    """The line on which its element begins."""
    class_name: str
    """Its class in full, or as written if it comes from a package that the service lacks."""
    weight: float
    """Its `weight` attribute, before subschedules share anything out."""
    probability: float | None
    """The chance that the schedule picks it; null if only another operator does."""
    children: list[str]
    """The operators inside it, such as those that an `AdaptableOperatorSampler` picks from."""


class StoredOperator(ResponseModel):
    """An operator as a state file has it."""

    id: str
    """Its id, or `unknown` if it has none."""
    value: float | None
    """Its tuned value; null if it has none."""
    proposals: int
    """All its proposals."""
    accepted: int
    """How many of them were accepted."""
    failed: int
    """How many failed inside the operator: BEAST's `rejectOp`."""


class TraceColumn(ResponseModel):
    """A column of a trace log."""

    name: str
    """Its heading."""
    ess: float
    """Its effective sample size, without the first tenth of the rows."""
    operators: list[str]
    """With the XML: those that move it, its own first. Empty for a sum such as `posterior`."""


class TraceSummary(ResponseModel):
    """How well the chain in a trace log has mixed."""

    rows: int
    """How many rows the log has."""
    last_sample: int
    """The step of the last one."""
    slowest: list[TraceColumn]
    """Up to 10 columns, from the smallest effective sample size up."""


class BeastOutput(ResponseModel):
    """What BEAST has written so far."""

    findings: list[Finding]
    """What is wrong or worth knowing."""
    stored: list[StoredOperator] | None = Field(None, exclude_if=is_none)
    """With a state file: its operators, with those inside samplers."""
    trace: TraceSummary | None = Field(None, exclude_if=is_none)
    """With a trace log."""


class BeastAnalysis(RunView, BeastOutput):
    """A run that tunes as this analysis would: from its start, or resumed from its state file."""

    beast_version: BeastVersion
    """The version whose exponents and targets are used."""
    declared: list[DeclaredOperator]
    """The operators, in the order of `config`."""
    config: RunConfig
    """Send this to `PUT /v1/runs/{name}` to open a run that tunes as BEAST would."""
    snapshot: Snapshot | None = Field(None, exclude_if=is_none)
    """With a state file: send this to `PUT /v1/runs/{name}/snapshot` to continue from it."""
