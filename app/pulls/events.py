"""Brings a pull request's record up to date with GitHub, and reconciles it.

A delivery can be late, so whatever it says, the pull request is read again.
"""

import asyncio
import logging
import time
from dataclasses import asdict, dataclass, replace

from sqlalchemy import Connection

from app.config.commits import inspect_change
from app.config.load import RepoConfig
from app.deliveries import Delivery, Routes
from app.github.errors import GitHubError
from app.github.models import Pull, Repository
from app.github.repository import unless
from app.jobs.job import Job, JobType
from app.pulls import advisory, base_moves, jobs, recovery
from app.pulls.reconcile import cancel, load_status, reconcile
from app.pulls.status import exemption_of
from app.services import Services
from app.store import pulls, related, repositories, reviews
from app.store.records import ChangeSeen, Override, PullRecord, PullRef
from reviewers.git.history import newest_commits
from reviewers.git.repository import Repository as GitRepository
from reviewers.types.problems import ReviewError

log = logging.getLogger(__name__)

# These bring a review even to a pull request that is older than Ally.
_WAKING = ("opened", "reopened", "synchronize", "ready_for_review")
_OTHER = ("edited", "closed", "converted_to_draft", "labeled", "unlabeled")
_LAG_RETRIES = 3
_MAX_MISTAKES = 10
_MAX_COMMITS = 100_000
# The clone URL in an older delivery may name another repository by now.
_FRESH_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Inspection:
    """What keeps an exempt head from passing. See `PullRecord`."""

    mistakes: tuple[str, ...] = ()
    blocked_earlier: bool = False


@dataclass(frozen=True, slots=True)
class PullSnapshot:
    installation_id: int
    pull: Pull
    config: RepoConfig
    insider: bool
    read_at: float
    history: recovery.History | None = None
    """None unless GitHub was searched for what Ally wrote earlier."""
    change: ChangeSeen | None = None
    inspection: Inspection | None = None
    kept_override: Override | None = None
    """An override of the head before, which is the same change."""

    @property
    def ref(self) -> PullRef:
        return PullRef(self.installation_id, self.pull.repository.id, self.pull.number)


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


async def read(
    services: Services, job: Job, repository: Repository, number: int, author: str = ""
) -> PullSnapshot:
    """Naming the expected `author` saves a round trip."""
    api = services.api(job.installation_id, repository)

    async def author_writes() -> bool:
        return bool(author) and await api.can_write(author)

    read_at = time.time()
    pull, config, writes = await asyncio.gather(
        api.pull(number),
        services.repo_config(api, since=job.queued_at),
        author_writes(),
    )
    if pull.repository.id != repository.id:
        raise GitHubError(404, f"{repository.full_name} now names another repository")
    if pull.author.login != author:
        writes = await api.can_write(pull.author.login)
    insider = pull.is_by_own_bot or writes
    history = None
    if pull.updated_at > pull.created_at and await services.database.read(_predates_records, pull):
        history = await recovery.read_history(api, number, await services.github.identity())
    return PullSnapshot(job.installation_id, pull, config, insider, read_at, history)


def _predates_records(connection: Connection, pull: Pull) -> bool:
    """If it is older than the records, GitHub may hold reports that they have lost."""
    known = repositories.get(connection, pull.repository.id)
    older = known is None or pull.created_at.timestamp() < known.first_seen_at
    return older and pulls.get(connection, PullRef(0, pull.repository.id, pull.number)) is None


async def read_commits(
    services: Services,
    snapshot: PullSnapshot,
    *,
    compare: bool | None = None,
    required: bool = False,
) -> PullSnapshot:
    """Adds what only git can tell, from one fetch.

    It compares the head with its base, by default only if the head has a verdict. It also
    inspects an exempt head, which no review reads, and compares a head with an overridden one.
    """
    pull, config = snapshot.pull, snapshot.config
    needed, overridden = await services.database.read(_needs_comparing, snapshot)
    compare = needed if compare is None else compare
    exempt = exemption_of(pull, config.settings.review.exempt)
    if not (pull.open and (compare or exempt or overridden)):
        return snapshot
    may_skip = not (services.keeps_commits or exempt or overridden)
    if may_skip and (stored := await base_moves.unmoved(services, snapshot.ref, pull)):
        return replace(snapshot, change=stored)
    fetched_at = time.time()
    try:
        async with services.mirror(snapshot.installation_id, pull.repository) as mirror:
            tips = await base_moves.fetch(mirror, pull, pull.base_ref, pull.head_sha)
            tip = tips[pull.base_ref]
            if overridden and await base_moves.keeps_override(mirror, overridden, pull, tip):
                snapshot, compare = replace(snapshot, kept_override=overridden.override), True
            if compare:
                seen = await base_moves.measure(mirror, pull, tip, fetched_at)
                snapshot = replace(snapshot, change=seen)
            if exempt:
                found = await _inspect(services, mirror.repository, snapshot, tips)
                snapshot = replace(snapshot, inspection=found)
    except ReviewError as error:
        if required:
            raise
        # An outage must not stop an override. Whatever depends on the commits stays pending.
        log.warning("could not read a pull request's commits: %s", error)
    return snapshot


