"""Limits on a JSON body's structure, checked on its bytes.

Decoding 16 MiB of brackets takes a gigabyte, and a million unknown fields make a million errors.
"""

from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import RefusalError, error

_LIMITS = (
    (b":", limits.JSON_FIELDS, "fields"),
    (b"[{", limits.JSON_CONTAINERS, "arrays and objects"),
)
_OTHER_BYTES = bytes(set(range(256)) - set(b'":[{'))


def require_modest_structure(body: bytes) -> None:
    for marks, most, what in _LIMITS:
        # The first two tests are quick, and nearly every body ends at one of them.
        if len(body) > most and _count(body, marks) > most and _count(_syntax(body), marks) > most:
            message = f"A body holds at most {most:,} {what}. Send it in pieces."
            raise RefusalError(413, error("limit_exceeded", "", message))


def _count(text: bytes, marks: bytes) -> int:
    import numpy as np  # Commands that read a small file are spared it.

    codes = np.frombuffer(text, np.uint8)
    return sum(int(np.count_nonzero(codes == mark)) for mark in marks)


def _syntax(body: bytes) -> bytes:
    """The marks that stand outside strings, and so after an even number of quotes."""
    import numpy as np

    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    codes = np.frombuffer(unescaped.translate(None, _OTHER_BYTES), np.uint8)
    return codes[~np.logical_xor.accumulate(codes == ord('"'))].tobytes()
