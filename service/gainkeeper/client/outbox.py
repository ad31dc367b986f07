"""A chain's reports: each is applied exactly once, wherever an interrupt or an outage lands."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gainkeeper.client.encoding import encode
from gainkeeper.client.errors import RefusedError
from gainkeeper.client.http import Connection, Patience
from gainkeeper.client.recorder import Recorder
from gainkeeper.schemas.runs import ReportAnswer

# A refusal of the caller or of the connection says nothing of an earlier try of the same report.
_JUDGES_THE_REPORT = (409, 413, 422)


@dataclass(slots=True)
class Parcel:
    """One report, as it is sent at every try."""

    sequence: int
    body: bytes
    batches: list[tuple[Recorder[Any], Sequence[Any]]]
    acknowledged: bool = False


class Outbox:
    def __init__(
        self,
        connection: Connection,
        path: str,
        writer: str | None,
        adopt: Callable[[ReportAnswer], None],
    ) -> None:
        self.sequence = 0
        """That of the last acknowledged report."""
        self._connection = connection
        self._path = path
        self._writer = writer
        self._adopt = adopt
        self._in_flight: Parcel | None = None

    def pack(self, recorders: Iterable[Recorder[Any]], parts: Mapping[str, Any]) -> Parcel:
        """The next report. Call `settle` first. A parcel that is never sent loses nothing."""
        sequence = self.sequence + 1
        report = {"writer": self._writer, "sequence": sequence, **parts}
        batches = [(recorder, sealed) for recorder in recorders if (sealed := recorder._seal())]
        for recorder, sealed in batches:
            recorder._write(sealed, report)
        return Parcel(sequence, encode(report), list(batches))

    def send(self, parcel: Parcel, patience: Patience | None = None) -> None:
        self._in_flight = parcel
        self.settle(patience)

    def settle(self, patience: Patience | None = None) -> None:
        """A report whose outcome is unknown must be repeated as it was, before any other."""
        if (parcel := self._in_flight) is None:
            return
        try:
            response = self._connection.call(
                ReportAnswer.model_validate_json, "POST", self._path, parcel.body, patience=patience
            )
        except RefusedError as refusal:
            if refusal.status in _JUDGES_THE_REPORT:
                self._in_flight = None
            raise
        # Until the last line the parcel is still in flight, so all of this may happen twice.
        for recorder, sent in parcel.batches:
            recorder._forget(sent)
        self._adopt(response)
        self.sequence, parcel.acknowledged = parcel.sequence, True
        self._in_flight = None
