"""A repository's first sweep, which decides which open pull requests are older than Ally's access.

Those are stored as dormant. The others get a review, unless GitHub already has Ally's report.
"""

import asyncio
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from app import stall
from app.config.load import RepoConfig
from app.github.models import Json, Pull
from app.github.repository import unless
from app.pulls.recovery import History, read_history, restore
from app.pulls.status import PullState, waits_as_draft
from app.store import pulls, repositories, reviews, sweeps
from app.store.records import PullRecord
from app.store.sweeps import SweepState
from app.sweep.context import READ_BATCH, WRITE_BATCH, Installation, RepoSweep
from reviewers.tasks import batched

log = logging.getLogger(__name__)

INSTALL_EVENTS = ("installation.created", "installation_repositories.added")
# More unreviewed heads than this mean that the repository was added later than Ally estimated.
_MAX_DUE = 50
_CONCURRENT_LOOKUPS = 8


@dataclass(frozen=True, slots=True)
class _Recent:
    """A pull request that was updated after Ally got access."""

    pull: Pull
    history: History
    head_at: float
    """When it got its head, as nearly as GitHub tells."""


def record_install(connection: Connection, payload: Json, at: float) -> None:
    """One of `INSTALL_EVENTS` gives the time of access, which is otherwise an estimate."""
    if payload["action"] == "created":
        at = min(at, Installation.from_api(payload["installation"]).created_at.timestamp())
    for added in payload.get("repositories") or payload.get("repositories_added") or ():
        state = sweeps.get(connection, added["id"])
        if state is None or not state.baselined:
            # GitHub's times are whole seconds, and that second counts as before.
            sweeps.save(connection, added["id"], SweepState(since=math.floor(at) + 1))


def initial_state(connection: Connection, installation: Installation) -> SweepState:
    """A repository that is new to Ally came after the installation, and after the last listing."""
    listed_at = sweeps.listed_at(connection, installation.id)
    return SweepState(since=math.floor(max(installation.created_at.timestamp(), listed_at)))


async def take_baseline(
    repo: RepoSweep, listing: Sequence[Pull], listed_at: float, since: float
) -> set[int]:
    """Gives the numbers of the pull requests that it stored."""
    new: list[Pull] = []
    for batch in batched(listing, READ_BATCH):
        new += await repo.services.database.read(_undecided, repo.repository.id, batch)
    recent = [pull for pull in new if pull.updated_at.timestamp() >= since]
    config = await repo.reload_config(RepoConfig()) if new else RepoConfig()
    reported, unreported = await _restore_reported(repo, recent, listed_at, since, config)
    due = _due(repo, unreported, since)
    histories = {it.pull.number: it.history for it in unreported}
    for batch in batched([pull for pull in new if pull.number not in reported], WRITE_BATCH):
        await repo.write(_store, repo, batch, listed_at, due, histories)
        for pull in batch:
            if pull.number in due:
                _count_due(repo, pull, config)
            else:
                repo.count("dormant", pull.number)
    await repo.update_state(baselined=True)
    return {pull.number for pull in new}


def _undecided(connection: Connection, repository_id: int, listing: Sequence[Pull]) -> list[Pull]:
    """This includes the dormant: an earlier delivery may have taken one for older than it is."""
    numbers = [pull.number for pull in listing]
    latest = reviews.latest_of(connection, repository_id, numbers)
    records = pulls.get_many(connection, repository_id, numbers)
    config = repositories.config_of(connection, repository_id)

    def is_undecided(pull: Pull) -> bool:
        if (record := records.get(pull.number)) is None:
            return True
        state = PullState(record, config, latest.get(pull.number))
        return state.dormant and record.pull.head_sha == pull.head_sha

    return list(filter(is_undecided, listing))


async def _restore_reported(
    repo: RepoSweep, recent: Sequence[Pull], listed_at: float, since: float, config: RepoConfig
) -> tuple[set[int], list[_Recent]]:
    """Gives the numbers that have a report on GitHub, and the rest.

    The former are stored as they are found, so that an interrupted baseline keeps its progress.
    """
    reported: set[int] = set()
    unreported: list[_Recent] = []
    for batch in batched(recent, _CONCURRENT_LOOKUPS):
        examined = await asyncio.gather(*(_examine(repo, pull, since) for pull in batch))
        stall.progressed()
        unreported += [it for it in examined if not it.history.reports]
        histories = {it.pull.number: it.history for it in examined if it.history.reports}
        if found := [pull for pull in batch if pull.number in histories]:
            await repo.write(_store, repo, found, listed_at, {*histories}, histories)
        for pull in found:
            reported.add(pull.number)
            if histories[pull.number].report_on(pull):
                repo.count("adopted", pull.number)
            else:
                _count_due(repo, pull, config)
    return reported, unreported


def _count_due(repo: RepoSweep, pull: Pull, config: RepoConfig) -> None:
    """A real sweep counts it as drift, but a dry run stores nothing in which to find that."""
    if repo.sweep.job is None and not waits_as_draft(pull, config):
        repo.count("queued", pull.number)


async def _examine(repo: RepoSweep, pull: Pull, since: float) -> _Recent:
    api, head_at = repo.api, pull.created_at.timestamp()
    history = await read_history(api, pull.number, repo.sweep.identity)
    if head_at < since and not history.reports:
        url = f"{api.url}/commits/{pull.head_sha}"
        if committed := await unless((404, 422), api.client.get(url, keep=_commit_date)):
            head_at = min(datetime.fromisoformat(committed), pull.updated_at).timestamp()
    return _Recent(pull, history, head_at)


def _commit_date(commit: Json) -> str | None:
    return (commit["commit"]["committer"] or {}).get("date")


def _due(repo: RepoSweep, unreported: Sequence[_Recent], since: float) -> set[int]:
    """Those whose head came after `since` or, if too many, after the installation last changed."""
    for start in (since, max(since, repo.installation.updated_at.timestamp())):
        later = {it.pull.number for it in unreported if it.head_at >= start}
        if len(later) <= _MAX_DUE:
            return later
    log.warning(
        "%s has %d unreviewed pull requests that may be older than Ally's access to it; "
        "each waits for a push or a request",
        repo.repository.full_name,
        len(later),
    )
    return set()


def _store(
    connection: Connection,
    repo: RepoSweep,
    listing: Sequence[Pull],
    listed_at: float,
    active: set[int],
    histories: Mapping[int, History],
) -> None:
    """Those that are not `active` are stored as dormant."""
    if repositories.get(connection, repo.repository.id) is None:
        return  # It has been erased meanwhile.
    for pull in listing:
        record = pulls.get(connection, repo.ref(pull.number))
        if record is None:
            record = PullRecord.new(repo.installation.id, pull, listed_at)
            dormant = {"dormant_head": pull.head_sha, "hold": "dormant"}
            record = pulls.save(connection, record, **({} if pull.number in active else dormant))
        elif record.pull.head_sha != pull.head_sha:
            continue  # A delivery has brought another head meanwhile.
        elif pull.number in active:
            record = pulls.save(connection, record, dormant_head=None)
        if pull.number in histories:
            restore(connection, record, histories[pull.number])
