"""What a run's history shows."""

from gainkeeper.schemas.base import ResponseModel
from gainkeeper.schemas.findings import Finding


class Diagnostics(ResponseModel):
    """Evidence of trouble in a run. Its absence is no proof of convergence."""

    name: str
    """The run's name."""
    revision: int
    """The revision that was examined."""
    findings: list[Finding]
    """Each gives its evidence and the possible causes."""
