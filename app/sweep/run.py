"""One whole sweep: all repositories concurrently, and then the work that spans them."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from app import deliveries
from app.config.default_branch import OWNER_REPOSITORY
from app.days import DAY
from app.features import reminders, review_requests
from app.features.installations.events import relocate
from app.github.app import GitHubApp
from app.jobs import queue
from app.jobs.job import DEFAULT_TRIES
from app.pulls import comments
from app.store import merge_groups, repositories, sweeps
from app.store.records import PullRef
from app.sweep import baseline, dormant, polling
from app.sweep.context import WRITE_BATCH, Installation, ListedRepository, RepoSweep, Sweep
from app.sweep.failed_deliveries import FailedDeliveries
from app.sweep.repository import DueWrites, sweep_repository
from reviewers.tasks import batched

log = logging.getLogger(__name__)

# New comments in one sweep. Reports need the rest of what GitHub lets an App write in an hour.
MAX_REMINDERS, MAX_REMINDERS_WHEN_POLLING = 20, 2
# GitHub's `pushed_at` is in whole seconds, so another push may yet get the same value.
_RECENT_PUSH_SECONDS = 3
# All other work can be derived again from GitHub's listing or from the records.
_REQUEUED_JOBS = (
    deliveries.DELIVERY_JOB,
    polling.JOB_TYPE.name,
    comments.JOB_TYPE.name,
    reminders.JOB_TYPE.name,
)


async def run_sweep(sweep: Sweep, app: GitHubApp, routes: Collection[str]) -> None:
    """`routes` are the webhook events whose failed deliveries are recovered."""
    listed_at = time.time()
    pages = app.as_app.pages("/app/installations", keep=Installation.slim)
    installed = [Installation.model_validate(item) async for item in pages]
    failed = FailedDeliveries(sweep, app.as_app)
    if failure := await sweep.run_part("the failed deliveries", lambda: failed.begin(routes)):
        log.warning("could not list the failed deliveries: %s", failure)
    results = await asyncio.gather(
        *(_sweep_installation(sweep, it, failed) for it in installed if not it.suspended_at)
    )
    swept = {repository_id: due for result in results for repository_id, due in result.items()}
    await _remind(sweep, swept.values())
    await _requeue_failed_jobs(sweep)
    await sweep.run_part("the failed deliveries", lambda: failed.end(swept))
    await sweep.write(PullRef(), _relocate_uninstalled, {it.id for it in installed}, listed_at)
    await sweep.write(PullRef(), merge_groups.expire, time.time() - DAY)


async def _sweep_installation(
    sweep: Sweep, installation: Installation, failed: FailedDeliveries
) -> dict[int, DueWrites]:
    """By repository id."""
    listed: list[ListedRepository] = []
    ref, listed_at = PullRef(installation.id), time.time()

    async def list_repositories() -> None:
        pages = sweep.services.github.installation(installation.id).pages(
            "/installation/repositories", key="repositories", keep=ListedRepository.slim
        )
        listed.extend([ListedRepository.model_validate(item) async for item in pages])
        for batch in batched(listed, WRITE_BATCH):
            await sweep.write(ref, _register, installation, batch)
        ids = {it.repository.id for it in listed}
        await sweep.write(ref, _finish_listing, installation.id, ids, listed_at)

    def pushed(it: ListedRepository) -> str | None:
        recent = it.pushed_at and it.pushed_at.timestamp() > listed_at - _RECENT_PUSH_SECONDS
        return None if recent else str(it.pushed_at)

    if failure := await sweep.run_part(f"installation {installation.id}", list_repositories):
        log.warning("could not list installation %d's repositories: %s", installation.id, failure)
        return {}
    shared = next((pushed(it) for it in listed if it.repository.name == OWNER_REPOSITORY), "")
    repos = [
        RepoSweep(sweep, installation, it.repository, pushed(it), shared)
        for it in listed
        if not it.archived
    ]
    due = await asyncio.gather(*(sweep_repository(repo, failed) for repo in repos))
    await _mark_dormant(sweep, installation.id, [it for each in due for it in each.unmarked])
    return dict(zip((repo.repository.id for repo in repos), due, strict=True))


async def _mark_dormant(
    sweep: Sweep, installation_id: int, unmarked: Sequence[dormant.Unmarked]
) -> None:
    if not unmarked:
        return
    planned = await sweep.services.database.read(sweeps.marked_at, installation_id)
    if chosen := dormant.most_recent(unmarked, dormant.room(planned, time.time())):
        await sweep.write(PullRef(installation_id), dormant.mark, installation_id, chosen)
    for it in chosen:
        sweep.count("marked", it.record.pull.repository, it.record.pull.number)


def _register(
    connection: Connection, installation: Installation, listed: Sequence[ListedRepository]
) -> None:
    initial = baseline.initial_state(connection, installation)
    for repository in (it.repository for it in listed):
        if sweeps.get(connection, repository.id) is None:
            sweeps.save(connection, repository.id, initial)
        if (known := repositories.get(connection, repository.id)) is None:
            repositories.save(connection, installation.id, repository)
            continue
        renamed = known.repository.full_name != repository.full_name
        if renamed or known.installation_id != installation.id:
            relocate(connection, known.installation_id, repository.id)


def _finish_listing(connection: Connection, installation_id: int, ids: set[int], at: float) -> None:
    sweeps.save_listed_at(connection, installation_id, at)
    for missing in set(repositories.ids_of(connection, installation_id, seen_before=at)) - ids:
        relocate(connection, installation_id, missing)


def _relocate_uninstalled(connection: Connection, installed: set[int], at: float) -> None:
    for installation_id in repositories.installation_ids(connection, seen_before=at) - installed:
        for repository_id in repositories.ids_of(connection, installation_id):
            relocate(connection, installation_id, repository_id)


async def _remind(sweep: Sweep, due: Collection[DueWrites]) -> None:
    """Overdue heads go before people, and the longest wait goes first."""
    room = MAX_REMINDERS_WHEN_POLLING if sweep.polling else MAX_REMINDERS
    for head in reminders.most_overdue([it for each in due for it in each.overdue], room):
        ref, pull = head.record.ref, head.record.pull
        await sweep.write(ref, reminders.report_overdue, ref)
        if head.is_new:
            room -= 1
            sweep.count("reminded", pull.repository, pull.number)
    unanswered = sorted((it for each in due for it in each.unanswered), key=lambda it: it.since)
    for it in unanswered[:room]:
        await sweep.write(it.ref, review_requests.remind_reviewers, it)
        sweep.count("reminded", it.repository, it.ref.number, ", ".join(it.requests))


async def _requeue_failed_jobs(sweep: Sweep) -> None:
    """Another try for commands and replies that ran out of tries during a long outage."""
    since = time.time() - DAY
    given_up = await sweep.services.database.read(
        queue.find,
        types=_REQUEUED_JOBS,
        states=["failed"],
        min_failures=DEFAULT_TRIES,
        queued_after=since,
        finished_after=since,
    )
    by_repository: defaultdict[PullRef, list[int]] = defaultdict(list)
    for job in given_up:
        if job.problem and job.problem.transient:
            by_repository[job.ref._replace(number=0)].append(job.id)
    for ref, ids in by_repository.items():
        for batch in batched(ids, WRITE_BATCH):
            await sweep.write(ref, queue.requeue, ids=batch)
        sweep.done["retried"] |= {f"job {job_id}" for job_id in ids}
