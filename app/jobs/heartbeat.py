"""A worker's sign of life. Its jobs are its own only while the database keeps hearing it."""

import asyncio
import logging
import math
import time

from sqlalchemy import Connection

from app.settings import Settings
from app.store.counters import Counts
from app.store.database import Database, Writing, upsert
from app.store.tables import workers

log = logging.getLogger(__name__)

# A worker that is cut off lets go of its jobs before any other may take them.
_SAFE_SHARE_OF_LEASE = 0.8


class Heartbeat:
    def __init__(
        self, database: Database, settings: Settings, worker_id: str, capacity: int
    ) -> None:
        self._database = database
        self._lease = settings.lease
        self._key: dict[str, object] = {"id": worker_id}
        self._row = {
            "started_at": time.time(),
            "lease": settings.lease,
            "capacity": capacity,
            "concurrency": settings.concurrency,
        }
        self._heard_at = self._heard_since = self._outage_ended = -math.inf
        self._reported = Writing()

    @property
    def in_touch(self) -> bool:
        return time.monotonic() - self._heard_at < self._lease * _SAFE_SHARE_OF_LEASE

    @property
    def steady(self) -> bool:
        """It has been heard for long enough that every live worker has had its chance too."""
        now, half = time.monotonic(), self._lease / 2
        return now - self._heard_at < half <= now - self._heard_since

    @property
    def since_outage(self) -> float:
        return time.monotonic() - self._outage_ended if self.in_touch else 0

    async def keep_beating(self) -> None:
        failing = False
        while True:
            await asyncio.sleep(min(1, self._lease / 5))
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
        sent_at, writing = time.monotonic(), self._database.writing
        await self._database.beat(self._write, writing)
        now = time.monotonic()
        if now - self._heard_at > self._lease / 2:
            self._heard_since = now
            if self._heard_at > -math.inf:
                self._outage_ended = now
        self._heard_at, self._reported = sent_at, writing

    def _write(self, connection: Connection, writing: Writing) -> None:
        upsert(connection, workers, self._key, heartbeat_at=time.time(), **self._row)
        counts = Counts().count("writes", by=writing.transactions - self._reported.transactions)
        counts.count("writing", by=writing.seconds - self._reported.seconds).store(connection)
