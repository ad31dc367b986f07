"""What a sampler has recorded, kept until the service acknowledges it.

Ctrl-C can land between any two statements. So recorded data is never moved or copied: it stays in
its batch, and a report only lists the batches that it carries. Every step here is one assignment
or one append, and may be repeated.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

from gainkeeper.schemas.runs import ReportAnswer, RunView

B = TypeVar("B")


class Recorder(ABC, Generic[B]):
    """A source of data for a chain's reports. It records into `self._batches[-1]`.

    A batch is any mutable object that is false while it is empty.
    """

    __slots__ = ("_batches",)

    def __init__(self) -> None:
        self._batches = [self._new_batch()]

    @abstractmethod
    def _new_batch(self) -> B: ...

    @abstractmethod
    def _write(self, batches: Sequence[B], report: dict[str, Any]) -> None:
        """Add the batches to a report, and change nothing else. None of them is empty."""

    @abstractmethod
    def _adopt(self, response: ReportAnswer | RunView) -> None:
        """Take what concerns this recorder. The same response may come twice."""

    @abstractmethod
    def _save(self) -> Any:
        """Plain JSON data for a checkpoint, with all that is pending."""

    @abstractmethod
    def _load(self, checkpoint: Mapping[str, Any], *, switched: bool) -> None:
        """Go on from a checkpoint. After a switch of settings, its values no longer hold."""

    def _seal(self) -> list[B]:
        """The pending batches, to which nothing is added from now on."""
        if self._batches[-1]:
            self._batches.append(self._new_batch())
        return self._batches[:-1]

    def _forget(self, sent: Sequence[B]) -> None:
        self._batches = [batch for batch in self._batches if all(batch is not s for s in sent)]
