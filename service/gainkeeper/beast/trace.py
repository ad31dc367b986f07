"""A trace log's slowest columns, and the operators that move them."""

import io
import json
import re
from collections.abc import Callable, Iterator
from math import ceil
from typing import BinaryIO

import numpy as np

from gainkeeper.beast.elements import Element
from gainkeeper.beast.model import ModelGraph
from gainkeeper.beast.remedies import NAMED, TUNE, listed
from gainkeeper.errors import RefusalError, info, invalid, quote, warning
from gainkeeper.numerics.arrays import Floats
from gainkeeper.numerics.ess import ENOUGH_ESS, effective_sample_sizes
from gainkeeper.schemas import limits
from gainkeeper.schemas.beast import TraceColumn, TraceSummary
from gainkeeper.schemas.findings import Finding

_BURN_IN = 0.1
_FEWEST_ROWS = 20
_SLOWEST = 10
_NUMBER = re.compile(r"\s*[-−]?(NaN|Infinity|[\d.]+(,\d+)?([eE][+-]?\d+)?)\s*")
"""Also as a spreadsheet may write it: such a column is refused, not passed over as text."""
_MOST_NODES = 3
"""A column that depends on more, such as the posterior, points to no operator."""


def summarise(log: BinaryIO, movers: Callable[[str], list[str]] | None = None) -> TraceSummary:
    names, rows, table = _read(log)
    sizes = effective_sample_sizes(table[int(_BURN_IN * len(table)) :, 1:])
    slowest = [i for i in np.argsort(sizes, kind="stable")[:_SLOWEST] if np.isfinite(sizes[i])]
    return TraceSummary(
        rows=rows,
        last_sample=int(table[-1, 0]) if rows else 0,
        slowest=[
            TraceColumn(name=name, ess=sizes[i], operators=movers(name) if movers else [])
            for i in slowest
            if (name := names[i + 1][: limits.NAME_LENGTH]) and rows >= _FEWEST_ROWS
        ],
    )


def judge(trace: TraceSummary, chain_length: int | None, *, can_tune: bool) -> Finding:
    """A run that has not ended is judged by the ESS that it is heading for."""
    if not trace.slowest:
        message = f"The log has {trace.rows} rows, and no column that can be judged yet."
        return info("short_log", ("log",), message)
    least = trace.slowest[0].ess
    shown = [c for c in trace.slowest[:NAMED] if c.ess < ENOUGH_ESS] or trace.slowest[:1]
    text = (
        f"After {trace.last_sample:,} steps, less a tenth, the slowest columns are: "
        + "; ".join(
            f"{quote(c.name)}, ESS {c.ess:,.0f}"
            + (f", moved by {listed(c.operators)}" if c.operators else "")
            for c in shown
        )
    )
    if least >= ENOUGH_ESS:
        return info("slowest_columns", ("log",), f"{text}.")
    needed = float(f"{trace.last_sample * ENOUGH_ESS / least:.2g}")
    text += f". At this pace an ESS of {ENOUGH_ESS} takes at least {needed:,.0f} steps."
    if needed <= (chain_length or 0) and trace.last_sample < (chain_length or 0):
        return info("slowest_columns", ("log",), text)
    remedy = f"Run longer, or set the weights with {TUNE} or `run`." if can_tune else "Run longer."
    return warning("low_ess", ("log",), f"{text} {remedy}")


def _read(log: BinaryIO) -> tuple[list[str], int, Floats]:
    """The numeric columns' names, the number of rows, and evenly spaced rows up to the last."""
    lines = _rows(log)
    names = next(lines, "").rstrip().split("\t")
    if not 1 < len(names) <= limits.LOG_COLUMNS:
        raise _unreadable(f"it must have 2 to {limits.LOG_COLUMNS:,} columns, with tabs between")
    rows = sum(1 for _ in lines)
    stride = max(1, ceil(rows * len(names) / limits.LOG_NUMBERS))
    kept = [row for i, row in enumerate(_rows(log)) if i and (rows - i) % stride == 0]
    if not kept:
        return names, 0, np.empty((0, len(names)))
    ends = (enumerate(row.split("\t")[: len(names)]) for row in (kept[0], kept[-1]))
    numeric = sorted({0} | {i for cells in ends for i, cell in cells if _NUMBER.fullmatch(cell)})
    try:
        table = np.loadtxt(kept, delimiter="\t", usecols=numeric, ndmin=2, comments=None)
    except ValueError as cause:
        raise _unreadable(str(cause)[:200].rstrip(".")) from None
    if len(numeric) < 2 or not (np.abs(table[:, 0]) <= limits.COUNT).all():
        raise _unreadable("it needs whole sample numbers, and numbers such as 0.5 beside them")
    return [names[i] for i in numeric], rows, table


def _rows(log: BinaryIO) -> Iterator[str]:
    """A last line without its end is still being written."""
    log.seek(0)
    text = io.TextIOWrapper(log, json.detect_encoding(log.read(4)), "replace")
    text.seek(0)
    try:
        yield from (r for r in text if r.endswith("\n") and r.strip() and not r.startswith("#"))
    finally:
        text.detach()


def _unreadable(reason: str) -> RefusalError:
    message = f"The trace log cannot be read: {reason}. Give it as BEAST wrote it."
    return invalid("invalid_log", ("log",), message)


class ColumnMovers:
    """BEAST heads a column with an id, less the part of `.s:partition` that all columns share."""

    def __init__(self, model: ModelGraph) -> None:
        self._model = model
        loggers = model.inputs(model.chain, "logger")
        self._logged = [logged for logger in loggers for logged in model.inputs(logger, "log")]
        self._named = [e for e in dict.fromkeys([*self._logged, *model.state_nodes]) if e.id]

    def __call__(self, column: str) -> list[str]:
        model = self._model
        nodes = {node for source in self._sources(column) for node in model.state_nodes_of(source)}
        movers = {member for node in nodes for member in model.movers(node)}
        holders = {holder for node in nodes for holder in model.users(node)}
        ranked = sorted(movers, key=lambda m: (m.element not in holders, -(m.share or 0), m.key))
        return [member.key for member in ranked] if len(nodes) <= _MOST_NODES else []

    def _sources(self, column: str) -> list[Element]:
        if re.match(r"(logP\()?mrca|(height|monophyletic)\(", column):
            return [e for e in self._logged if self._model.class_of(e).endswith("MRCAPrior")]
        fits = {element: _fit(element.id or "", column) for element in self._named}
        best = max(fits.values(), default=(0, 0))
        return [element for element, fit in fits.items() if fit == best and best[0]]


def _fit(element_id: str, column: str) -> tuple[int, int]:
    """How much of the id's stem the column starts with, and then of its partition."""
    stem, *partition = re.split(r"\.[cst]:", element_id, maxsplit=1)
    rest = column.removeprefix(stem)
    if rest == column or rest[:1].isalpha():
        return 0, 0
    name = "".join(partition)
    ends = (len(name) - i for i in range(len(name)) if f"{rest}.".startswith(f".{name[i:]}."))
    return len(stem), len(name) if name in rest else next(ends, 0)
