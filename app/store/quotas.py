"""GitHub's rate limits as the workers last saw them, for the installations with the least left."""

from collections.abc import Mapping

from sqlalchemy import Connection

from app.store import kv

MAX_INSTALLATIONS = 20
_FACT = "quotas"
# GitHub refills a quota every hour.
_FRESH_SECONDS = 3600


def record(connection: Connection, remaining: Mapping[int, int], now: float) -> None:
    known = _fresh(connection, now) | {key: (left, now) for key, left in remaining.items()}
    lowest = sorted(known.items(), key=lambda item: item[1])[:MAX_INSTALLATIONS]
    kv.remember(connection, _FACT, [[key, left, at] for key, (left, at) in lowest])


def lowest(connection: Connection, now: float) -> dict[int, int]:
    return {key: left for key, (left, _) in _fresh(connection, now).items()}


def _fresh(connection: Connection, now: float) -> dict[int, tuple[int, float]]:
    stored = kv.recall(connection, _FACT) or []
    return {key: (left, at) for key, left, at in stored if now - at < _FRESH_SECONDS}
