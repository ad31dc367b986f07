"""`$(name)` and `$(name=default)`, which BEAST replaces as text before it parses anything."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping

from gainkeeper.errors import invalid, quote
from gainkeeper.schemas import limits

_USE = re.compile(rb"\$\(([^)=]*)(?:=([^)]*))?\)")
_LAX_JSON = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|;|(?://|#)[^\n]*+|/\*.*?(?:\*/|\Z)', re.DOTALL)
_LONGEST_USE = 2**20

Values = dict[bytes, bytes]


def read_variables(content: bytes) -> dict[str, str]:
    """A JSON object, as for BEAST's `-DF`, or `a=1,b=2`, as for its `-D`."""
    try:
        text = content.decode(json.detect_encoding(content)).strip()
        if text.startswith(("{", "[")):
            # BEAST's own example has comments, a semicolon for a comma, and line breaks in strings.
            text = _LAX_JSON.sub(lambda found: found[1] or ("," if found[0] == ";" else ""), text)
            given = json.loads(text, strict=False, parse_int=str, parse_float=str)
        else:
            given = dict(pair.split("=", 1) for pair in re.split(r",(?=[^,=]+=)", text) if pair)
    except (ValueError, RecursionError) as cause:
        reason = f" ({cause})" if isinstance(cause, json.JSONDecodeError | UnicodeError) else ""
        message = f'Send a JSON object such as {{"chainLength": 1000}}, or `a=1,b=2`{reason}.'
        raise invalid("invalid_value", ("variables",), message) from None
    if not isinstance(given, dict) or not all(isinstance(v, str | bool) for v in given.values()):
        message = "Send a JSON object whose values are strings, numbers or booleans."
        raise invalid("invalid_value", ("variables",), message)
    return {k.strip(): v if isinstance(v, str) else json.dumps(v) for k, v in given.items()}


def values_of(chunks: Iterable[bytes], given: Mapping[str, str]) -> Values:
    """A default holds for the whole file, also above it, so this takes a pass of its own."""
    values: Values = {}
    uses = size = 0
    for chunk, end in _with_whole_uses(chunks):
        for use in _USE.finditer(chunk, 0, end):
            name, default = use[1].strip(), use[2]
            uses, size = uses + 1, size + len(use[0])
            if uses > limits.VARIABLE_USES or size > limits.SIDE_FILE_BYTES:
                message = (
                    f"A file uses variables at most {limits.VARIABLE_USES:,} times, in 64 MiB."
                )
                raise invalid("limit_exceeded", ("xml",), message)
            if default is not None and values.setdefault(name, default) != default:
                shown = quote(name.decode(errors="replace"))
                message = f"The variable {shown} has two defaults, which BEAST refuses. Keep one."
                raise invalid("invalid_variable", ("xml",), message)
    # Character references read the same whatever encoding the file declares.
    for key, text in given.items():
        values[key.encode(errors="replace")] = text.encode("ascii", "xmlcharrefreplace")
    return {name: value.replace(b"\n", b" ") for name, value in values.items()}


def substituted(chunks: Iterable[bytes], values: Values) -> Iterator[bytes]:
    """Lines keep their numbers. A variable without a value stays, since it may be a plate's."""
    added = 0
    for chunk, end in _with_whole_uses(chunks):
        done = 0
        for use in _USE.finditer(chunk, 0, end):
            if (value := values.get(use[1].strip())) is not None:
                if (added := added + len(value)) > limits.UPLOAD_BYTES:
                    message = "The variables add more than a whole upload may hold. Shorten them."
                    raise invalid("limit_exceeded", ("variables",), message)
                yield chunk[done : use.start()] + value + b"\n" * use[0].count(b"\n")
                done = use.end()
        yield chunk[done:]


def _with_whole_uses(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, int]]:
    """Chunks that cut no use in two, each with the end of its last possible use."""
    held = b""
    for more in chunks:
        chunk = held + more
        end = chunk.rfind(b")") + 1
        cut = chunk.find(b"$(", end)
        if cut < 0 or len(chunk) - cut > _LONGEST_USE:
            cut = len(chunk) - chunk.endswith(b"$")
        yield chunk[:cut], end
        held = chunk[cut:]
    yield held, 0
