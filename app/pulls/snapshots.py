"""Reads a pull request from GitHub and git, and stores what was read in its record."""

import asyncio
import logging
import time
from dataclasses import asdict, dataclass, replace

from sqlalchemy import Connection

from app.config.commits import inspect_change
from app.config.load import RepoConfig
from app.github.errors import GitHubError
from app.github.models import Pull, Repository
from app.jobs.job import Job
from app.pulls import advisory, base_moves, jobs, recovery
from app.pulls.status import exemption_of
from app.services import Services
from app.store import pulls, related, repositories
from app.store.records import ChangeSeen, Override, PullRecord, PullRef
from reviewers.git.history import newest_commits
from reviewers.git.repository import Repository as GitRepository
from reviewers.types.problems import ReviewError

log = logging.getLogger(__name__)

_MAX_MISTAKES = 10
_MAX_COMMITS = 100_000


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
    was_touched = pull.updated_at > pull.created_at
    if was_touched and await services.database.read(may_lack_posts, pull, services.started_at):
        history = await recovery.read_history(api, number, await services.github.identity())
    return PullSnapshot(job.installation_id, pull, config, insider, read_at, history)


def may_lack_posts(connection: Connection, pull: Pull, started_at: int) -> bool:
    """GitHub may hold what the records have lost, if it is older than they or this process are."""
    created_at = pull.created_at.timestamp()
    if record := pulls.get(connection, PullRef(0, pull.repository.id, pull.number)):
        return max(created_at, record.restored_at) < started_at
    known = repositories.get(connection, pull.repository.id)
    return known is None or created_at < max(known.first_seen_at, started_at)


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
        # GitHub's times are in whole seconds, so one opened just after would look older.
        if pull.created_at.timestamp() < int(known.first_seen_at):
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
