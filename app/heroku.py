"""Heroku, where the disk does not outlive the process."""

import os

from app.settings import Settings, SettingsError


def on_heroku() -> bool:
    return bool(os.environ.get("DYNO"))


def require_persistent_storage(settings: Settings) -> None:
    if on_heroku() and not settings.database_url:
        raise SettingsError(
            "DATABASE_URL must be set on Heroku, which wipes a dyno's disk at least once a day. "
            "Add a database: heroku addons:create heroku-postgresql"
        )
