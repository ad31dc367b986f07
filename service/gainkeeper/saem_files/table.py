"""A table of numbers under a row of names, as programs and spreadsheets save it."""

from collections.abc import Sequence
from itertools import zip_longest
from math import isfinite
from typing import NamedTuple

import numpy as np

from gainkeeper.errors import RefusalError, invalid, quote
from gainkeeper.numerics.arrays import Floats
from gainkeeper.saem_files.layout import Layout, Line, cells_of, find_layout
from gainkeeper.saem_files.programs import matches
from gainkeeper.schemas import limits


class Table(NamedTuple):
    names: list[str]
    values: Floats
    line_numbers: list[int]


def read_table(lines: Sequence[Line], unread: str) -> Table:
    """The columns whose names match `unread` may hold anything, and are given as 0."""
    if not (layout := find_layout(lines)):
        raise unreadable(
            "There is no row of names with a row of as many numbers under it. Give a table with a "
            "column for each parameter and a row for each iteration."
        )
    separator, names, first_row = layout
    lines = lines[first_row:]
    if len(names) > limits.FIT_COLUMNS or len(names) * len(lines) > limits.FIT_NUMBERS:
        message = (
            f"A fit's table holds at most {limits.FIT_COLUMNS:,} columns and "
            f"{limits.FIT_NUMBERS:,} numbers. Leave out some parameters, or some iterations."
        )
        raise invalid("limit_exceeded", ("files",), message)

    skipped = {c for c, name in enumerate(names) if not name or matches(unread, name)}
    rows = [row for _, row in lines]
    decimal_commas = separator != "," and not any("." in row for row in rows)
    try:
        values = np.loadtxt(
            (row.replace(",", ".") for row in rows) if decimal_commas else rows,
            delimiter=None if separator == " " else separator,
            quotechar='"',
            comments=None,
            converters=dict.fromkeys(skipped, lambda _: 0),
            ndmin=2,
        )
    except ValueError:
        values = np.empty((0, 0))
    if values.shape != (len(rows), len(names)) or not np.isfinite(values).all():
        read = ["" if column in skipped else name for column, name in enumerate(names)]
        raise _first_fault(lines, layout._replace(names=read), decimal_commas)
    kept = [column for column, name in enumerate(names) if name]
    return Table([names[c] for c in kept], values[:, kept], [number for number, _ in lines])


def _first_fault(lines: Sequence[Line], layout: Layout, decimal_commas: bool) -> RefusalError:
    for number, row in lines:
        cells = cells_of(row.replace(",", ".") if decimal_commas else row, layout.separator)
        for name, cell in zip_longest(layout.names, cells):
            if name is None or cell is None:
                return unreadable(
                    f"Line {number:,} has {len(cells):,} cells, but the rows have "
                    f"{len(layout.names):,}: {quote(row.strip())}. Remove or complete it."
                )
            if name and not _is_finite(cell):
                return unreadable(
                    f"On line {number:,}, {quote(name)} is {quote(cell)}. {_remedy(cell)}"
                )
    return unreadable("The rows cannot be read as numbers. Save the table again, as plain CSV.")


def _is_finite(cell: str) -> bool:
    try:
        return isfinite(float(cell))
    except ValueError:
        return False


def _remedy(cell: str) -> str:
    if cell.lower().lstrip("+-") in ("", "na", "nan", "inf", "infinity"):
        return "If the fit failed there, run it again from other starts. If not, remove the row."
    if "," in cell:
        return "Write all numbers with a decimal point, and without a thousands separator."
    return "Keep only a column of plain numbers for each parameter, and a row for each iteration."


def unreadable(message: str) -> RefusalError:
    return invalid("invalid_table", ("files",), message)
