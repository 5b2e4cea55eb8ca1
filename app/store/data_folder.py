"""Whether this process can still use ALLY_DATA_DIR."""

import os

from app.credentials import credentials_file
from app.settings import Settings
from app.store.database import Database
from app.store.outage import disk_is_full


def has_lost_credentials(settings: Settings) -> bool:
    """For a process that works as an App. It has the key in memory, so nothing fails yet."""
    return not (settings.app_id or os.path.exists(credentials_file(settings)))


def restore(settings: Settings, database: Database) -> str | None:
    """Make a deleted folder again, unless the database was in it. Returns what is still wrong."""
    if database.has_lost_file():
        return "ALLY_DATA_DIR has lost its database: restore it, and restart"
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return "the disk is full" if disk_is_full(settings.data_dir) else None
    except OSError as error:
        return f"ALLY_DATA_DIR cannot be used: {error.strerror}"
