"""A worker's dealings with the job table. Every change of state that it makes passes here."""

import logging
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select

from app.jobs import gate, queue
from app.jobs.job import DEFAULT_TRIES, Job, Kind
from app.jobs.outcomes import Outcome, next_state
from app.settings import Settings
from app.store.counters import Counts
from app.store.outage import is_outage
from app.store.tables import jobs, workers

log = logging.getLogger(__name__)

Lease = tuple[int, int]
Ended = Sequence[tuple[Job, Outcome]]
_HELD = select(jobs.c.id, jobs.c.attempt).where(
    jobs.c.state == "running", jobs.c.worker_id == bindparam("worker"), ~jobs.c.cancelling
)


@dataclass(frozen=True)
class Dispatcher:
    worker_id: str
    kinds: Mapping[str, Kind]
    settings: Settings
    careful: bool = False
    """Slower, but a kind's `changed` that fails cannot take the transaction down with it."""

    def turn(
        self, connection: Connection, ended: Ended, openings: Sequence[gate.Opening]
    ) -> tuple[list[Job], set[Lease]]:
        """Record what ended and admit what can start. Also gives the leases still held."""
        counts = Counts()
        for attempt, outcome in ended:
            job = queue.get(connection, attempt.id)
            if job and (job.state, job.attempt) == ("running", attempt.attempt):
                self.end(connection, job, outcome, counts)
            elif job and job.crashes > attempt.crashes:
                # This worker was taken for dead, and here it is: the job did not kill it.
                queue.update(connection, job.id, crashes=job.crashes - 1)
        admitted = []
        for opening in openings:
            now = time.time()
            for job in gate.admit(connection, opening, self.worker_id, now):
                counts.time("wait", job.queue, seconds=now - job.due_at)
                self._changed(connection, job)
                admitted.append(job)
        counts.store(connection)
        return admitted, self._held(connection)

    def peek(
        self, connection: Connection, openings: Collection[gate.Opening]
    ) -> tuple[bool, set[Lease]]:
        """Without taking the writer's lock: whether a turn would admit anything, and the leases."""
        now = time.time()
        ready = any(gate.could_admit(connection, opening, now) for opening in openings)
        return ready, self._held(connection)

    def leave(self, connection: Connection, ended: Ended) -> None:
        self.turn(connection, ended, ())
        own = queue.find(connection, jobs.c.state == "running", jobs.c.worker_id == self.worker_id)
        self.turn(connection, [(job, Outcome("released")) for job in own], ())
        connection.execute(workers.delete().where(workers.c.id == self.worker_id))

    def end(self, connection: Connection, job: Job, outcome: Outcome, counts: Counts) -> None:
        tries = self.kinds[job.kind].tries if job.kind in self.kinds else DEFAULT_TRIES
        changes = next_state(job, outcome, tries, self.settings.retry_delay, time.time())
        job = queue.update(connection, job.id, **changes)
        counts.count("attempts", job.kind, "cancelled" if job.state == "cancelled" else outcome.how)
        if job.state == "failed" and job.problem:
            counts.count("given_up", job.kind, job.problem.code)
            log.error("job given up", extra=job.log_fields | {"code": job.problem.code})
        self._changed(connection, job)

    def _changed(self, connection: Connection, job: Job) -> None:
        kind = self.kinds.get(job.kind)
        if kind is None or kind.changed is None:
            return
        if not self.careful:
            kind.changed(connection, job)
            return
        try:
            with connection.begin_nested():
                kind.changed(connection, job)
        except Exception as error:
            if is_outage(error):
                raise
            log.exception("could not follow a job's change of state", extra=job.log_fields)

    def _held(self, connection: Connection) -> set[Lease]:
        rows = connection.execute(_HELD, {"worker": self.worker_id})
        return {(row.id, row.attempt) for row in rows}
