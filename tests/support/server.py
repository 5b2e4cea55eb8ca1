"""The real server, wired to the fake GitHub.

`ally` is a started server with no model, and `start_ally(**variables)` starts another, such as
`start_ally(**model.env)`. These run the real routes, worker and database on a thread of the test's
own process, which saves a second or two of imports. `spawn_ally` runs the `ally` command itself,
for tests that kill it or need two workers at once: DBOS allows one to a process, so `stop()` a
threaded server before starting the next. After acting on GitHub, call `settle()`, then read what
Ally wrote.
"""

import asyncio
import json
import os
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest
from sqlalchemy import Double, bindparam, func, select

from app.credentials import find_credentials
from app.settings import Settings, from_environment
from app.store.database import Database
from app.store.tables import jobs
from app.web.server import listening
from tests.support import once
from tests.support.command import run_here

ALLY = str(Path(sys.executable).with_name("ally"))
ADMIN_TOKEN = "a-token-for-tests"
DEFAULTS = {
    "PORT": "0",
    "ALLY_HOST": "127.0.0.1",
    "ALLY_ADMIN_TOKEN": ADMIN_TOKEN,
    "ALLY_RETRY_DELAY": "0.05",
}


def until(condition, timeout=60):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def outside_environment():
    """The developer's own Ally settings and model keys must not reach a test."""
    theirs = ("ALLY_", "DATABASE_URL", "OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "GITHUB_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    return kept | {"ALLY_NO_ENV_FILE": "1"}


class _Server:
    def __init__(self, github, data_dir, variables):
        self.github = github
        given = github.env | DEFAULTS | {"ALLY_DATA_DIR": str(data_dir)} | variables
        self.env = outside_environment() | {k: str(v) for k, v in given.items() if v is not None}
        self.url = None

    def settle(self, timeout=60):
        """Wait until every webhook is delivered and every job, bar scheduled ones, has ended."""
        quiet = 0

        def is_quiet():
            nonlocal quiet
            self.github.webhooks.settle()
            quiet = 0 if self.database.read_now(_unfinished) else quiet + 1
            return quiet >= 2

        until(is_quiet, timeout)

    def command(self, *arguments):
        """Run `ally` with this server's settings."""
        return subprocess.run([ALLY, *arguments], env=self.env, capture_output=True, text=True)

    def request(self, method, path, body=None, headers=None):
        """Gives the status and the text."""
        request = urllib.request.Request(self.url + path, body, headers or {}, method=method)
        try:
            with urllib.request.urlopen(request) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as refusal:
            with refusal:
                return refusal.status, refusal.read().decode()

    def _listen_at(self, port):
        self.url = f"http://127.0.0.1:{port}"
        self.github.webhook_url = f"{self.url}/webhook"


_NOW = bindparam("now", type_=Double)
_UNFINISHED = select(func.count()).where(
    (jobs.c.state == "running")
    | (jobs.c.state == "waiting")
    & (jobs.c.due_at < _NOW + 5)
    & ((jobs.c.installation_id != 0) | (jobs.c.due_at <= _NOW))
)


def _unfinished(connection):
    return connection.scalar(_UNFINISHED, {"now": time.time()})


class ThreadedServer(_Server):
    def __enter__(self):
        # Model providers read their variables when first used, so these stay set while it runs.
        self._environment = mock.patch.dict(os.environ, self.env, clear=True)
        self._environment.start()
        self.settings = from_environment(Settings)
        self.runtime = once.migrated_runtime(self.settings)
        self._started = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)
        self._thread.start()
        self._started.wait()
        assert self.url, "the server did not start"
        return self

    def __exit__(self, *_):
        self.stop()

    def jobs(self, *arguments):
        """The output of `ally jobs`, run in this process."""
        status, output, errors = run_here(["jobs", *arguments], self.env)
        assert status == 0, errors
        return output

    def stop(self):
        if self._thread.is_alive():
            self.loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()
            self._environment.stop()

    async def _serve(self):
        self.loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        try:
            async with self.runtime, listening(self.runtime) as port:
                if credentials := find_credentials(self.settings):
                    await self.runtime.connect(credentials)
                self.database = self.runtime.database
                self._listen_at(port)
                self._started.set()
                await self._stop.wait()
        finally:
            self._started.set()


class ProcessServer(_Server):
    def __init__(self, github, data_dir, variables, arguments=("serve",), program=ALLY, cwd=None):
        super().__init__(github, data_dir, variables)
        self._command, self._cwd = [program, *arguments], cwd
        self.output = []

    def __enter__(self):
        with mock.patch.dict(os.environ, self.env, clear=True):
            self.database = Database(from_environment(Settings))
        self.process = subprocess.Popen(
            self._command,
            env=self.env,
            cwd=self._cwd,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        with ExitStack() as unless_started:
            unless_started.push(self)
            until(lambda: self.logged("started") or self.process.poll() is not None, 300)
            assert self.process.poll() is None, "".join(self.output)
            unless_started.pop_all()
        if lines := self.logged("listening"):
            self._listen_at(lines[0]["port"])
        return self

    def __exit__(self, *_):
        self.kill()
        self._reader.join(5)
        self.database.close()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def logged(self, beginning):
        lines = (json.loads(line) for line in list(self.output) if line.startswith("{"))
        return [line for line in lines if line["message"].startswith(beginning)]

    def _read(self):
        with self.process.stdout:
            for line in self.process.stdout:
                self.output.append(line)


@pytest.fixture
def start_ally(github, tmp_path, caplog):
    with ExitStack() as servers:
        yield lambda **variables: servers.enter_context(
            ThreadedServer(github, tmp_path / "data", variables)
        )
    crashes = [record for record in caplog.get_records("call") if record.exc_info]
    assert not crashes, "the server logged an exception"


@pytest.fixture
def spawn_ally(github, tmp_path):
    """`spawn_ally("worker", ALLY_CONCURRENCY=3)`. All of a test's servers share a data folder."""
    with ExitStack() as servers:
        yield lambda *arguments, **variables: servers.enter_context(
            ProcessServer(github, tmp_path / "data", variables, arguments or ("serve",))
        )


@pytest.fixture
def ally(start_ally):
    return start_ally()
