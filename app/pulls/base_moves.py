"""A verdict belongs to what merging would change, so a base that alters that takes it back."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection

from app import stall
from app.deliveries import Delivery, Filters, Routes, ref_of
from app.github.errors import GitHubError
from app.github.models import Json, Pull
from app.jobs import queue
from app.jobs.job import Job, JobType, RetryLater
from app.pulls import advisory
from app.pulls.groups import compare_drafts
from app.pulls.jobs import refresh
from app.pulls.reconcile import reconcile
from app.pulls.status import covers, exemption_of
from app.services import Services
from app.store import pulls, repositories, reviews
from app.store.records import ChangeSeen, PullRecord, PullRef
from app.store.reviews import Review
from reviewers.git.cache import Mirror
from reviewers.git.merging import merge
from reviewers.source.landing import only_updated
from reviewers.source.stack import change_key
from reviewers.types.problems import ReviewError
from reviewers.types.report import Report


def has_verdict(record: PullRecord, latest: Review | None) -> bool:
    """Or is about to have one, or can share another's by its key.

    Anything else is reviewed against the base as it is by then.
    """
    reviewed = latest and covers(latest, record.pull)
    return bool(reviewed or record.active_override or record.change_key)


def last_of_head(connection: Connection, record: PullRecord) -> Review | None:
    """It need not be the latest: it counts again if the reviews after it are cancelled."""
    history = reversed(reviews.history(connection, record.ref))
    kept = (it for it in history if it.spec.current and it.status != "cancelled")
    return next((it for it in kept if covers(it, record.pull)), None)


async def fetch(
    mirror: Mirror, pull: Pull, base_ref: str, head: str, since: float = math.inf
) -> dict[str, str]:
    """Gives the tips of the base branch and the default branch."""
    branches = {base_ref, pull.repository.default_branch}
    return await mirror.fetch(branches=branches, pull=pull.number, commits=[head], since=since)


async def measure(mirror: Mirror, pull: Pull, tip: str, fetched_at: float) -> ChangeSeen:
    seen = partial(ChangeSeen, head=pull.head_sha, base_ref=pull.base_ref, at=fetched_at)
    try:
        return seen(key=await change_key(mirror.repository, tip, pull.head_sha), tip=tip)
    except ReviewError as error:
        if error.problem.transient:
            raise
        return seen(key=error.problem.code)


async def unmoved(services: Services, ref: PullRef, pull: Pull) -> ChangeSeen | None:
    """The stored change, if the head and the base's tip are those that it was measured at."""
    record = await services.database.read(pulls.get, ref)
    seen = record.change if record else None
    if seen and seen.tip and seen.is_of(pull):
        api, asked_at = services.api(ref.installation_id, pull.repository), time.time()
        with suppress(GitHubError):
            if await api.branch_tip(pull.base_ref) == seen.tip:
                return seen.model_copy(update={"at": asked_at})
    return None


async def keeps_override(mirror: Mirror, record: PullRecord, pull: Pull, tip: str) -> bool:
    """Whether the new head is the overridden one, updated from its base and no more."""
    repo, old = mirror.repository, record.pull.head_sha
    await mirror.fetch(optional=[old])
    if not await repo.resolve_all([old]):
        return False
    # The base may have altered the overridden change before anyone noticed.
    if record.change_key not in (None, await change_key(repo, tip, old)):
        return False
    return await only_updated(repo, tip, old, pull.head_sha)


async def changed_since(
    mirror: Mirror, records: Sequence[PullRecord], tips: dict[str, str], fetched_at: float
) -> list[tuple[PullRef, ChangeSeen]]:
    """Those whose change is not the stored one."""
    heads = [record.pull.head_sha for record in records]
    await mirror.fetch(optional=heads)
    present, found = await mirror.repository.resolve_all(heads), []
    for record in records:
        if (pull := record.pull).head_sha in present:
            tip = tips[pull.base_ref]
            seen = await measure(mirror, pull, tip, fetched_at)
            stall.progressed()
            if seen.key != record.change_key and not await _is_merged(mirror, pull, tip):
                found.append((record.ref, seen))
    return found


async def _is_merged(mirror: Mirror, pull: Pull, tip: str) -> bool:
    """The push that merges a pull request can arrive before its `closed` event."""
    repo = mirror.repository
    try:
        return await merge(repo, tip, pull.head_sha) == (await repo.root(tip), None)
    except ReviewError:
        return False


def note(
    connection: Connection, record: PullRecord, seen: ChangeSeen, reader: Review | None = None
) -> PullRecord:
    """`reader` is the review that saw it, and so has read that very change."""
    if not seen.is_of(record.pull):
        return record
    if record.change and seen.key == record.change_key:
        same = record.change.model_copy(update={"tip": seen.tip})
        return record if same == record.change else pulls.save(connection, record, change=same)
    known = record.change if record.change_key else _reported(connection, record)
    if known is None or known.key == seen.key:
        return pulls.save(connection, record, change=seen)
    if seen.at < known.at:
        outdated = [reader] if reader else []
    else:
        history = reviews.history(connection, record.ref)
        outdated = [it for it in history if not (reader and it.id == reader.id)]
        since = {"due_since": seen.at, "moved_at": int(seen.at)}
        record = pulls.save(connection, record, change=seen, override=None, **since)
    for review in outdated:
        if covers(review, record.pull):
            reviews.update_spec(connection, review, outdated=True)
    return record


