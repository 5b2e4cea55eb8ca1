"""The deliveries and jobs that bring a pull request's record up to date, and reconcile it.

A delivery can be late, so whatever it says, the pull request is read again.
"""

import asyncio
import time
from dataclasses import replace

from sqlalchemy import Connection

from app.deliveries import Delivery, Routes
from app.github.errors import GitHubError
from app.github.models import Pull
from app.github.repository import unless
from app.jobs.job import Job, JobType
from app.pulls import base_moves, jobs, recovery
from app.pulls.reconcile import cancel, load_status, reconcile
from app.pulls.snapshots import PullSnapshot, read, read_commits, save
from app.services import Services
from app.store import pulls, repositories, reviews
from app.store.records import PullRef

# These bring a review even to a pull request that is older than Ally.
_WAKING = ("opened", "reopened", "synchronize", "ready_for_review")
_OTHER = ("edited", "closed", "converted_to_draft", "labeled", "unlabeled")
_LAG_RETRIES = 3
# The clone URL in an older delivery may name another repository by now.
_FRESH_SECONDS = 60


async def _on_pull_request(services: Services, delivery: Delivery) -> None:
    job, repository = delivery.job, delivery.repository
    announced = Pull.from_api(delivery.payload["pull_request"])
    wake = delivery.action in _WAKING or "base" in delivery.payload.get("changes", {})

    async def prefetch() -> None:
        """Runs while GitHub is being asked, and the review joins this fetch."""
        fresh = time.time() - announced.updated_at.timestamp() < _FRESH_SECONDS
        if wake and fresh and announced.open and not announced.draft:
            async with services.mirror(job.installation_id, repository) as mirror:
                await base_moves.fetch(mirror, announced, announced.base_ref, announced.head_sha)
                # Until it is cancelled: a fetch is shared only while someone has the mirror open.
                await asyncio.Event().wait()

    def save_and_reconcile(connection: Connection) -> bool:
        record = save(connection, snapshot, wake=wake)
        announced_at = announced.updated_at.timestamp()
        if announced.same_change(record.pull) and announced_at < (record.moved_at or 0):
            record = pulls.save(connection, record, moved_at=announced_at)
        return reconcile(connection, record, at=job.queued_at) is not None

    with services.prefetcher.beside(prefetch) as keep_fetching:
        snapshot = await read(services, job, repository, job.number, announced.author.login)
        if announced.updated_at > snapshot.pull.updated_at and job.failures < _LAG_RETRIES:
            raise GitHubError(None, "its API is behind its own webhook")
        snapshot = await read_commits(services, snapshot, compare=None if wake else False)
        if await services.commit(job, save_and_reconcile):
            keep_fetching()


async def _refresh(services: Services, job: Job) -> None:
    """Does what a delivery would."""
    if known := await services.database.read(repositories.get, job.repository_id):
        snapshot = await read(services, job, known.repository, job.number)
        record = await services.database.read(pulls.get, job.ref)
        # Otherwise an outage would queue this job again and again, with no backoff.
        required = record is not None and record.hold == "commits"
        snapshot = await read_commits(services, snapshot, required=required)
        await services.commit(job, _save_and_reconcile, snapshot, job.payload, job.queued_at)


async def _catch_up(services: Services, job: Job) -> None:
    """Like `_refresh`, but it may be deleted, or have a report that the records have lost."""
    known = await services.database.read(repositories.get, job.repository_id)
    if known is None:
        return
    api = services.api(job.installation_id, known.repository)
    snapshot = await unless((404, 410), read(services, job, known.repository, job.number))
    if snapshot is None:
        # Lost access is a 404 too. Then this fails as well, and nothing is taken for closed.
        await api.client.get(api.url)
        await services.commit(job, _mark_deleted, job.ref)
        return
    snapshot = await read_commits(services, snapshot)
    wake, at = job.payload["wake"], job.payload["since"] or job.queued_at
    if not await services.commit(job, _save_and_reconcile, snapshot, wake, at, needs_history=True):
        history = await recovery.read_history(api, job.number, await services.github.identity())
        await services.commit(
            job, _save_and_reconcile, replace(snapshot, history=history), wake, at
        )


def _save_and_reconcile(
    connection: Connection,
    snapshot: PullSnapshot,
    wake: bool,
    at: float,
    needs_history: bool = False,
) -> bool:
    """With `needs_history`, False if a review is due that GitHub may already have."""
    before = pulls.get(connection, snapshot.ref) if needs_history else None
    wake = wake or (before is not None and wakes(before.pull, snapshot.pull))
    record = save(connection, snapshot, wake=wake)
    if needs_history and not snapshot.history and load_status(connection, record).starts_review:
        return False
    reconcile(connection, record, at=at)
    return True


def _mark_deleted(connection: Connection, ref: PullRef) -> None:
    """GitHub deletes a pull request outright when it is spam. The sweep ends its checks."""
    if record := pulls.get(connection, ref):
        pulls.save(connection, record, pull=record.pull.model_copy(update={"open": False}))
        for review in reviews.unfinished(connection, ref):
            cancel(connection, review)


def wakes(before: Pull, now: Pull) -> bool:
    """Whether a waking event must have come in between."""
    reopened, readied = now.open and not before.open, before.draft and not now.draft
    return reopened or readied or not before.same_change(now)


ROUTES: Routes = {f"pull_request.{action}": _on_pull_request for action in (*_WAKING, *_OTHER)}
JOB_TYPES = (JobType(jobs.REFRESH_JOB, _refresh), JobType(jobs.CATCH_UP_JOB, _catch_up, tries=4))
