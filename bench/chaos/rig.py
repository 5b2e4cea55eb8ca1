"""Real `ally` processes around a fake GitHub and a scripted model, with the gate watched twice."""

import asyncio
import itertools
import os
import re
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from sqlalchemy import func, select

from app.jobs.queue import UNFINISHED
from app.store import counters
from app.store.database import Database
from app.store.schema import migrate
from app.store.tables import jobs
from tests.support.github import FakeGitHub
from tests.support.model import StubModel
from tests.support.postgres import Postgres, settings_for
from tests.support.server import ALLY, ProcessServer

SUBJECT = re.compile(r"subject_(\d+)_(\d+)")
_COUNT_RUNNING = """
INSERT INTO admissions SELECT NEW.installation_id, count(*) FROM jobs
WHERE state = 'running' AND queue = 'reviews' AND installation_id = NEW.installation_id
"""
_ON_ADMISSION = """
CREATE TRIGGER admitted AFTER UPDATE OF state ON jobs FOR EACH ROW
WHEN (NEW.state = 'running' AND NEW.queue = 'reviews')
"""


def change(installation, number, version=0):
    """A file by which the model can tell whose review a request belongs to."""
    return {f"part_{number}.py": f"subject_{installation}_{number} = {version}\n"}


class WatchingModel(StubModel):
    """Counts the pull requests of each installation that live processes are asking about."""

    def __init__(self):
        super().__init__()
        self.delay = lambda subject: 0
        self.most_at_once = Counter()
        self.discounted = set()
        self.open = {}

    async def _handle(self, request):
        process = request.path.split("/")[1]
        if not (found := SUBJECT.search(await request.text())):
            # The dashboard's checklist tries the model too.
            return await super()._handle(request)
        subject = found.groups()
        self.open[token := object()] = process, subject
        live = {it for asker, it in self.open.values() if asker not in self.discounted}
        at_once = sum(it[0] == subject[0] for it in live)
        self.most_at_once[subject[0]] = max(self.most_at_once[subject[0]], at_once)
        try:
            await asyncio.sleep(self.delay(subject))
            return await super()._handle(request)
        finally:
            del self.open[token]


class Rig:
    """On PostgreSQL each process has a data folder of its own, as if on its own machine."""

    def __init__(self, engine, *, durable=True, **variables):
        self.engine, self._durable, self._variables = engine, durable, variables
        self.processes = []
        self._numbers = itertools.count(1)

    def __enter__(self):
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self.github = stack.enter_context(FakeGitHub(self.folder / "github"))
            self.model = stack.enter_context(WatchingModel())
            self.postgres, self._env = None, {}
            if self.engine == "postgresql":
                self.postgres = stack.enter_context(Postgres(durable=self._durable))
                self._env = {"DATABASE_URL": self.postgres.new_database()}
            settings = settings_for(self.folder / "data", self._env)
            self.database = stack.enter_context(closing(Database(settings)))
            self.database.write_now(migrate)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error):
        return self._stack.__exit__(*error)

    def start(self, *arguments, program=ALLY, **variables):
        name = f"process{next(self._numbers)}"
        model = self.model.env | {"OPENAI_BASE_URL": f"{self.model.url}/{name}/v1"}
        given = model | self._env | {"ALLY_SWEEP_INTERVAL": 0} | self._variables | variables
        folder = self.folder / (name if self.postgres else "data")
        process = ProcessServer(self.github, folder, given, arguments, program)
        self._stack.enter_context(process)
        process.name, process.arguments = name, arguments
        self.processes.append(process)
        return process

    def watch_admissions(self):
        """A trigger records how many reviews run in an installation each time that one starts."""
        statements = ["CREATE TABLE admissions (installation_id bigint, running integer)"]
        if self.postgres:
            body = f"BEGIN {_COUNT_RUNNING}; RETURN NULL; END"
            statements += [
                f"CREATE FUNCTION admitted() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$",
                f"{_ON_ADMISSION} EXECUTE FUNCTION admitted()",
            ]
        else:
            statements.append(f"{_ON_ADMISSION} BEGIN {_COUNT_RUNNING}; END")
        for statement in statements:
            self.database.write_now(lambda c, it=statement: c.exec_driver_sql(it).close())

    def most_running(self):
        most = "SELECT max(running) FROM admissions"
        return self.database.read_now(lambda c: c.exec_driver_sql(most).scalar())

    def count(self, *where):
        return self.database.read_now(
            lambda c: c.scalar(select(func.count(jobs.c.id)).where(*where))
        )

    def totals(self):
        return self.database.read_now(counters.totals)

    def wait_until_quiet(self, horizon=3600, patience=900):
        """Until no job runs and none is due within `horizon`. Periodic jobs do not count."""
        deadline, quiet = time.monotonic() + patience, 0
        while quiet < 2:
            assert time.monotonic() < deadline, "the queue never emptied"
            time.sleep(0.2)
            self.github.webhooks.settle(patience)
            soon = jobs.c.due_at < time.time() + horizon
            quiet = 0 if self.count(UNFINISHED, jobs.c.installation_id != 0, soon) else quiet + 1


def load():
    return round(os.getloadavg()[0], 1)