def _reported(connection: Connection, record: PullRecord) -> ChangeSeen | None:
    last, pull = last_of_head(connection, record), record.pull
    report = reviews.report(connection, last.id) if last else None
    if not (report and report.change_key):
        return None
    return ChangeSeen(head=pull.head_sha, base_ref=pull.base_ref, key=report.change_key, at=0)


def note_read(connection: Connection, review: Review, report: Report, fetched_at: float) -> None:
    """The base may have moved while the review was reading."""
    spec, record = review.spec, pulls.require(connection, review.ref)
    key, tip = report.change_key, report.base
    seen = ChangeSeen(head=spec.head, base_ref=spec.base_ref, key=key, at=fetched_at, tip=tip)
    noted = note(connection, record, seen, review)
    if record.change_key not in (None, key):
        reconcile(connection, noted)


def act_on(connection: Connection, found: Sequence[tuple[PullRef, ChangeSeen]]) -> None:
    for ref, seen in found:
        if record := pulls.get(connection, ref):
            reconcile(connection, note(connection, record, seen))


def _needs_job(connection: Connection, push: Json) -> bool:
    """Most pushes are to a pull request's own branch, and need no job."""
    branch = str(push.get("ref")).removeprefix("refs/heads/")
    repository_id = ref_of(push).repository_id
    # In this order, since a delivery that ends in between has stored its record.
    return bool(
        _is_being_fetched(connection, repository_id, branch, time.time())
        or pulls.open_against(connection, repository_id, branch)
        or advisory.may_end_with(connection, push)
    )


def _is_being_fetched(
    connection: Connection, repository_id: int, branch: str, pushed_at: float
) -> bool:
    """Whether a job may have fetched the old base, for a result that it has yet to record."""
    running = queue.find(
        connection,
        states=["running"],
        queues=["deliveries"],
        repository_id=repository_id,
        has_pull=True,
    )
    earlier = (job for job in running if (job.started_at or 0) < pushed_at)
    return any(_may_read(connection, job, branch) for job in earlier)


def _may_read(connection: Connection, job: Job, branch: str) -> bool:
    match job.payload:
        case {"payload": {"pull_request": {"base": {"ref": base}}}}:
            return bool(base == branch)
    record = pulls.get(connection, job.ref)
    return record is None or record.pull.base_ref == branch


async def _on_push(services: Services, delivery: Delivery) -> None:
    ref, job = delivery.payload["ref"], delivery.job
    if not ref.startswith("refs/heads/") or delivery.payload["deleted"]:
        return
    branch = ref.removeprefix("refs/heads/")
    early = await services.database.read(
        _is_being_fetched, job.repository_id, branch, job.queued_at
    )
    await advisory.on_push(services, delivery)
    await services.commit(job, compare_drafts, job.repository_id, branch)
    if delivery.payload["forced"]:
        await services.commit(job, _inspect_exempt_again, job.repository_id, branch)
    if await services.database.read(_judged_against, job.repository_id, branch):
        name = f"{JOB_TYPE.name}:{job.repository_id}:{branch}"
        await services.commit(
            job, queue.enqueue, JOB_TYPE.name, job.ref, branch, serial_key=name, dedupe_key=name
        )
    # Only now, so that the verdicts which are already stored do not wait for that one.
    if early:
        raise RetryLater("a pull request against that branch is being read")


def _inspect_exempt_again(connection: Connection, repository_id: int, branch: str) -> None:
    """The commits that their base has dropped are theirs now, and one may have been blocked."""
    exempt = repositories.config_of(connection, repository_id).settings.review.exempt
    for record in pulls.open_against(connection, repository_id, branch):
        if exemption_of(record.pull, exempt):
            refresh(connection, record.ref, wake=False)


def _judged_against(connection: Connection, repository_id: int, branch: str) -> list[PullRecord]:
    return [
        record
        for record in pulls.open_against(connection, repository_id, branch)
        if has_verdict(record, reviews.latest(connection, record.ref))
    ]


async def _compare(services: Services, job: Job) -> None:
    known = await services.database.read(repositories.get, job.repository_id)
    records = await services.database.read(_judged_against, job.repository_id, job.payload)
    if not (known and records):
        return
    async with services.mirror(job.installation_id, known.repository) as mirror:
        fetched_at = time.time()
        tips = await mirror.fetch(branches=[job.payload])
        for one in await changed_since(mirror, records, tips, fetched_at):
            await services.commit(job, act_on, [one])


ROUTES: Routes = {"push": _on_push}
FILTERS: Filters = {"push": _needs_job}
JOB_TYPE = JobType("compare", _compare)
