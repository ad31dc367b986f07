"""What the client raises."""

from gainkeeper.schemas.findings import Finding, describe


class GainkeeperError(Exception):
    """The base of the client's errors. On its own: a bad URL, token or certificate."""


class RefusedError(GainkeeperError):
    """The service refused the request, and changed nothing."""

    def __init__(self, status: int, findings: list[Finding]) -> None:
        super().__init__(status, findings)
        self.status = status
        self.findings = findings

    @property
    def code(self) -> str:
        """The first finding's code."""
        return self.findings[0].code

    def __str__(self) -> str:
        return "\n".join(f"{describe(finding)} [{finding.code}]" for finding in self.findings)


class UnavailableError(GainkeeperError):
    """No response came, or only a failure. The request may or may not have been applied."""
