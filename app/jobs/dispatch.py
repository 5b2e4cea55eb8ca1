"""A worker's dealings with the job table. Every change of state that it makes passes here."""

import logging
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select

from app.jobs import gate, queue
from app.jobs.job import DEFAULT_TRIES, Job, Kind, Place
from app.jobs.outcomes import Outcome, next_state
from app.settings import Settings
from app.store.database import upsert
from app.store.tables import jobs, workers
from reviewers.problems import Problem
from templates.filters import duration

log = logging.getLogger(__name__)

Lease = tuple[int, int]
_HELD = select(jobs.c.id, jobs.c.attempt).where(
    jobs.c.state == "running", jobs.c.worker_id == bindparam("worker"), ~jobs.c.cancelling
)


@dataclass(frozen=True)
class Dispatcher:
    worker_id: str
    kinds: Mapping[str, Kind]
    settings: Settings
    review_capacity: int

    def turn(
        self,
        connection: Connection,
        ended: Sequence[tuple[Job, Outcome]],
        openings: Sequence[gate.Opening],
    ) -> tuple[list[Job], set[Lease]]:
        """Record what ended and admit what can start. Also gives the leases still held."""
        now = time.time()
        for attempt, outcome in ended:
            job = queue.get(connection, attempt.id)
            if job and (job.state, job.attempt) == ("running", attempt.attempt):
                self._end(connection, job, outcome, now)
        admitted = []
        for opening in openings:
            for job in gate.admit(connection, opening, self.worker_id, time.time()):
                admitted.append(self._changed(connection, job))
        return admitted, self._held(connection)

    def peek(
        self, connection: Connection, openings: Sequence[gate.Opening]
    ) -> tuple[bool, set[Lease]]:
        """Without taking the writer's lock: whether a turn would admit anything, and the leases."""
        now = time.time()
        ready = any(gate.could_admit(connection, opening, now) for opening in openings)
        return ready, self._held(connection)

    def heartbeat(
        self,
        connection: Connection,
        started_at: float,
        running: Collection[int],
        known_dead: Collection[str],
        judge_silence: bool,
    ) -> None:
        now = time.time()
        upsert(
            connection,
            workers,
            {"id": self.worker_id},
            started_at=started_at,
            heartbeat_at=now,
            lease=self.settings.lease,
            capacity=self.review_capacity,
            concurrency=self.settings.concurrency,
        )
        dead = workers.c.id.in_(known_dead)
        if judge_silence:
            dead |= workers.c.heartbeat_at + workers.c.lease < now
        connection.execute(workers.delete().where(dead))
        self._recover(connection, running, now)
        self._time_out_waiters(connection, now)
        self._schedule(connection)

    def leave(self, connection: Connection, ended: Sequence[tuple[Job, Outcome]]) -> None:
        self.turn(connection, ended, ())
        for job in queue.find(
            connection, jobs.c.state == "running", jobs.c.worker_id == self.worker_id
        ):
            self._end(connection, job, Outcome("released"), time.time())
        connection.execute(workers.delete().where(workers.c.id == self.worker_id))

    def _recover(self, connection: Connection, running: Collection[int], now: float) -> None:
        orphaned = jobs.c.worker_id.not_in(select(workers.c.id))
        for job in queue.find(connection, jobs.c.state == "running", orphaned):
            log.warning("recovering a job from a dead worker", extra={"job": job.id})
            self._end(connection, job, Outcome("crashed"), now)
        # A turn can commit and lose its answer, which leaves this worker a job it never started.
        unstarted = (jobs.c.worker_id == self.worker_id) & jobs.c.id.not_in(running)
        for job in queue.find(connection, jobs.c.state == "running", unstarted):
            self._end(connection, job, Outcome("released"), now)

    def _time_out_waiters(self, connection: Connection, now: float) -> None:
        timeout = self.settings.gate_timeout
        if not timeout:
            return
        problem = Problem(code="GATE_TIMEOUT", detail=duration(timeout))
        overdue = (jobs.c.queue == "reviews") & (jobs.c.due_at < now - timeout)
        for job in queue.find(connection, jobs.c.state == "waiting", overdue):
            self._end(connection, job, Outcome("failed", problem=problem, lasting=True), now)

    def _schedule(self, connection: Connection) -> None:
        for kind in self.kinds.values():
            if kind.every and (interval := kind.every(self.settings)):
                name = queue.name_once(kind.name, Place())
                if not queue.find(connection, jobs.c.key == name, queue.UNFINISHED):
                    queue.enqueue_once(connection, kind.name, Place(), delay=interval)

    def _end(self, connection: Connection, job: Job, outcome: Outcome, now: float) -> None:
        tries = self.kinds[job.kind].tries if job.kind in self.kinds else DEFAULT_TRIES
        changes = next_state(job, outcome, tries, self.settings.retry_delay, now)
        self._changed(connection, queue.update(connection, job.id, **changes))

    def _changed(self, connection: Connection, job: Job) -> Job:
        kind = self.kinds.get(job.kind)
        if kind and kind.changed:
            kind.changed(connection, job)
        return job

    def _held(self, connection: Connection) -> set[Lease]:
        rows = connection.execute(_HELD, {"worker": self.worker_id})
        return {(row.id, row.attempt) for row in rows}
