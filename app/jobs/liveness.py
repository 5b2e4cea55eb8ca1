"""Which workers are alive. DBOS recovers a dead worker's jobs, but cannot tell that it is dead."""

import asyncio
import logging
import math
import os
import time
from collections import Counter
from contextlib import suppress

from sqlalchemy import Connection, select

from app.jobs import queue
from app.jobs.job import Job
from app.settings import Settings
from app.store import data_folder
from app.store.counters import Counts
from app.store.database import Database
from app.store.tables import jobs, workers
from reviewers.git.disk import try_lock

log = logging.getLogger(__name__)

# A worker that is cut off stops its jobs before any other may take them.
SAFE_FRACTION_OF_LEASE = 0.8
_LEASES = select(workers.c.id, workers.c.heartbeat_at + workers.c.lease)
_OWNED = select(jobs.c.id, jobs.c.worker_id, jobs.c.workflow_id).where(
    jobs.c.worker_id.is_not(None)
)


class Liveness:
    """A heartbeat in the database, and a file lock that shows a death on this machine at once."""

    def __init__(
        self, database: Database, settings: Settings, worker_id: str, capacity: int
    ) -> None:
        self._database, self._id, self._lease = database, worker_id, settings.lease
        self._row = {"started_at": time.time(), "lease": settings.lease}
        self._row |= {"capacity": capacity, "concurrency": settings.concurrency}
        self._last_beat = self._beating_since = self._outage_ended = -math.inf
        self.times_joined = 0
        """One after the start, and one more each time that others took this worker for dead."""
        self._reported: Counter[str] = Counter()
        self._settings, self._folder = settings, settings.data_dir / "workers"
        self._file_lock: int | None = None
        self._folder_trouble: str | None = None
        self._lock_file()

    def _lock_file(self) -> None:
        self._folder.mkdir(exist_ok=True)
        # Locked under a temporary name, so that no other worker sees it unlocked.
        draft = self._folder / f".{self._id}"
        draft.touch()
        self.close()
        self._file_lock = try_lock(draft)
        draft.rename(self._folder / self._id)

    def _look_after_folder(self) -> None:
        trouble = data_folder.restore(self._settings, self._database)
        if trouble and trouble != self._folder_trouble:
            log.error("%s", trouble)
        self._folder_trouble = trouble
        with suppress(OSError):
            if not (trouble or (self._folder / self._id).exists()):
                self._lock_file()
                log.warning("this worker's file in ALLY_DATA_DIR was deleted, and is made again")
                if data_folder.has_lost_credentials(self._settings):
                    log.error("ALLY_DATA_DIR has lost credentials.json, which the next start needs")

    @property
    def lease_valid(self) -> bool:
        return time.monotonic() - self._last_beat < self._lease * SAFE_FRACTION_OF_LEASE

    @property
    def since_outage(self) -> float:
        return time.monotonic() - self._outage_ended if self.lease_valid else 0

    async def keep_beating(self) -> None:
        failing = False
        while True:
            await asyncio.sleep(min(1, self._lease / 5))
            self._look_after_folder()
            try:
                await self.beat()
            except Exception as error:
                if not failing:
                    log.error("the database is unavailable: %s", error)
                failing = True
            else:
                if failing:
                    log.info("the database is back")
                failing = False

    async def beat(self) -> None:
        sent_at, use = time.monotonic(), self._database.lock_use()
        await self._database.beat(self._write, use - self._reported)
        now = time.monotonic()
        if now - self._last_beat > self._lease / 2:
            self._beating_since = now
            if self._last_beat > -math.inf:
                self._outage_ended = now
        self._last_beat, self._reported = sent_at, use

    def find_lost(
        self, connection: Connection, own_workflows: set[str]
    ) -> tuple[set[str], list[Job]]:
        """The dead workers that are not forgotten yet, and the jobs that no live worker runs."""
        leases = dict(connection.execute(_LEASES).all())
        dead = set()
        for file in self._folder.glob("[!.]*"):
            with suppress(OSError):
                if (lock := try_lock(file)) is not None:
                    os.close(lock)
                    dead.add(file.name)
        # After an outage every worker looks dead, so the others get time for a heartbeat first.
        now = time.monotonic()
        if now - self._last_beat < self._lease / 2 <= now - self._beating_since:
            dead |= {name for name, until in leases.items() if until < time.time()}
        dead.discard(self._id)
        others = leases.keys() - dead - {self._id}
        # A live worker has lost a job if its connection broke just as the admission committed.
        lost = [
            job_id
            for job_id, worker_id, workflow_id in connection.execute(_OWNED)
            if worker_id not in others
            and (worker_id != self._id or workflow_id not in own_workflows)
        ]
        return dead, queue.find(connection, ids=lost) if lost else []

    async def forget(self, worker_ids: set[str]) -> None:
        # On the heartbeat's thread, since a beat still under way would put this worker's row back.
        gone = workers.delete().where(workers.c.id.in_(worker_ids))
        await self._database.beat(lambda connection: connection.execute(gone).close())
        for worker_id in worker_ids:
            (self._folder / worker_id).unlink(missing_ok=True)

    def close(self) -> None:
        """The file stays, so that a worker that could not sign off is still known to be gone."""
        if self._file_lock is not None:
            os.close(self._file_lock)
            self._file_lock = None

    def _write(self, connection: Connection, use: Counter[str]) -> None:
        beat = {"heartbeat_at": time.time()}
        if not connection.execute(workers.update().where(workers.c.id == self._id), beat).rowcount:
            connection.execute(workers.insert(), {"id": self._id} | beat | self._row)
            self.times_joined += 1
        counts = Counts().count("writes", by=use["writes"]).count("writing", by=use["global"] / 1e6)
        counts.count("writing_one", by=use["installation"] / 1e6).store(connection)
