"""Tells an unavailable database or a full disk from an error in the job itself."""

import errno
import logging
import os
import shutil
import sqlite3
from pathlib import Path

from sqlalchemy import exc

from reviewers.types.problems import ReviewError

_FULL_BELOW_BYTES = 4 * 1024**2
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT)
_SQLITE = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}
# Connection, read-only after a failover, idle too long, deadlock, resources, lock, shutdown, I/O.
_POSTGRESQL = ("08", "25006", "25P03", "40", "53", "55P03", "57", "58")


def is_outage(error: BaseException) -> bool:
    if isinstance(error, exc.DBAPIError):
        return error.connection_invalidated or _is_driver_outage(error)
    if isinstance(error, ReviewError) and error.problem.code in ("GIT_FAILED", "ANALYZER_FAILED"):
        # A child process reports the error only as text.
        return any(os.strerror(number) in error.problem.detail for number in _NO_SPACE)
    if isinstance(error, OSError):
        return error.errno in (*_NO_SPACE, errno.EROFS, errno.EIO)
    return isinstance(error, exc.TimeoutError)


def unless_outage(record: logging.LogRecord) -> bool:
    """A log filter. An outage is logged once, by the heartbeat, and not for each failed write."""
    error = record.exc_info and record.exc_info[1]
    return not (error and is_outage(error))


def disk_is_full(folder: Path, below: int = _FULL_BELOW_BYTES) -> bool:
    try:
        usage = shutil.disk_usage(folder)
    except FileNotFoundError:
        return False
    # Some network file systems report no size at all.
    return usage.total > 0 and usage.free < below


def _is_driver_outage(error: exc.DBAPIError) -> bool:
    if isinstance(error.orig, sqlite3.Error):
        return getattr(error.orig, "sqlite_errorcode", 0) & 0xFF in _SQLITE
    state: str | None = getattr(error.orig, "sqlstate", None)
    return state.startswith(_POSTGRESQL) if state else isinstance(error, exc.OperationalError)
