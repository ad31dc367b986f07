"""From a sampler's data to a body. Long columns go as base64, which spares both sides decimals."""

import itertools
import struct
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pybase64 import b64encode_as_string
from pydantic import BaseModel
from pydantic_core import to_json

Document = Mapping[str, Any] | BaseModel

_STRUCT_CODES = {"float64": "d", "uint16": "H", "uint8": "B"}


def encode(document: Document) -> bytes:
    """NumPy's arrays and numbers may stand anywhere in the document."""
    if isinstance(document, BaseModel):
        return document.model_dump_json(exclude_unset=True).encode()
    return to_json(document, fallback=_plain)


def packed_rows(rows: Any) -> Any:
    """Anything but a NumPy matrix of doubles stays as it is."""
    if getattr(rows, "ndim", None) != 2 or getattr(rows, "dtype", None) != "float64":
        return rows
    content = rows.astype("<f8", copy=False).tobytes()
    return {"columns": rows.shape[1], "float64": b64encode_as_string(content)}


def packed_record(operator: Any, accepted: Any, log_alpha: Any) -> dict[str, Any]:
    """A column that holds something unfit, such as None, goes as a list."""
    place_of: dict[str, int] = defaultdict(itertools.count().__next__)
    places = _packed(list(map(place_of.__getitem__, _listed(operator))), "uint16")
    return {
        "operator": {"ids": list(place_of), **places} if places else operator,
        "accepted": _packed(_listed(accepted), "uint8") or accepted,
        "log_alpha": _packed(_listed(log_alpha), "float64") or log_alpha,
    }


def _packed(column: Any, kind: str) -> dict[str, str] | None:
    try:
        content = struct.Struct(f"<{len(column)}{_STRUCT_CODES[kind]}").pack(*column)
    except (struct.error, TypeError):
        return None
    return {kind: b64encode_as_string(content)}


def _listed(column: Any) -> Any:
    return column.tolist() if hasattr(column, "tolist") else column


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else dict(value)
