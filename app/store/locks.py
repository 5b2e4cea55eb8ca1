"""What a write transaction locks, so that its code can read, decide and write without races.

SQLite has one writer at a time, and needs none of this. On PostgreSQL these are advisory locks,
held until the transaction ends. Installation 0 stands for whatever belongs to no installation.
"""

from typing import NamedTuple

from sqlalchemy import Connection

# Every write holds this one shared, unless it locks everything.
_EVERYTHING = 0x616C6C79
_ADMISSION = _EVERYTHING + 1
# PostgreSQL keeps keys of two integers apart from keys of one. Ids that collide only share a lock.
_INSTALLATION, _REPOSITORY, _SHARD = _EVERYTHING, _EVERYTHING + 1, _EVERYTHING + 2
_SHARED = f"pg_advisory_xact_lock_shared({_EVERYTHING})"
SHARDS = 64


class Lock(NamedTuple):
    calls: str
    """The SQL that takes it."""
    installation_id: int | None = None
    """None for a lock that all installations share."""


EVERYTHING = Lock(f"pg_advisory_xact_lock({_EVERYTHING})")
# An admission goes on to lock each installation that it serves. Reviews also take turns across
# processes, which keeps the order between installations exact.
REVIEW_ADMISSION = Lock(f"{_SHARED}, pg_advisory_xact_lock({_ADMISSION})")
OTHER_ADMISSION = Lock(_SHARED, installation_id=-1)


def of(installation_id: int, repository_id: int = 0) -> Lock:
    """The repository is locked too, since two installations write to it during a transfer."""
    calls = [_SHARED, f"pg_advisory_xact_lock({_key(_INSTALLATION, installation_id)})"]
    if repository_id:
        calls.append(f"pg_advisory_xact_lock({_key(_REPOSITORY, repository_id)})")
    return Lock(", ".join(calls), installation_id)


def begin(connection: Connection, lock: Lock | None) -> None:
    """Note what a new transaction holds."""
    exclusive = lock is EVERYTHING or connection.dialect.name == "sqlite"
    connection.info["exclusive"] = exclusive
    connection.info["installations"] = {lock and lock.installation_id}
    # Only one of these runs at a time, so it needs no lock for a shard.
    connection.info["shard"] = 0 if exclusive or lock is REVIEW_ADMISSION else None


def add(connection: Connection, installation_id: int) -> None:
    """Lock one more installation, before reading its rows. A deadlock restarts the transaction."""
    if not _holds(connection, installation_id):
        connection.exec_driver_sql(f"SELECT {of(installation_id).calls}")
        connection.info["installations"].add(installation_id)


def try_add(connection: Connection, installation_id: int) -> bool:
    """Like `add`, but gives False instead of waiting."""
    if not _holds(connection, installation_id):
        call = f"SELECT pg_try_advisory_xact_lock({_key(_INSTALLATION, installation_id)})"
        if not connection.exec_driver_sql(call).scalar():
            return False
        connection.info["installations"].add(installation_id)
    return True


def try_add_repository(connection: Connection, repository_id: int) -> bool:
    call = f"SELECT pg_try_advisory_xact_lock({_key(_REPOSITORY, repository_id)})"
    if connection.info["exclusive"] or not repository_id:
        return True
    return bool(connection.exec_driver_sql(call).scalar())


def shard(connection: Connection) -> int:
    """A number below SHARDS that no other transaction has, or 0 if all others are taken."""
    if connection.info["shard"] is None:
        free = f"pg_try_advisory_xact_lock({_SHARD}, n)"
        first = f"SELECT n FROM generate_series(1, {SHARDS - 1}) n WHERE {free} LIMIT 1"
        connection.info["shard"] = connection.exec_driver_sql(first).scalar() or 0
    return int(connection.info["shard"])


def _holds(connection: Connection, installation_id: int) -> bool:
    return bool(connection.info["exclusive"] or installation_id in connection.info["installations"])


def _key(space: int, number: int) -> str:
    return f"{space}, {number % 2**31}"


NO_INSTALLATION = of(0)
