"""Where a table begins in a file, and what separates its cells. It needs no NumPy."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

Line = tuple[int, str]
"""Its number in the file, and its text."""

_SEPARATORS = ("\t", ";", "|", ",", " ")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?|NA|NaN|-?Inf")
_CONTENT = re.compile(r'[^\s;,|"]')
_MATRIX_ENTRY = re.compile(r'(?<![\w"])\w+\(\d+,\d+\)(?!")')
"""NONMEM leaves `OMEGA(2,1)` without quotes even between commas."""
_TITLE_LINES = 50
# What R, pandas and readr call a column of row names; and nlmixr2's only column of text.
_NO_DATA = re.compile(r"|X|rownames?|Unnamed: 0|\.\.\.1|type")


class Layout(NamedTuple):
    separator: str
    names: list[str]
    """One for each cell of a row; empty for a column that holds no data."""
    first_row: int


def lines_of(text: Iterable[str]) -> list[Line]:
    """Without empty rows and comments."""
    lines = enumerate(text, 1)
    return [(n, line) for n, line in lines if _CONTENT.search(line) and line[0] != "#"]


def cells_of(line: str, separator: str) -> list[str]:
    text = line.strip() if separator == " " else line.rstrip("\n")
    try:
        (cells,) = csv.reader([text], delimiter=separator, skipinitialspace=True)
    except csv.Error:  # A cell of over 128 KiB, as under the wrong separator.
        return [text]
    return [cell.strip() for cell in cells]


def _are_numbers(cells: Sequence[str]) -> bool:
    """Mostly, and apart from a row's name."""
    filled = [cell for cell in cells[len(cells) > 1 :] if cell]
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in filled) > len(filled)


def find_layout(lines: Sequence[Line]) -> Layout | None:
    """The header is the first line that has a row of as many numbers under it."""
    for index in range(1, min(len(lines), _TITLE_LINES)):
        (_, header), (_, row) = lines[index - 1 : index + 1]
        header = _MATRIX_ENTRY.sub(r'"\g<0>"', header)
        for separator in [s for s in _SEPARATORS if s in row.strip()] or [","]:
            if names := _names(cells_of(header, separator), cells_of(row, separator)):
                return Layout(separator, names, index)
    return None


def _names(header: list[str], row: list[str]) -> list[str]:
    """One for each cell of the row, or none if the two do not fit."""
    if not (0 <= len(row) - len(header) <= 1 and _are_numbers(row) and not _are_numbers(header)):
        return []
    names = [""] * (len(row) - len(header)) + header  # R's write.table gives row names no name.
    if not _NUMBER.fullmatch(row[0]):
        names[0] = ""
    return ["" if _NO_DATA.fullmatch(name) else name for name in names]


def is_table(head: str) -> bool:
    return find_layout(lines_of(head.splitlines())) is not None
