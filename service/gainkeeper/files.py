"""Writing a file so that nobody ever sees a part of it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def atomic_write(path: Path, *, mode: int = 0o600, replace: bool = True) -> Iterator[Path]:
    """A draft to fill. It takes the name only once it is whole and on disk.

    Without `replace`, an existing file stays and `FileExistsError` is raised.
    """
    with TemporaryDirectory(prefix=".gainkeeper-", dir=path.parent) as folder:
        yield (draft := Path(folder, path.name))
        _sync(draft)
        draft.chmod(mode)
        (os.replace if replace else os.link)(draft, path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # There, fsync leaves data in the drive's cache.
            import fcntl

            with suppress(OSError):  # Network disks do not offer it.
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)
