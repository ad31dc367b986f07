"""The runs that this process saw last."""

from threading import Lock

from cachetools import LRUCache

from gainkeeper.runs.state import estimated_numbers
from gainkeeper.store.read import Stamped

_CACHE_BYTES = 48 * 2**20


def _rough_bytes(entry: Stamped) -> int:
    run = entry.run
    operators = len(run.state.operators) * (2000 + 30 * len(run.chains))
    return min(_CACHE_BYTES, 3000 + operators + 32 * estimated_numbers(run.state))


class RunCache:
    """A kept run serves only if its stamp is still current. Keep none that is not committed."""

    def __init__(self) -> None:
        self._recent: LRUCache[str, Stamped] = LRUCache(_CACHE_BYTES, _rough_bytes)
        self._lock = Lock()

    def keep(self, entry: Stamped) -> None:
        with self._lock:
            self._recent[entry.run.name] = entry

    def last_seen(self, name: str) -> Stamped | None:
        with self._lock:
            return self._recent.get(name)
