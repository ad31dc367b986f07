"""From a sampler's data to a body. Long columns go as base64, which spares both sides decimals."""

import struct
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel
from pydantic_core import from_json, to_json

JsonLike = Mapping[str, Any] | BaseModel


def encode(document: JsonLike) -> bytes:
    """NumPy's arrays and numbers may stand anywhere in the document."""
    if isinstance(document, BaseModel):
        return document.model_dump_json(exclude_unset=True).encode()
    return to_json(document, fallback=_plain)


def decode_snapshot(content: bytes) -> dict[str, Any]:
    """As plain data, so that a newer service's fields are kept."""
    snapshot = from_json(content)
    if not isinstance(snapshot, dict) or "format" not in snapshot:
        raise ValueError("Not a snapshot")
    return snapshot


def no_content(content: bytes) -> None:
    if content:
        raise ValueError("Not an empty response")


def packed_rows(rows: Any) -> Any:
    """Anything but a NumPy matrix of doubles stays as it is."""
    if getattr(rows, "ndim", None) != 2 or getattr(rows, "dtype", None) != "float64":
        return rows
    content = rows.astype("<f8", copy=False).tobytes()
    return {"columns": rows.shape[1], "float64": b64encode(content).decode()}


def packed_record(operator: Any, accepted: Any, log_alpha: Any) -> dict[str, Any]:
    """A record that does not fit, as with a None in it, goes as lists for the service to judge."""
    operator, accepted, log_alpha = map(_listed, (operator, accepted, log_alpha))
    with suppress(struct.error, TypeError):
        place_of = {key: place for place, key in enumerate(dict.fromkeys(operator))}
        if place_of and not isinstance(operator, str) and all(isinstance(k, str) for k in place_of):
            rows, places = len(operator), map(place_of.__getitem__, operator)
            return {
                "operator": {"ids": list(place_of), "uint16": _base64(f"<{rows}H", places)},
                "accepted": {"uint8": _base64(f"<{rows}B", accepted)},
                "log_alpha": {"float64": _base64(f"<{rows}d", log_alpha)},
            }
    return {"operator": operator, "accepted": accepted, "log_alpha": log_alpha}


def _base64(layout: str, numbers: Iterable[Any]) -> str:
    return b64encode(struct.Struct(layout).pack(*numbers)).decode()


def _listed(column: Any) -> Any:
    if hasattr(column, "tolist"):
        return column.tolist()
    return list(column) if isinstance(column, Iterator) else column


def _plain(value: Any) -> Any:
    if hasattr(value, "to_numpy"):  # A data frame.
        value = value.to_numpy()
    return value.tolist() if hasattr(value, "tolist") else dict(value)
