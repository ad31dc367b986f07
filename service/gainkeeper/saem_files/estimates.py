"""From a convergence file to a fit's estimates and phases."""

import json
import re
from collections import Counter
from io import BytesIO, TextIOWrapper
from itertools import islice
from typing import NamedTuple

import numpy as np

from gainkeeper.diagnostics.windows import Counts
from gainkeeper.errors import info, invalid, quote
from gainkeeper.numerics.arrays import Floats
from gainkeeper.saem_files.layout import Line, lines_of
from gainkeeper.saem_files.programs import MONOLIX, NONMEM, SAEMIX, Program, matches, program_of
from gainkeeper.saem_files.table import Table, read_table, unreadable
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import Finding

_NONMEM_TITLE = re.compile(r"\W*TABLE NO\.[^:]*:? *([^:]*)")
_NONMEM_HEADER = re.compile(r"\W*ITERATION\W.*OBJ")
_NONMEM_RESULTS = -1_000_000_000
_ITERATION = "iter(ations?)?"
_OBJECTIVE = f"objf|{NONMEM.mark}|{MONOLIX.mark}"
_NO_PARAMETER = f"{_ITERATION}|phase|{_OBJECTIVE}"


class Estimates(NamedTuple):
    program: Program
    names: list[str]
    iterations: Counts
    values: Floats
    """A row for each of the iterations."""
    explored: int
    """The last iteration of exploration."""
    notes: list[Finding]


def read_estimates(content: bytes, exploration: str) -> Estimates:
    text = TextIOWrapper(BytesIO(content), json.detect_encoding(content), errors="replace")
    lines, notes = _saem_lines(lines_of(islice(text, limits.ROWS)))
    if text.readline():
        message = f"A fit's file holds at most {limits.ROWS:,} lines. Keep every tenth iteration."
        raise invalid("limit_exceeded", ("files",), message)
    table = read_table(lines, unread=_OBJECTIVE)
    program = program_of(table.names)
    columns = [c for c, name in enumerate(table.names) if not matches(_NO_PARAMETER, name)]
    names = [table.names[column][: limits.NAME_LENGTH] for column in columns]
    if not names:
        raise unreadable("No column holds a parameter. Give a column for each.")
    if (twice := Counter(names).most_common(1)[0])[1] > 1:
        raise unreadable(
            f"Two columns are named {quote(twice[0])}. Give each its own name, in the row just "
            "above the numbers."
        )

    iterations = _iterations(table, program)
    explored = _end_of_exploration(table, program, iterations, exploration)
    values = table.values[: len(iterations), columns]
    return Estimates(program, names, iterations, values, explored, notes)


def _saem_lines(lines: list[Line]) -> tuple[list[Line], list[Finding]]:
    """NONMEM writes a table for each estimation step. Other files have one table."""
    headers = [index for index, (_, line) in enumerate(lines) if _NONMEM_HEADER.match(line)]
    if not headers:
        return lines, []
    of_saem = [index for index in headers if "SAEMOBJ" in lines[index][1]]
    if not of_saem:
        titles = (match[1] for _, line in lines if (match := _NONMEM_TITLE.match(line)))
        message = (
            f"This NONMEM file has no SAEM table, only {quote(', '.join(titles) or 'others')}. "
            "Give the .ext file of a run with `METHOD=SAEM`."
        )
        raise invalid("invalid_table", ("files",), message)
    first = of_saem[-1]
    end = next((index for index in headers if index > first), len(lines))
    message = f"The file has {len(of_saem)} SAEM tables. This is about the last one."
    notes = [info("several_fits", (), message)] if len(of_saem) > 1 else []
    return [line for line in lines[first:end] if not _NONMEM_TITLE.match(line[1])], notes


def _column(table: Table, pattern: str) -> Floats | None:
    found = (column for column, name in enumerate(table.names) if matches(pattern, name))
    return next((table.values[:, column] for column in found), None)


def _iterations(table: Table, program: Program) -> Counts:
    numbers = _column(table, _ITERATION)
    if numbers is None:  # saemix begins with a row of starts.
        return np.arange(len(table.values)) + (program is not SAEMIX)
    if program is NONMEM:
        numbers = numbers[: np.argmax(np.append(numbers, _NONMEM_RESULTS) <= _NONMEM_RESULTS)]
        if not len(numbers):
            raise unreadable("The table has results, but no iterations. Give the run's .ext file.")
    sound = (
        (numbers % 1 == 0) & (np.abs(numbers) < 1e9) & np.append(True, numbers[1:] > numbers[:-1])
    )
    if not sound.all():
        row = int(sound.argmin())
        raise unreadable(
            f"Line {table.line_numbers[row]:,} has iteration {numbers[row]:g}. Give one fit, with "
            "one row for each iteration, in rising order of whole numbers."
        )
    iterations = numbers.astype(np.int64)
    burn_in = iterations[iterations < 0]
    if program is NONMEM and len(burn_in) > 1:  # If it ends early, its count jumps to 0.
        iterations[: len(burn_in)] += max(0, -burn_in[-1] - np.diff(burn_in).max())
    return iterations


def _end_of_exploration(table: Table, program: Program, iterations: Counts, given: str) -> int:
    phases = _column(table, "phase")
    if program is not NONMEM and phases is None:
        if not given:
            raise invalid(
                "missing_field",
                ("exploration",),
                "This table does not say where smoothing begins. Give `exploration` "
                f"(`--exploration` in the command), which is {program.exploration}.",
            )
        if not re.fullmatch(r"\s*\d{1,9}\s*", given) or int(given) > iterations[-1]:
            message = (
                f"Give {program.exploration} as a whole number, up to the table's last iteration, "
                f"{iterations[-1]}. This is {quote(given)}."
            )
            raise invalid("invalid_value", ("exploration",), message)
        return int(given)
    if given:
        message = "This file gives its own phases. Leave out `exploration`."
        raise invalid("invalid_value", ("exploration",), message)
    if phases is None:
        return 0
    if not (sound := np.isin(phases, (0, 1, 2)) & (phases == np.maximum.accumulate(phases))).all():
        raise unreadable(
            f"Line {table.line_numbers[sound.argmin()]:,} has phase {phases[sound.argmin()]:g}. "
            "Give 1 for exploration, and then 2 for smoothing."
        )
    return int(iterations[phases < 2].max(initial=iterations[0]))
