"""Transactions, off the event loop.

A write holds a lock from `locks` throughout, so it must stay short: transactions are plain
functions that cannot await anything.
"""

import asyncio
import os
import sqlite3
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, cast
from weakref import WeakValueDictionary

from sqlalchemy import URL, Connection, Engine, Insert, Table, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from app.settings import Settings, SettingsError
from app.store import locks
from app.store.records import PullRef

if TYPE_CHECKING:
    from sqlalchemy.dialects import sqlite


P = ParamSpec("P")
T = TypeVar("T")
Work = Callable[Concatenate[Connection, P], T]

# One for each of a Database's threads. With the job engine's two that makes nine for a process,
# so two processes fit in the 20 that a small hosted PostgreSQL allows.
_CONNECTIONS = 7
_DEADLOCK = "40P01"
_BUSY_SECONDS = 8
# GitHub waits ten seconds for a webhook's answer.
_APPEND_SECONDS = 9
_MAX_APPENDS = 100
# PostgreSQL then ends the transaction of a process that froze in it, which frees its locks.
FROZEN_AFTER = "5s"
_POSTGRESQL_SETTINGS = {
    "idle_in_transaction_session_timeout": FROZEN_AFTER,
    # Statistics lag behind a burst, and a plan made for a short queue would read all of a long one.
    "enable_seqscan": "off",
    "jit": "off",
}
_CONFIGURE = "SELECT " + ", ".join(
    f"set_config('{name}', '{value}', true)" for name, value in _POSTGRESQL_SETTINGS.items()
)