async def _inspect(
    services: Services, repo: GitRepository, snapshot: PullSnapshot, tips: dict[str, str]
) -> Inspection:
    pull = snapshot.pull
    commits = await newest_commits(repo.git, pull.head_sha, [*tips.values()], _MAX_COMMITS)
    blocked = await services.database.read(_blocked_earlier, snapshot, commits)
    if pull.base_ref != pull.repository.default_branch:
        return Inspection(blocked_earlier=blocked)
    change = await inspect_change(repo, tips[pull.base_ref], pull.head_sha, snapshot.config)
    mistakes = tuple(f"{it.path}:{it.line}: {it.message}" for it in change.findings)
    return Inspection(mistakes[:_MAX_MISTAKES], blocked)


def _blocked_earlier(connection: Connection, snapshot: PullSnapshot, commits: list[str]) -> bool:
    ledgers = [it.ledger for it in related.find(connection, snapshot.pull, commits)]
    own, included = pulls.ledger(connection, snapshot.ref), set(commits)
    # Its own open findings count anyway, but a force-push may have dropped a fix.
    if own.head not in included:
        ledgers.append(own)
    return any(it.may_block(included) for it in ledgers)


def _needs_comparing(
    connection: Connection, snapshot: PullSnapshot
) -> tuple[bool, PullRecord | None]:
    """Whether with its base; and the record, if a push has replaced an overridden head."""
    record, pull = pulls.get(connection, snapshot.ref), snapshot.pull
    if record is None:
        return False, None
    pushed = record.pull.head_sha != pull.head_sha and record.pull.base_ref == pull.base_ref
    with_base = not record.compared or _has_verdict(connection, record, {"pull": pull})
    return with_base, record if pushed and record.active_override else None


def _override_after_push(record: PullRecord, snapshot: PullSnapshot) -> Override | None:
    given = record.active_override
    if given is None or given != snapshot.kept_override:
        return None
    moved = {"head": snapshot.pull.head_sha, "given_on": given.given_on or given.head}
    return given.model_copy(update=moved)


def _has_verdict(connection: Connection, record: PullRecord, changes: dict[str, object]) -> bool:
    changed = record.model_copy(update=changes)
    return base_moves.has_verdict(changed, base_moves.last_of_head(connection, changed))


def save(connection: Connection, snapshot: PullSnapshot, *, wake: bool = False) -> PullRecord:
    pull, read_at = snapshot.pull, snapshot.read_at
    known = advisory.save_settings(
        connection, snapshot.installation_id, pull.repository, snapshot.config
    )
    record = pulls.get(connection, snapshot.ref)
    if record is None:
        record = PullRecord.new(snapshot.installation_id, pull, read_at)
        if pull.created_at.timestamp() < known.first_seen_at:
            record = record.model_copy(update={"dormant_head": pull.head_sha})
    changes: dict[str, object] = {"dormant_head": None} if wake else {}
    if read_at >= record.read_at:
        before = record.pull
        changes |= {"installation_id": snapshot.installation_id, "insider": snapshot.insider}
        changes |= {"pull": pull, "read_at": read_at}
        if not before.same_change(pull):
            changes["moved_at"] = pull.updated_at.timestamp()
            changes["override"] = _override_after_push(record, snapshot)
        if not (before.same_change(pull) and before.open):
            changes |= asdict(Inspection()) | {"inspected": False, "due_since": read_at}
            changes["compared"] = not _has_verdict(connection, record, changes)
        if before.head_sha != pull.head_sha:
            changes |= {"bot_requests": 0, "dormant_head": None}
            jobs.refresh_checks(connection, snapshot.ref, before.head_sha)
    if read_at >= record.read_at or record.pull.same_change(pull):
        if snapshot.inspection:
            changes |= asdict(snapshot.inspection) | {"inspected": True}
        if snapshot.change:
            changes["compared"] = True
    record = pulls.save(connection, record, **changes)
    if snapshot.change:
        record = base_moves.note(connection, record, snapshot.change)
    return recovery.restore(connection, record, snapshot.history) if snapshot.history else record


ROUTES: Routes = {f"pull_request.{action}": _on_pull_request for action in (*_WAKING, *_OTHER)}
JOB_TYPES = (JobType(jobs.REFRESH_JOB, _refresh), JobType(jobs.CATCH_UP_JOB, _catch_up, tries=4))
