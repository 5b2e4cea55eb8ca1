"""Reads a pull request afresh, since a delivery may be late, and stores what was seen."""

import asyncio
import logging
import time
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from app.config.load import Loaded
from app.features.review import settings_change
from app.github.errors import GitHubError
from app.github.models import Pull, Repository
from app.github.repository import RepositoryApi
from app.jobs.job import Job, PullRef
from app.pulls import base_moves
from app.pulls.decide import exemption_of
from app.pulls.jobs import refresh_checks
from app.pulls.recovery import Traces, adopt, find_traces
from app.services import Services
from app.store import pulls, repositories, reviews
from app.store.records import ChangeSeen, PullRecord
from reviewers.types.problems import ReviewError

log = logging.getLogger(__name__)

_MAX_MISTAKES = 10


@dataclass(frozen=True, slots=True)
class PullSnapshot:
    installation_id: int
    pull: Pull
    config: Loaded
    insider: bool
    read_at: float
    traces: Traces | None = None
    """None unless GitHub was searched for what Ally wrote earlier."""
    change: ChangeSeen | None = None
    mistakes: tuple[str, ...] | None = None
    """None unless its settings were read."""

    @property
    def ref(self) -> PullRef:
        return PullRef(self.installation_id, self.pull.repository.id, self.pull.number)


async def observe(
    services: Services, job: Job, repository: Repository, number: int
) -> PullSnapshot:
    api = services.api(job.installation_id, repository)
    read_at = time.time()
    pull, config = await asyncio.gather(
        api.pull(number), services.default_branches.of(api, since=job.queued_at).settings()
    )
    if pull.repository.id != repository.id:
        raise GitHubError(404, f"{repository.full_name} now names another repository")
    insider = is_own_bot(pull) or await can_write(api, pull.author.login)
    traces = None
    if pull.updated_at > pull.created_at and await services.database.read(_predates_records, pull):
        traces = await find_traces(api, number, await services.github.identity())
    return PullSnapshot(job.installation_id, pull, config, insider, read_at, traces)


def _predates_records(connection: Connection, pull: Pull) -> bool:
    """Then a database that has since been lost may have known it."""
    known = repositories.get(connection, pull.repository.id)
    older = known is None or pull.created_at.timestamp() < known.first_seen_at
    return older and pulls.get(connection, PullRef(0, pull.repository.id, pull.number)) is None


def is_own_bot(pull: Pull) -> bool:
    """A person's branch proves nothing: anyone can propose one of a public repository's."""
    return pull.author.is_bot and pull.head_repo_id == pull.repository.id


async def with_change(
    services: Services, snapshot: PullSnapshot, *, always: bool = False
) -> PullSnapshot:
    """Asks git whether the head's verdict, if it has one, is still of the same change."""
    if not (
        snapshot.pull.open and (always or await services.database.read(_has_verdict, snapshot))
    ):
        return snapshot
    change = await base_moves.measure_now(services, snapshot.installation_id, snapshot.pull)
    return replace(snapshot, change=change)


async def with_mistakes(services: Services, snapshot: PullSnapshot) -> PullSnapshot:
    """No review reads an exempt pull request, yet it must not break the settings for all others."""
    pull = snapshot.pull
    exempt = exemption_of(pull, snapshot.config.settings.review.exempt)
    if not (exempt and pull.open and pull.base_ref == pull.repository.default_branch):
        return snapshot
    try:
        async with services.mirror(snapshot.installation_id, pull.repository) as mirror:
            tips = await mirror.fetch(
                branches=[pull.base_ref], pull=pull.number, commits=[pull.head_sha]
            )
            repo, tip = mirror.repository, tips[pull.base_ref]
            change = await settings_change.inspect(repo, tip, pull.head_sha, snapshot.config)
    except ReviewError as error:
        log.warning("could not read an exempt pull request's settings: %s", error)
        return snapshot
    mistakes = tuple(f"{it.path}:{it.line}: {it.message}" for it in change.findings)
    return replace(snapshot, mistakes=mistakes[:_MAX_MISTAKES])


def _has_verdict(connection: Connection, snapshot: PullSnapshot) -> bool:
    record, latest = (
        pulls.get(connection, snapshot.ref),
        reviews.latest(connection, snapshot.ref),
    )
    return record is not None and base_moves.has_verdict(
        record.model_copy(update={"pull": snapshot.pull}), latest
    )


async def can_write(api: RepositoryApi, login: str) -> bool:
    return not login.endswith("[bot]") and await api.permission(login) in ("admin", "write")


def same_change(one: Pull, other: Pull) -> bool:
    return (one.head_sha, one.base_ref) == (other.head_sha, other.base_ref)


def store(connection: Connection, snapshot: PullSnapshot, *, wake: bool = False) -> PullRecord:
    """`wake`: the event is one that brings a review, even to a pull request older than Ally."""
    record = _store(connection, snapshot, wake)
    if snapshot.mistakes is not None and same_change(snapshot.pull, record.pull):
        record = pulls.save(connection, record, mistakes=snapshot.mistakes)
    if snapshot.change:
        record = base_moves.note(connection, record, snapshot.change)
    return adopt(connection, record, snapshot.traces) if snapshot.traces else record


def _store(connection: Connection, snapshot: PullSnapshot, wake: bool) -> PullRecord:
    pull = snapshot.pull
    known = repositories.save(
        connection, snapshot.installation_id, pull.repository, snapshot.config
    )
    seen = {
        "installation_id": snapshot.installation_id,
        "pull": pull,
        "read_at": snapshot.read_at,
        "insider": snapshot.insider,
    }
    record, updated_at = pulls.get(connection, snapshot.ref), pull.updated_at.timestamp()
    if record is None:
        predates_ally = pull.created_at.timestamp() < known.first_seen_at
        dormant_head = pull.head_sha if predates_ally and not wake else None
        record = PullRecord.model_validate(
            seen
            | {"due_since": snapshot.read_at, "dormant_head": dormant_head, "moved_at": updated_at}
        )
        return pulls.save(connection, record)
    changes: dict[str, object] = {"dormant_head": None} if wake else {}
    if snapshot.read_at >= record.read_at:
        changes |= seen
        before = record.pull
        if not same_change(before, pull):
            changes |= {"moved_at": updated_at, "override": None, "mistakes": ()}
        if not (same_change(before, pull) and before.open):
            changes["due_since"] = snapshot.read_at
        if before.head_sha != pull.head_sha:
            changes |= {"bot_requests": 0, "dormant_head": None}
            refresh_checks(connection, snapshot.ref, before.head_sha)
    return pulls.save(connection, record, **changes)