class Database:
    def __init__(self, settings: Settings) -> None:
        try:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SettingsError(f"ALLY_DATA_DIR must be a folder to write in: {error}") from None
        self._on_sqlite = not settings.database_url
        self.engine = _sqlite(settings) if self._on_sqlite else postgresql_engine(settings)
        self._file = settings.sqlite_file
        self._opened: os.stat_result | None = None
        if self._on_sqlite:
            event.listen(self.engine, "first_connect", lambda *_: self._note_file())
        self.on_notify: Callable[[], object] = lambda: None
        self._lock_use: Counter[str] = Counter()
        self._counting = threading.Lock()
        readers, writers = (3, 1) if self._on_sqlite else (2, 3)
        self._writers = ThreadPoolExecutor(writers, "db-write")
        self._appender = ThreadPoolExecutor(1, "db-append")
        self._appends: deque[tuple[Callable[[Connection], object], Future[Any]]] = deque()
        self._heartbeats = ThreadPoolExecutor(1, "db-beat")
        self._readers = ThreadPoolExecutor(readers, "db-read")
        self._turns: WeakValueDictionary[int | None, asyncio.Lock] = WeakValueDictionary()
        # SQLite waits for its lock by sleeping; threads of one process can do better.
        self._one_writer: AbstractContextManager[object] = (
            threading.Lock() if self._on_sqlite else nullcontext()
        )

    def read_now(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Sees one moment's state throughout."""
        snapshot = f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {_CONFIGURE}"
        with self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN" if self._on_sqlite else snapshot)
            result = work(connection, *args, **kwargs)
            connection.commit()
        return result

    async def read(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await _on(self._readers, partial(self.read_now, work, *args, **kwargs))

    def write_now(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._write(locks.EVERYTHING, lambda c: work(c, *args, **kwargs))

    async def write(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Locks everything, so it is for rare writes, such as an operator's."""
        return await self.write_under(locks.EVERYTHING, work, *args, **kwargs)

    async def write_at(
        self, ref: PullRef, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Locks one installation. Others write meanwhile."""
        lock = locks.of(ref.installation_id, ref.repository_id)
        return await self.write_under(lock, work, *args, **kwargs)

    async def write_under(
        self, lock: locks.Lock, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        write = partial(self._write, lock, lambda c: work(c, *args, **kwargs))
        # An installation's writes keep their order, and however many wait, others wait for one.
        turn = self._turns.setdefault(lock.installation_id, asyncio.Lock())
        await turn.acquire()
        writing = _on(self._writers, write)
        writing.add_done_callback(lambda _: turn.release())
        return await asyncio.shield(writing)

    async def append(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A write that only adds rows, and so takes no lock.

        Raises TimeoutError where the database hangs. The rows may still be added later.
        """
        added = Future[T]()
        self._appends.append((lambda c: work(c, *args, **kwargs), added))
        self._appender.submit(self._append_waiting)
        adding = _unlogged(asyncio.wrap_future(added))
        return await asyncio.wait_for(asyncio.shield(adding), _APPEND_SECONDS)

    async def beat(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A worker's heartbeat, which no backlog of other writes may hold up."""
        write = partial(self._write, None, lambda c: work(c, *args, **kwargs))
        return await _on(self._heartbeats, write)

    def lock_use(self) -> Counter[str]:
        """This process's locking writes, and the microseconds for which each kind was held."""
        with self._counting:
            return self._lock_use.copy()

    def has_lost_file(self) -> bool:
        """SQLite goes on writing to a deleted or replaced file, and a restart loses all of that."""
        try:
            return bool(self._opened and not os.path.samestat(self._opened, self._file.stat()))
        except OSError:
            return True

    def _note_file(self) -> None:
        self._opened = self._file.stat()

    def close(self) -> None:
        for pool in (self._writers, self._appender, self._heartbeats, self._readers):
            pool.shutdown(cancel_futures=True)
        self.engine.dispose()

    def _append_waiting(self) -> None:
        """All in one transaction. One at a time, each would wait again for the other writers."""
        if not self._appends:
            return
        batch = [self._appends.popleft()]

        def add_all(connection: Connection) -> list[object]:
            while self._appends and len(batch) < _MAX_APPENDS:
                batch.append(self._appends.popleft())
            return [work(connection) for work, _ in batch]

        try:
            for (_, added), result in zip(batch, self._write(None, add_all), strict=True):
                added.set_result(result)
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
                return
            for work, added in batch:  # Only the one at fault may fail.
                try:
                    added.set_result(self._write(None, work))
                except Exception as own:
                    added.set_exception(own)

    def _write(self, lock: locks.Lock | None, work: Callable[[Connection], T]) -> T:
        while True:
            try:
                with self._one_writer:
                    return self._transact(lock, work)
            except DBAPIError as error:
                if getattr(error.orig, "sqlstate", None) != _DEADLOCK:
                    raise

    def _transact(self, lock: locks.Lock | None, work: Callable[[Connection], T]) -> T:
        begin = f"{_CONFIGURE}, {lock.calls}" if lock else _CONFIGURE
        with self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self._on_sqlite else begin)
            began = time.perf_counter_ns()
            locks.begin(connection, lock)
            connection.info["notify"] = False
            result = work(connection)
            connection.commit()
            held, notify = (time.perf_counter_ns() - began) // 1000, connection.info["notify"]
        if lock:
            kind = "global" if self._on_sqlite or lock.installation_id is None else "installation"
            with self._counting:
                self._lock_use.update({"writes": 1, kind: held})
        if notify:
            self.on_notify()
        return result


def notify_workers(connection: Connection) -> None:
    """Wake this process's worker once the transaction commits."""
    connection.info["notify"] = True


def allow_long_transaction(connection: Connection) -> None:
    """For the rare transaction that computes for long, so that PostgreSQL does not end it."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '5min'")


def insert_new(connection: Connection, table: Table, **values: object) -> bool:
    """Insert a row unless its key is taken, and say whether it was inserted."""
    statement = _unless_taken(connection.dialect.name, table)
    return connection.execute(statement, values).first() is not None


def upsert(
    connection: Connection, table: Table, key: dict[str, object], /, **values: object
) -> None:
    matching = (table.c[name] == value for name, value in key.items())
    if not connection.execute(table.update().where(*matching), values).rowcount:
        connection.execute(table.insert(), key | values)


def add_amounts(connection: Connection, table: Table, rows: Sequence[Mapping[str, object]]) -> None:
    """Insert each row or, where its key is taken, add its other columns to the stored ones."""
    connection.execute(_adding(connection.dialect.name, table), rows)


def _insert(dialect: str, table: Table) -> "sqlite.Insert":
    """Both dialects spell ON CONFLICT alike. Only the one in use is loaded."""
    return cast("sqlite.Insert", import_module(f"sqlalchemy.dialects.{dialect}").insert(table))


@cache
def _adding(dialect: str, table: Table) -> Insert:
    insert = _insert(dialect, table)
    added = {it.name: it + insert.excluded[it.name] for it in table.c if not it.primary_key}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=added)


@cache
def _unless_taken(dialect: str, table: Table) -> Insert:
    return _insert(dialect, table).on_conflict_do_nothing().returning(table.c[0])


def _on(pool: ThreadPoolExecutor, call: Callable[[], T]) -> asyncio.Future[T]:
    return _unlogged(asyncio.get_running_loop().run_in_executor(pool, copy_context().run, call))


def _unlogged(future: asyncio.Future[T]) -> asyncio.Future[T]:
    # A shielded write outlives a cancelled caller, and asyncio would log its error as unhandled.
    future.add_done_callback(lambda done: done.cancelled() or done.exception())
    return future


def postgresql_engine(settings: Settings, **options: Any) -> Engine:
    assert settings.database_url
    try:
        url = make_url(settings.database_url.get_secret_value())
    except (ArgumentError, ValueError):
        rule = "postgresql://USER:PASSWORD@HOST:PORT/NAME, with any @, : or / in a part escaped"
        raise SettingsError(f"DATABASE_URL must read {rule}.") from None
    # These notice a server that vanished without closing its connections. The URL may overrule.
    timeouts = {
        "connect_timeout": "5",
        "tcp_user_timeout": str(_BUSY_SECONDS * 1000),
        "keepalives_idle": "5",
        "keepalives_interval": "2",
    }
    return create_engine(
        url.set(drivername="postgresql+psycopg", query=timeouts | dict(url.query)),
        pool_pre_ping=True,
        hide_parameters=True,
        **{"pool_size": _CONNECTIONS} | options,
    )


def _sqlite(settings: Settings) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(settings.sqlite_file)),
        pool_size=_CONNECTIONS,
        # Each connection prepares and keeps its own statements, so use as few as will do.
        pool_use_lifo=True,
        hide_parameters=True,
        connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: Any) -> None:
        configure_sqlite(connection)
        connection.execute("PRAGMA synchronous=FULL")

    return engine


def configure_sqlite(connection: sqlite3.Connection) -> None:
    _use_write_ahead_log(connection)
    # In KiB. Another connection's write empties this cache, and the system caches the file anyway.
    connection.execute("PRAGMA cache_size=-128")


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # SQLite skips its busy timeout for this one, so processes that start together must retry.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
