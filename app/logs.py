"""Logs: one JSON object a line, or plain lines on a terminal. Secrets are masked in both."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime

from reviewers.secrets import mask

_context: ContextVar[dict[str, object] | None] = ContextVar("log_context", default=None)
_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def bind(**fields: object) -> None:
    """Add fields to every later line of this task."""
    _context.set((_context.get() or {}) | fields)


class _Formatter(logging.Formatter):
    def __init__(self, plain: bool) -> None:
        super().__init__()
        self._plain = plain

    def format(self, record: logging.LogRecord) -> str:
        extra = {name: value for name, value in vars(record).items() if name not in _BUILT_IN}
        fields = (_context.get() or {}) | extra
        message = mask(super().format(record))
        moment = datetime.fromtimestamp(record.created, UTC)
        level = record.levelname.lower()
        if self._plain:
            pairs = " ".join(f"{name}={value}" for name, value in fields.items())
            return f"{moment.astimezone():%H:%M:%S} {level:7} {message}  {pairs}".rstrip()
        line = {"time": moment.isoformat(timespec="milliseconds"), "level": level}
        return json.dumps(line | {"message": message} | fields, default=str)


def configure(level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(plain=sys.stderr.isatty()))
    # Libraries stay at warnings: their debug lines hold prompts and headers.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("app", "reviewers"):
        logging.getLogger(package).setLevel(level.upper())
