"""A backup's checksum. It stands in two fields that SQLite's header leaves to applications.

So a backup is still one plain SQLite file. See https://sqlite.org/fileformat.html, section 1.3.
"""

import zlib
from pathlib import Path
from typing import BinaryIO

_HEADER_BYTES = 100
_WRITE_AHEAD = slice(18, 20), b"\2\2"
_USER_VERSION = slice(60, 64)
_APPLICATION_ID = slice(68, 72)
_UNSET = bytes(4)


def seal(path: Path) -> None:
    with path.open("r+b") as file:
        header = bytearray(file.read(_HEADER_BYTES))
        header[_APPLICATION_ID] = b"Gain"
        header[_USER_VERSION] = _checksum(header, file)
        file.seek(0)
        file.write(header)


def is_altered(path: Path) -> bool:
    """False too for a file without a checksum: a service's own database, or a backup by 0.1."""
    with path.open("rb") as file:
        header = bytearray(file.read(_HEADER_BYTES))
        place, in_use = _WRITE_AHEAD
        if header[place] == in_use or header[_USER_VERSION] == header[_APPLICATION_ID] == _UNSET:
            return False
        return header[_USER_VERSION] != _checksum(header, file)


def _checksum(header: bytearray, rest: BinaryIO) -> bytes:
    checksum = zlib.crc32(header[: _USER_VERSION.start] + header[_USER_VERSION.stop :])
    while chunk := rest.read(2**20):
        checksum = zlib.crc32(chunk, checksum)
    return checksum.to_bytes(4)
