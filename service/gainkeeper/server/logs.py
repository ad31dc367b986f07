"""One line per event on standard error: JSON for programs, text for people.

Callers' text goes in a record's `extra` fields, which both formats escape.
"""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Any

from gainkeeper.server.settings import Settings

_NOT_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message"}


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    return {key: value for key, value in vars(record).items() if key not in _NOT_FIELDS}


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage().strip(),
            **_fields(record),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class _TextLines(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        head = f"{self.formatTime(record, '%X')} {record.levelname:7} {record.message.strip()}"
        return "  ".join([head, *(f"{key}={value!r}" for key, value in _fields(record).items())])


def configure(settings: Settings) -> None:
    as_text = settings.log_format == "text" or (
        settings.log_format == "auto" and sys.stderr.isatty()
    )
    handler = logging.StreamHandler()
    handler.setFormatter(_TextLines() if as_text else _JsonLines())
    # Libraries stay at warnings: their debug lines may quote headers and bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("gainkeeper").setLevel(settings.log_level.upper())
    logging.captureWarnings(True)
