"""Does for one pull request what its missed deliveries would have done."""

from dataclasses import replace

from sqlalchemy import Connection

from app.github.models import Pull
from app.github.repository import unless
from app.jobs import queue
from app.jobs.job import Job, Kind, Place
from app.review import observe
from app.review.adoption import find_traces
from app.review.advance import advance, cancel, consider
from app.review.decide import Start
from app.services import Services
from app.store import pulls, repositories, reviews

NAME = "catch-up"


def catch_up(
    connection: Connection, place: Place, *, wake: bool = False, since: float | None = None
) -> None:
    """`since` is when its wait began, which sets its review's place in the line."""
    # Just after a transfer, a pull request's record still names the former installation.
    if known := repositories.get(connection, place.repository_id):
        place = place._replace(installation_id=known.installation_id)
    # One at a time in each repository, so that reviews start in the order given.
    lane, key = f"{NAME}:{place.repository_id}", f"{queue.name_once(NAME, place)}:{wake}"
    payload = {"wake": wake, "since": since}
    queue.enqueue(connection, NAME, place, payload, queue="deliveries", lane=lane, key=key)


def wakes(before: Pull, now: Pull) -> bool:
    """Whether the change is one that brings a review, even to a pull request older than Ally."""
    moved = not observe.same_change(before, now)
    return moved or (now.open and not before.open) or (before.draft and not now.draft)


async def _run(services: Services, job: Job) -> None:
    known = await services.database.read(repositories.get, job.repository_id)
    if known is None:
        return
    sight = await unless((404, 410), observe.observe(services, job, known.repository, job.number))
    api = services.api(job.installation_id, known.repository)
    if sight is None:
        # Lost access is a 404 too. Then this fails as well, and nothing is taken for closed.
        await api.client.get(api.url)
        await services.commit(job, _close, job)
        return
    sight = await observe.with_change(services, sight)
    sight = await observe.with_mistakes(services, sight)
    if not await services.commit(job, _act, job, sight):
        traces = await find_traces(api, job.number, await services.github.identity())
        await services.commit(job, _act, job, replace(sight, traces=traces))


def _act(connection: Connection, job: Job, sight: observe.Sight) -> bool:
    """False where a review is due, and GitHub must first be searched for an earlier report."""
    before = pulls.get(connection, job.place)
    wake = job.payload["wake"] or (before is not None and wakes(before.pull, sight.pull))
    record = observe.store(connection, sight, wake=wake)
    if sight.traces is None and isinstance(consider(connection, record), Start):
        return False
    advance(connection, record, at=job.payload["since"] or job.queued_at)
    return True


def _close(connection: Connection, job: Job) -> None:
    """GitHub deletes a pull request outright when it is spam."""
    if record := pulls.get(connection, job.place):
        pulls.save(connection, record, pull=record.pull.model_copy(update={"open": False}))
        for review in reviews.unfinished(connection, job.place):
            cancel(connection, review)


KIND = Kind(NAME, _run, tries=4)
