"""A finished SAEM fit, as its convergence file shows it."""

from typing import Literal

from pydantic import Field

from gainkeeper.schemas.base import Model, ResponseModel
from gainkeeper.schemas.findings import Finding

ProgramName = Literal["Monolix", "NONMEM", "saemix", "nlmixr2"]


class FitOptions(Model):
    """What a plain table of estimates does not say."""

    exploration: str = Field("", examples=["300"])
    """For a SAEM fit whose file has no phases: its iterations before smoothing, such as saemix's
    `nbiter.saemix[1]` or nlmixr2's `nBurn`."""


class FitPhase(ResponseModel):
    """The iterations after `start`, up to `end`."""

    start: int
    """The iteration before its first."""
    end: int
    """Its last iteration."""


class FitParameter(ResponseModel):
    """One column of the file."""

    name: str
    """As in the file."""
    value: float
    """The estimate at the last iteration."""
    noise: float | None
    """About how far another seed would move `value`, as a standard deviation. It is no standard
    error. Null if the parameter is fixed or has a sign of trouble, or the trace is too thin."""
    fixed: bool
    """Whether it never changed."""
    signs: list[str]
    """The codes of the findings that concern it."""
    trace: list[float]
    """Its value at each of the fit's `iterations`."""


class SaemFit(ResponseModel):
    """Evidence of trouble in a finished fit. Its absence is no proof of convergence."""

    program: ProgramName | None
    """The one that wrote the file, whose settings the remedies name; null if it is not known."""
    exploration: FitPhase
    """The phase of a constant gain, which NONMEM and nlmixr2 call burn-in."""
    smoothing: FitPhase
    """The phase of a falling gain."""
    iterations: list[int]
    """Those of the thinned traces. NONMEM's burn-in is renumbered if it ended early."""
    parameters: list[FitParameter]
    """In the file's order."""
    findings: list[Finding]
    """One for each kind of trouble, with its evidence and a remedy."""
