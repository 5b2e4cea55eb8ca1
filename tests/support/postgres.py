"""A real PostgreSQL on loopback, started by the tests themselves.

`database_env` runs a test on both databases, and gives the variables that choose one:
`start_ally(**database_env)`. `database` is a migrated Database of the same. A test that stops the
server takes `own_postgres`, since `postgres` is shared.
"""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from unittest import mock

import pytest

from app.settings import Settings
from app.store.database import Database
from app.store.schema import migrate

MISSING = "PostgreSQL's server programs are not installed"
_patching = threading.Lock()


def find_programs():
    """Debian keeps them off the PATH."""
    on_path = shutil.which("initdb")
    found = Path(on_path) if on_path else max(_debian(), key=_version, default=None)
    return found and found.resolve().parent


def _debian():
    return Path("/usr/lib/postgresql").glob("*/bin/initdb")


def _version(program):
    return float(program.parents[1].name)


class Postgres:
    def __init__(self, *, durable=False):
        """Unless `durable`, it skips fsync: that survives a restart, but not a power cut."""
        self._durable = durable
        self._programs = find_programs()
        # It refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        self._names = itertools.count(1)

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="ally-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        # Never listening: it keeps the port from other sockets while the server is down.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("", 0))
        self.port = self._reservation.getsockname()[1]
        options = ["--username=ally", "--auth=trust", "--no-sync", "--encoding=UTF8", "--no-locale"]
        assert self._run("initdb", *options).wait() == 0, self.log()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._reservation.close()
        shutil.rmtree(self._folder)

    def start(self):
        import psycopg

        options = ["-p", str(self.port), "-h", "127.0.0.1", "-k", ""]
        self.process = self._run("postgres", *options, *([] if self._durable else ["-F"]))
        while True:
            assert self.process.poll() is None, self.log()
            try:
                return self.execute("SELECT 1")
            except psycopg.OperationalError:
                time.sleep(0.05)

    def stop(self):
        """At once and with no checkpoint, so that the next start is a crash recovery."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def new_database(self):
        """Gives its URL, and drops the one before. Each is a schema, which is far quicker."""
        number = next(self._names)
        self.execute(f"DROP SCHEMA IF EXISTS s{number - 1} CASCADE; CREATE SCHEMA s{number}")
        return f"{self._url}?options=-csearch_path%3Ds{number}"

    def execute(self, statement):
        import psycopg

        with psycopg.connect(self._url, autocommit=True) as connection:
            connection.execute(statement)

    def set(self, **settings):
        for name, value in settings.items():
            self.execute(f"ALTER SYSTEM SET {name} = '{value}'")
        self.execute("SELECT pg_reload_conf()")

    @property
    def _url(self):
        return f"postgresql://ally@127.0.0.1:{self.port}/postgres"

    def _run(self, program, *options):
        command = [self._programs / program, "-D", self._folder / "data", *options]
        with open(self._folder / "log", "a") as log:
            return subprocess.Popen(
                command, user=self._user, cwd=self._folder, stdout=log, stderr=log
            )

    def log(self):
        return (self._folder / "log").read_text()


def settings_for(folder, env, **values):
    """Untouched by the developer's own environment."""
    # Two threads that patch at once could leave the process with an empty environment.
    with _patching, mock.patch.dict(os.environ, env, clear=True):
        return Settings(data_dir=folder, **values)


def _started():
    if find_programs() is None:
        pytest.skip(MISSING)
    return Postgres()


@pytest.fixture(scope="session")
def postgres():
    with _started() as server:
        yield server


@pytest.fixture
def own_postgres():
    with _started() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_env(request):
    if request.param == "sqlite":
        return {}
    return {"DATABASE_URL": request.getfixturevalue("postgres").new_database()}


@pytest.fixture
def database(database_env, tmp_path):
    with closing(Database(settings_for(tmp_path / "data", database_env))) as opened:
        opened.write_now(migrate)
        yield opened
