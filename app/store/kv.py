"""A key-value store, and a set of the keys that have been seen."""

import secrets
import time
from typing import Any

from sqlalchemy import Connection, select

from app.store.database import insert_new, upsert
from app.store.tables import facts, seen


def mark_seen(connection: Connection, key: str) -> bool:
    return insert_new(connection, seen, key=key, at=time.time())


def was_seen(connection: Connection, key: str) -> bool:
    return connection.scalar(select(seen.c.at).where(seen.c.key == key)) is not None


def forget_seen(connection: Connection, key: str) -> None:
    connection.execute(seen.delete().where(seen.c.key == key))


def recall(connection: Connection, key: str) -> Any:
    return connection.scalar(select(facts.c.value).where(facts.c.key == key))


def remember(connection: Connection, key: str, value: object) -> None:
    upsert(connection, facts, {"key": key}, value=value)


def prove_writable(connection: Connection) -> None:
    """A full disk still reads, and still rewrites a row. It cannot add one of a delivery's size."""
    key = f"probe:{secrets.token_hex(8)}"
    connection.execute(facts.insert(), {"key": key, "value": secrets.token_hex(16_384)})
    connection.execute(facts.delete().where(facts.c.key == key))
