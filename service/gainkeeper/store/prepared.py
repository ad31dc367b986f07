"""Statements compiled once and then handed straight to the driver.

For the small statements of a report, SQLAlchemy's usual path costs several times what the database
does.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import ClauseElement, Connection, Dialect
from sqlalchemy.exc import DBAPIError
from sqlalchemy.sql.compiler import SQLCompiler

Row = Mapping[str, Any]


def execute(connection: Connection, statement: ClauseElement, rows: Sequence[Row]) -> Any:
    """Run the statement once per row, and give the driver's cursor.

    All rows have the same keys, and give every parameter.
    """
    text, bind = _prepare(statement, tuple(rows[0]), connection.dialect)
    driver_error = connection.dialect.loaded_dbapi.Error
    try:
        cursor = connection.connection.cursor()
        if len(rows) == 1:
            cursor.execute(text, bind(rows[0]))
        else:
            cursor.executemany(text, [bind(row) for row in rows])
    except driver_error as failure:
        raise DBAPIError.instance(text, None, failure, driver_error) from failure
    return cursor


@lru_cache(maxsize=1024)
def _prepare(
    statement: ClauseElement, keys: tuple[str, ...], dialect: Dialect
) -> tuple[str, Callable[[Row], Any]]:
    compiled = statement.compile(dialect=dialect, column_keys=list(keys))
    assert isinstance(compiled, SQLCompiler)
    names = compiled.positiontup or keys
    converters = [
        (name, compiled.binds[name].type.dialect_impl(dialect).bind_processor(dialect))
        for name in names
    ]

    def bind(row: Row) -> Any:
        values = [convert(row[name]) if convert else row[name] for name, convert in converters]
        return tuple(values) if compiled.positional else dict(zip(names, values, strict=True))

    return compiled.string, bind
