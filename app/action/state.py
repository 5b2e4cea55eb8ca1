"""What the Action keeps of a pull request between runs. Its fields keep their stored names."""

from typing import Any, Literal

from sqlalchemy import Connection

from app.action.jobs import JOB_NAMES
from app.github.markers import digest
from app.github.models import Pull
from app.jobs import queue
from app.jobs.job import Queue
from app.store import export, kv, pulls, reviews
from app.store.export import SavedComment, SavedReview
from app.store.records import PullRecord, PullRef
from reviewers.ledger import Ledger
from reviewers.types.values import Value

Loss = Literal["unverified", "outdated", "missing"]


class SavedJob(Value):
    id: int
    kind: str
    queue: Queue
    payload: Any
    lane: str | None
    key: str | None


class Lost(Value):
    """A head that had to be reviewed in full, because no trusted state was found."""

    why: Loss
    head: str


class State(Value):
    record: PullRecord
    since: float
    """Comments from before this moment are never taken as commands."""
    lost: Lost | None = None
    reports: tuple[str, ...] = ()
    """The key of every report on the pull request. One more proves that a later state existed."""
    ledger: Ledger = Ledger()
    reviews: tuple[SavedReview, ...] = ()
    jobs: tuple[SavedJob, ...] = ()
    """What a cancelled run left unfinished."""
    comments: tuple[SavedComment, ...] = ()
    seen: tuple[str, ...] = ()
    facts: dict[str, Any] = {}
    spend: dict[str, tuple[int, float]] = {}
    """Tokens and dollars, by purpose."""

    def replace(self, **changes: object) -> "State":
        return self.model_copy(update=changes)


def capture(connection: Connection, ref: PullRef, before: State) -> State:
    record = pulls.require(connection, ref)
    # Every run reads these again, and a description can be as long as the comment.
    pull = record.pull.model_copy(update={"title": "", "body": ""})
    jobs = _unfinished_jobs(connection, ref)
    keys = (it.spec.key for it in reviews.history(connection, ref) if it.posting)
    return before.replace(
        record=record.model_copy(update={"pull": pull, "read_at": 0}),
        lost=before.lost if before.lost and before.lost.head == pull.head_sha else None,
        reports=tuple(sorted({*before.reports, *keys})),
        ledger=pulls.ledger(connection, ref),
        reviews=export.read_reviews(connection, ref),
        jobs=jobs,
        comments=_comments(connection, ref, [job.payload for job in jobs]),
        seen=export.read_seen(connection),
        facts=export.read_kv(connection),
        spend=export.read_spend(connection, ref),
    )


def restore(connection: Connection, state: State) -> None:
    """Into a database that holds no review yet.

    There is always a record, which keeps the server's jobs from restoring an unsigned report.
    """
    ref = pulls.save(connection, state.record).ref
    pulls.save_ledger(connection, ref, state.ledger)
    job_ids = {
        job.id: queue.enqueue(
            connection,
            job.kind,
            ref,
            job.payload,
            queue=job.queue,
            serial_key=job.lane,
            dedupe_key=job.key,
        )
        for job in state.jobs
    }
    for review in state.reviews:
        export.add_review(
            connection, ref, review, id=review.id, job_id=job_ids.get(review.job_id or 0)
        )
    export.add_comments(connection, ref, state.comments)
    for key in state.seen:
        kv.mark_seen(connection, key)
    for key, value in state.facts.items():
        kv.remember(connection, key, value)
    export.add_spend(connection, ref, state.spend)


def restore_status(connection: Connection, state: State, pull: Pull) -> None:
    """Another pull request's findings and reviews. Its jobs are left to its own runs."""
    inspected = state.record.inspected and state.record.pull.same_change(pull)
    ref = pulls.save(connection, state.record, pull=pull, inspected=inspected).ref
    pulls.save_ledger(connection, ref, state.ledger)
    export.delete_reviews(connection, ref)
    for review in state.reviews:
        export.add_review(connection, ref, review, id=None, job_id=None)


def _unfinished_jobs(connection: Connection, ref: PullRef) -> tuple[SavedJob, ...]:
    """Not deliveries or checks: every run reads its events and shows its checks again."""
    found = queue.find(
        connection,
        unfinished=True,
        cancelling=False,
        types=JOB_NAMES,
        queues=("chores", "reviews"),
        repository_id=ref.repository_id,
        number=ref.number,
    )
    return tuple(
        SavedJob(
            id=it.id,
            kind=it.type,
            queue=it.queue,
            payload=it.payload,
            lane=it.serial_key,
            key=it.dedupe_key,
        )
        for it in found
    )


def _comments(connection: Connection, ref: PullRef, queued: list[Any]) -> tuple[SavedComment, ...]:
    """The text of one that GitHub shows need not be kept."""
    return tuple(
        it.model_copy(update={"body": None})
        if it.shown == digest(it.body) and it.topic not in queued
        else it
        for it in export.read_comments(connection, ref)
    )
