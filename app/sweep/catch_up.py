"""Does for one pull request what its missed deliveries would have done."""

from dataclasses import replace

from sqlalchemy import Connection

from app.github.models import Pull
from app.github.repository import unless
from app.jobs import queue
from app.jobs.job import Job, JobType, PullRef
from app.pulls import observe
from app.pulls.decide import Start
from app.pulls.reconcile import advance, cancel, consider
from app.pulls.recovery import find_traces
from app.services import Services
from app.store import pulls, repositories, reviews

NAME = "catch-up"


def catch_up(
    connection: Connection, ref: PullRef, *, wake: bool = False, since: float | None = None
) -> None:
    """`since` is when its wait began, which sets its review's place in the line."""
    # Just after a transfer, a pull request's record still names the former installation.
    if known := repositories.get(connection, ref.repository_id):
        ref = ref._replace(installation_id=known.installation_id)
    # One at a time in each repository, so that reviews start in the order given.
    serial_key, key = f"{NAME}:{ref.repository_id}", f"{queue.name_once(NAME, ref)}:{wake}"
    payload = {"wake": wake, "since": since}
    queue.enqueue(
        connection, NAME, ref, payload, queue="deliveries", serial_key=serial_key, dedupe_key=key
    )


def wakes(before: Pull, now: Pull) -> bool:
    """Whether the change is one that brings a review, even to a pull request older than Ally."""
    moved = not observe.same_change(before, now)
    return moved or (now.open and not before.open) or (before.draft and not now.draft)


async def _run(services: Services, job: Job) -> None:
    known = await services.database.read(repositories.get, job.repository_id)
    if known is None:
        return
    snapshot = await unless(
        (404, 410), observe.observe(services, job, known.repository, job.number)
    )
    api = services.api(job.installation_id, known.repository)
    if snapshot is None:
        # Lost access is a 404 too. Then this fails as well, and nothing is taken for closed.
        await api.client.get(api.url)
        await services.commit(job, _close, job)
        return
    snapshot = await observe.with_change(services, snapshot)
    snapshot = await observe.with_mistakes(services, snapshot)
    if not await services.commit(job, _act, job, snapshot):
        traces = await find_traces(api, job.number, await services.github.identity())
        await services.commit(job, _act, job, replace(snapshot, traces=traces))


def _act(connection: Connection, job: Job, snapshot: observe.PullSnapshot) -> bool:
    """False where a review is due, and GitHub must first be searched for an earlier report."""
    before = pulls.get(connection, job.ref)
    wake = job.payload["wake"] or (before is not None and wakes(before.pull, snapshot.pull))
    record = observe.store(connection, snapshot, wake=wake)
    if snapshot.traces is None and isinstance(consider(connection, record), Start):
        return False
    advance(connection, record, at=job.payload["since"] or job.queued_at)
    return True


def _close(connection: Connection, job: Job) -> None:
    """GitHub deletes a pull request outright when it is spam."""
    if record := pulls.get(connection, job.ref):
        pulls.save(connection, record, pull=record.pull.model_copy(update={"open": False}))
        for review in reviews.unfinished(connection, job.ref):
            cancel(connection, review)


KIND = JobType(NAME, _run, tries=4)
