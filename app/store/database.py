"""Transactions, off the event loop.

On both databases one writer runs at a time, across all processes. That is what makes the gate
exact and lets every other function read, decide and write without locks of its own. It holds
only while transactions stay short, so they are plain functions that cannot await anything.
"""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, Engine, Insert, Table, create_engine, event, make_url

from app.settings import Settings, SettingsError

P = ParamSpec("P")
T = TypeVar("T")
Work = Callable[Concatenate[Connection, P], T]

_WRITER_LOCK = 0x616C6C79
_READERS = 3
_BUSY_SECONDS = 8


class Database:
    def __init__(self, settings: Settings) -> None:
        try:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SettingsError(f"ALLY_DATA_DIR must be a folder to write in: {error}") from None
        self.engine = _postgresql(settings) if settings.database_url else _sqlite(settings)
        self.on_news: Callable[[], object] = lambda: None
        self._writer = ThreadPoolExecutor(1, "db-write")
        self._appender = ThreadPoolExecutor(1, "db-append")
        self._readers = ThreadPoolExecutor(_READERS, "db-read")
        self._turn: AbstractContextManager[object]
        if settings.database_url:
            self._turn = nullcontext()
            # The timeout frees the lock of a process that froze while it held it.
            self._begin_write = (
                "SELECT set_config('idle_in_transaction_session_timeout', '5s', true), "
                f"pg_advisory_xact_lock({_WRITER_LOCK})"
            )
            self._begin_append = self._begin_read = ""
        else:
            # SQLite waits for its lock by sleeping; threads of one process can do better.
            self._turn = threading.Lock()
            self._begin_write = self._begin_append = "BEGIN IMMEDIATE"
            self._begin_read = "BEGIN"

    def write_now(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self._turn:
            return self._transact(self._begin_write, lambda c: work(c, *args, **kwargs))

    def read_now(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._transact(self._begin_read, lambda c: work(c, *args, **kwargs))

    async def write(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await _on(self._writer, partial(self.write_now, work, *args, **kwargs))

    async def read(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await _on(self._readers, partial(self.read_now, work, *args, **kwargs))

    async def append(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A write that only adds rows, and so need not queue behind the other writers."""

        def transact() -> T:
            with self._turn:
                return self._transact(self._begin_append, lambda c: work(c, *args, **kwargs))

        return await _on(self._appender, transact)

    def close(self) -> None:
        for pool in (self._writer, self._appender, self._readers):
            pool.shutdown()
        self.engine.dispose()

    def _transact(self, begin: str, work: Callable[[Connection], T]) -> T:
        with self.engine.begin() as connection:
            if begin:
                connection.exec_driver_sql(begin)
            result = work(connection)
            news = connection.info.pop("news", False)
        if news:
            self.on_news()
        return result


def announce(connection: Connection) -> None:
    """Wake this process's worker once the transaction commits."""
    connection.info["news"] = True


def insert_new(connection: Connection, table: Table, **values: object) -> bool:
    """Insert a row unless its key is taken, and say whether it was inserted."""
    statement: Insert
    if connection.dialect.name == "sqlite":
        statement = table.insert().prefix_with("OR IGNORE")
    else:
        from sqlalchemy.dialects.postgresql import insert

        statement = insert(table).on_conflict_do_nothing()
    return connection.execute(statement.returning(table.c[0]), values).first() is not None


def upsert(
    connection: Connection, table: Table, key: dict[str, object], /, **values: object
) -> None:
    matching = (table.c[name] == value for name, value in key.items())
    if not connection.execute(table.update().where(*matching), values).rowcount:
        connection.execute(table.insert(), key | values)


async def _on(pool: ThreadPoolExecutor, call: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(pool, call)


def _postgresql(settings: Settings) -> Engine:
    assert settings.database_url
    url = make_url(settings.database_url.get_secret_value()).set(drivername="postgresql+psycopg")
    return create_engine(
        url,
        pool_size=_READERS + 2,
        pool_pre_ping=True,
        hide_parameters=True,
        connect_args={"connect_timeout": 5, "tcp_user_timeout": _BUSY_SECONDS * 1000},
    )


def _sqlite(settings: Settings) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(settings.data_dir / "ally.db")),
        pool_size=_READERS + 2,
        hide_parameters=True,
        connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: Any) -> None:
        _use_write_ahead_log(connection)
        connection.execute("PRAGMA synchronous=FULL")

    return engine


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
