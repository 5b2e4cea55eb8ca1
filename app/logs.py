"""Logs: one JSON object a line, or plain lines on a terminal. Secrets are masked in both."""

import json
import logging
import os
import re
import sys
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from urllib.parse import unquote

from reviewers.source.secrets import MASK, mask

_context: ContextVar[dict[str, object] | None] = ContextVar("log_context", default=None)
_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_SECRET_NAME = re.compile(r"(KEY|SECRET|TOKEN|PASSWORD)$")
_URL_PASSWORD = re.compile(r"://[^:/@]*:(.+)@")
# A shorter one would also hide ordinary words.
_SHORTEST_SECRET = 8
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def bind(**fields: object) -> None:
    """Add fields to every later line of this task."""
    _context.set((_context.get() or {}) | fields)


def bound(name: str) -> object:
    return (_context.get() or {}).get(name)


class Formatter(logging.Formatter):
    def __init__(self, environment: Mapping[str, str], *, plain: bool) -> None:
        super().__init__()
        self._plain = plain
        self._secrets = _secrets_in(environment)

    def format(self, record: logging.LogRecord) -> str:
        extra = {name: value for name, value in vars(record).items() if name not in _BUILT_IN}
        fields = {
            name: value if isinstance(value, int | float | None) else self._masked(str(value))
            for name, value in ((_context.get() or {}) | extra).items()
        }
        message = self._masked(super().format(record))
        moment = datetime.fromtimestamp(record.created, UTC)
        level = record.levelname.lower()
        if self._plain:
            pairs = " ".join(f"{name}={value}" for name, value in fields.items())
            text = f"{moment.astimezone():%H:%M:%S} {level:7} {message}  {pairs}".rstrip()
            return _CONTROL.sub("?", text)
        line = {"time": moment.isoformat(timespec="milliseconds"), "level": level}
        return json.dumps(line | {"message": message} | fields)

    def _masked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return mask(text)


def configure(level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(Formatter(os.environ, plain=sys.stderr.isatty()))
    # Libraries stay at warnings: their debug lines hold prompts and headers.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for package in ("app", "reviewers"):
        logging.getLogger(package).setLevel(level.upper())


def _secrets_in(environment: Mapping[str, str]) -> list[str]:
    """The operator's own secrets have no telltale format, so they are known by their values."""
    found = {value.strip() for name, value in environment.items() if _SECRET_NAME.search(name)}
    if password := _URL_PASSWORD.search(environment.get("DATABASE_URL", "")):
        found |= {password[1], unquote(password[1])}
    return sorted((it for it in found if len(it) >= _SHORTEST_SECRET), key=len, reverse=True)
