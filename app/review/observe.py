"""Reads a pull request afresh, since a delivery may be late, and stores what was seen."""

import asyncio
import logging
import time
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from app.checks.requests import refresh_checks
from app.config.load import Loaded
from app.github.errors import GitHubError
from app.github.models import Pull, Repository
from app.github.repository import RepositoryApi
from app.jobs.job import Job, Place
from app.review import base_moves, settings_change
from app.review.adoption import Traces, adopt, find_traces
from app.review.decide import exemption_of
from app.services import Services
from app.store import pulls, repositories, reviews
from app.store.records import ChangeSeen, PullRecord
from reviewers.problems import ReviewError

log = logging.getLogger(__name__)

_MOST_MISTAKES = 10


@dataclass(frozen=True, slots=True)
class Sight:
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
    def place(self) -> Place:
        return Place(self.installation_id, self.pull.repository.id, self.pull.number)


async def observe(services: Services, job: Job, repository: Repository, number: int) -> Sight:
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
    return Sight(job.installation_id, pull, config, insider, read_at, traces)


def _predates_records(connection: Connection, pull: Pull) -> bool:
    """Then a database that has since been lost may have known it."""
    known = repositories.get(connection, pull.repository.id)
    older = known is None or pull.created_at.timestamp() < known.first_seen_at
    return older and pulls.get(connection, Place(0, pull.repository.id, pull.number)) is None


def is_own_bot(pull: Pull) -> bool:
    """A person's branch proves nothing: anyone can propose one of a public repository's."""
    return pull.author.is_bot and pull.head_repo_id == pull.repository.id


async def with_change(services: Services, sight: Sight, *, always: bool = False) -> Sight:
    """Asks git whether the head's verdict, if it has one, is still of the same change."""
    if not (sight.pull.open and (always or await services.database.read(_has_verdict, sight))):
        return sight
    change = await base_moves.measure_now(services, sight.installation_id, sight.pull)
    return replace(sight, change=change)


async def with_mistakes(services: Services, sight: Sight) -> Sight:
    """No review reads an exempt pull request, yet it must not break the settings for all others."""
    pull = sight.pull
    exempt = exemption_of(pull, sight.config.settings.review.exempt)
    if not (exempt and pull.open and pull.base_ref == pull.repository.default_branch):
        return sight
    try:
        async with services.mirror(sight.installation_id, pull.repository) as mirror:
            tips = await mirror.fetch(
                branches=[pull.base_ref], pull=pull.number, commits=[pull.head_sha]
            )
            repo, tip = mirror.repository, tips[pull.base_ref]
            change = await settings_change.inspect(repo, tip, pull.head_sha, sight.config)
    except ReviewError as error:
        log.warning("could not read an exempt pull request's settings: %s", error)
        return sight
    mistakes = tuple(f"{it.path}:{it.line}: {it.message}" for it in change.findings)
    return replace(sight, mistakes=mistakes[:_MOST_MISTAKES])


def _has_verdict(connection: Connection, sight: Sight) -> bool:
    record, latest = pulls.get(connection, sight.place), reviews.latest(connection, sight.place)
    return record is not None and base_moves.has_verdict(
        record.model_copy(update={"pull": sight.pull}), latest
    )


async def can_write(api: RepositoryApi, login: str) -> bool:
    return not login.endswith("[bot]") and await api.permission(login) in ("admin", "write")


def same_change(one: Pull, other: Pull) -> bool:
    return (one.head_sha, one.base_ref) == (other.head_sha, other.base_ref)


def store(connection: Connection, sight: Sight, *, wake: bool = False) -> PullRecord:
    """`wake`: the event is one that brings a review, even to a pull request older than Ally."""
    record = _store(connection, sight, wake)
    if sight.mistakes is not None and same_change(sight.pull, record.pull):
        record = pulls.save(connection, record, mistakes=sight.mistakes)
    if sight.change:
        record = base_moves.note(connection, record, sight.change)
    return adopt(connection, record, sight.traces) if sight.traces else record


def _store(connection: Connection, sight: Sight, wake: bool) -> PullRecord:
    pull = sight.pull
    known = repositories.save(connection, sight.installation_id, pull.repository, sight.config)
    seen = {
        "installation_id": sight.installation_id,
        "pull": pull,
        "read_at": sight.read_at,
        "insider": sight.insider,
    }
    record, updated_at = pulls.get(connection, sight.place), pull.updated_at.timestamp()
    if record is None:
        predates_ally = pull.created_at.timestamp() < known.first_seen_at
        dormant_head = pull.head_sha if predates_ally and not wake else None
        record = PullRecord.model_validate(
            seen
            | {"due_since": sight.read_at, "dormant_head": dormant_head, "moved_at": updated_at}
        )
        return pulls.save(connection, record)
    changes: dict[str, object] = {"dormant_head": None} if wake else {}
    if sight.read_at >= record.read_at:
        changes |= seen
        before = record.pull
        if not same_change(before, pull):
            changes |= {"moved_at": updated_at, "override": None, "mistakes": ()}
        if not (same_change(before, pull) and before.open):
            changes["due_since"] = sight.read_at
        if before.head_sha != pull.head_sha:
            changes |= {"bot_requests": 0, "dormant_head": None}
            refresh_checks(connection, sight.place, before.head_sha)
    return pulls.save(connection, record, **changes)
