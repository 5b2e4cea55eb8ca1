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
from contextvars import copy_context
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Concatenate, NamedTuple, ParamSpec, TypeVar, cast

from sqlalchemy import URL, Connection, Engine, Insert, Table, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from app.settings import Settings, SettingsError

if TYPE_CHECKING:
    from sqlalchemy.dialects import sqlite

P = ParamSpec("P")
T = TypeVar("T")
Work = Callable[Concatenate[Connection, P], T]

_WRITER_LOCK = 0x616C6C79
_READERS = 3
_CONNECTIONS = _READERS + 3
_BUSY_SECONDS = 8
# GitHub waits ten seconds for a webhook's answer.
_APPEND_SECONDS = 9
_POSTGRESQL_SETTINGS = {
    # Ends the transaction of a process that froze in it, which frees its locks.
    "idle_in_transaction_session_timeout": "5s",
    # A flood outruns the statistics: a plan made for a short queue would read all of a long one.
    "enable_seqscan": "off",
    "jit": "off",
}
_CONFIGURE = "SELECT " + ", ".join(
    f"set_config('{name}', '{value}', true)" for name, value in _POSTGRESQL_SETTINGS.items()
)


class Writing(NamedTuple):
    """This process's use of the one writer's turn, since it started."""

    transactions: int = 0
    seconds: float = 0


class Database:
    def __init__(self, settings: Settings) -> None:
        try:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SettingsError(f"ALLY_DATA_DIR must be a folder to write in: {error}") from None
        self.engine = _postgresql(settings) if settings.database_url else _sqlite(settings)
        self.on_news: Callable[[], object] = lambda: None
        self.writing = Writing()
        self._writer = ThreadPoolExecutor(1, "db-write")
        self._appender = ThreadPoolExecutor(1, "db-append")
        self._beater = ThreadPoolExecutor(1, "db-beat")
        self._readers = ThreadPoolExecutor(_READERS, "db-read")
        self._turn: AbstractContextManager[object]
        if settings.database_url:
            self._turn = nullcontext()
            self._begin_write = f"{_CONFIGURE}, pg_advisory_xact_lock({_WRITER_LOCK})"
            self._begin_append = _CONFIGURE
            self._begin_read = f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {_CONFIGURE}"
        else:
            # SQLite waits for its lock by sleeping; threads of one process can do better.
            self._turn = threading.Lock()
            self._begin_write = self._begin_append = "BEGIN IMMEDIATE"
            self._begin_read = "BEGIN"

    def write_now(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self._turn:
            return self._transact(self._begin_write, lambda c: work(c, *args, **kwargs))

    def read_now(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Sees one moment's state throughout."""
        return self._transact(self._begin_read, lambda c: work(c, *args, **kwargs))

    async def write(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await _on(self._writer, partial(self.write_now, work, *args, **kwargs))

    async def read(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await _on(self._readers, partial(self.read_now, work, *args, **kwargs))

    async def append(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A write that only adds rows, and so need not queue behind the other writers.

        Raises TimeoutError where the database hangs. The rows may still be added later.
        """
        adding = _on(self._appender, partial(self._aside, work, *args, **kwargs))
        return await asyncio.wait_for(asyncio.shield(adding), _APPEND_SECONDS)

    async def beat(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A worker's sign of life, which no backlog of other writes may hold up."""
        return await _on(self._beater, partial(self._aside, work, *args, **kwargs))

    def close(self) -> None:
        for pool in (self._writer, self._appender, self._beater, self._readers):
            pool.shutdown(cancel_futures=True)
        self.engine.dispose()

    def _aside(self, work: Work[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self._turn:
            return self._transact(self._begin_append, lambda c: work(c, *args, **kwargs))

    def _transact(self, begin: str, work: Callable[[Connection], T]) -> T:
        with self.engine.connect() as connection:
            connection.exec_driver_sql(begin)
            began = time.perf_counter()
            connection.info["news"] = False
            result = work(connection)
            connection.commit()
            news = connection.info["news"]
            if begin == self._begin_write:
                count, seconds = self.writing
                self.writing = Writing(count + 1, seconds + time.perf_counter() - began)
        if news:
            self.on_news()
        return result


def announce(connection: Connection) -> None:
    """Wake this process's worker once the transaction commits."""
    connection.info["news"] = True


def take_time(connection: Connection) -> None:
    """For the rare transaction that computes for long, so that it is not taken for frozen."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '5min'")


def insert_for(dialect: str, table: Table) -> "sqlite.Insert":
    """Both dialects spell ON CONFLICT alike. Only the one in use is loaded."""
    return cast("sqlite.Insert", import_module(f"sqlalchemy.dialects.{dialect}").insert(table))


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


@cache
def _unless_taken(dialect: str, table: Table) -> Insert:
    return insert_for(dialect, table).on_conflict_do_nothing().returning(table.c[0])


def _on(pool: ThreadPoolExecutor, call: Callable[[], T]) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(pool, copy_context().run, call)


def _postgresql(settings: Settings) -> Engine:
    assert settings.database_url
    try:
        url = make_url(settings.database_url.get_secret_value())
    except (ArgumentError, ValueError):
        rule = "postgresql://USER:PASSWORD@HOST:PORT/NAME, with any @, : or / in a part escaped"
        raise SettingsError(f"DATABASE_URL must read {rule}.") from None
    # These notice a server that vanished without closing its connections. The URL may overrule.
    patience = {
        "connect_timeout": "5",
        "tcp_user_timeout": str(_BUSY_SECONDS * 1000),
        "keepalives_idle": "5",
        "keepalives_interval": "2",
    }
    return create_engine(
        url.set(drivername="postgresql+psycopg", query=patience | dict(url.query)),
        pool_size=_CONNECTIONS,
        pool_pre_ping=True,
        hide_parameters=True,
    )


def _sqlite(settings: Settings) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(settings.data_dir / "ally.db")),
        pool_size=_CONNECTIONS,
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
