"""The first look at a repository: which open pull requests are older than Ally's duty to it."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from app import stall
from app.config.load import RepoConfig
from app.github.models import Json, Pull
from app.github.repository import unless
from app.pulls.recovery import History, read_history, restore
from app.store import pulls, repositories, reviews, sweeps
from app.store.records import PullRecord
from app.sweep.batches import READS, WRITES, batches
from app.sweep.context import Visit, log

# More unreviewed heads than this mean that the repository came later than Ally guessed.
MAX_OWED = 50
_LOOKUPS_AT_ONCE = 8


@dataclass(frozen=True, slots=True)
class _Recent:
    """A pull request that has changed in some way since Ally came."""

    pull: Pull
    traces: History
    head_at: float
    """When it got its head, as near as GitHub tells."""


async def take_baseline(
    visit: Visit, listing: Sequence[Pull], listed_at: float, since: float, changed_at: float
) -> set[int]:
    """Gives the numbers that it placed. `changed_at` is when the installation last changed."""
    new: list[Pull] = []
    for batch in batches(listing, READS):
        new += await visit.services.database.read(_unplaced, visit, batch)
    recent = [pull for pull in new if pull.updated_at.timestamp() >= since]
    if recent:
        config = await visit.services.default_branches.of(visit.api).settings()
        await visit.write(_keep_settings, visit, config)
    served, unserved = await _adopt_served(visit, recent, listed_at, since)
    owed = _owed(visit, unserved, since, changed_at)
    traces = {it.pull.number: it.traces for it in unserved}
    for batch in batches([pull for pull in new if pull.number not in served], WRITES):
        await visit.write(_place, visit, batch, listed_at, owed, traces)
        for pull in batch:
            if pull.number in owed:
                _note_owed(visit, pull)
            else:
                visit.note("dormant", pull.number)
    await visit.write(sweeps.change, visit.repository.id, baselined=True)
    return {pull.number for pull in new}


def _unplaced(connection: Connection, visit: Visit, listing: Sequence[Pull]) -> list[Pull]:
    """A delivery that came first may have taken a pull request for older than it is."""

    def is_placed(pull: Pull) -> bool:
        record = pulls.get(connection, visit.ref(pull.number))
        return record is not None and (
            record.dormant_head != pull.head_sha
            or reviews.latest(connection, visit.ref(pull.number)) is not None
        )

    return [pull for pull in listing if not is_placed(pull)]


async def _adopt_served(
    visit: Visit, recent: Sequence[Pull], listed_at: float, since: float
) -> tuple[set[int], list[_Recent]]:
    """Those with a report are stored as they are found, so that a later try need not look again."""
    served: set[int] = set()
    unserved: list[_Recent] = []
    for batch in batches(recent, _LOOKUPS_AT_ONCE):
        examined = await asyncio.gather(*(_examine(visit, pull, since) for pull in batch))
        stall.progressed()
        unserved += [it for it in examined if not it.traces.reports]
        traces = {it.pull.number: it.traces for it in examined if it.traces.reports}
        if found := [pull for pull in batch if pull.number in traces]:
            await visit.write(_place, visit, found, listed_at, {*traces}, traces)
        for pull in found:
            served.add(pull.number)
            if traces[pull.number].report_on(pull):
                visit.note("adopted", pull.number)
            else:
                _note_owed(visit, pull)
    return served, unserved


def _note_owed(visit: Visit, pull: Pull) -> None:
    """A real sweep's survey counts it, but a dry run has stored nothing for that to find."""
    if visit.sweep.job is None and not pull.draft:
        visit.note("queued", pull.number)


async def _examine(visit: Visit, pull: Pull, since: float) -> _Recent:
    api, head_at = visit.api, pull.created_at.timestamp()
    traces = await read_history(api, pull.number, visit.sweep.identity)
    if head_at < since and not traces.reports:
        url = f"{api.url}/commits/{pull.head_sha}"
        if committed := await unless((404, 422), api.client.get(url, keep=_commit_date)):
            head_at = min(datetime.fromisoformat(committed), pull.updated_at).timestamp()
    return _Recent(pull, traces, head_at)


def _commit_date(commit: Json) -> str | None:
    return (commit["commit"]["committer"] or {}).get("date")


def _owed(visit: Visit, unserved: Sequence[_Recent], *starts: float) -> set[int]:
    for start in (starts[0], max(starts)):
        later = {it.pull.number for it in unserved if it.head_at >= start}
        if len(later) <= MAX_OWED:
            return later
    log.warning(
        "%s has %d unreviewed pull requests that may be older than Ally's access to it; "
        "each waits for a push or a request",
        visit.repository.full_name,
        len(later),
    )
    return set()


def _keep_settings(connection: Connection, visit: Visit, config: RepoConfig) -> None:
    known = repositories.get(connection, visit.repository.id)
    if known and known.config == RepoConfig():
        repositories.save(connection, known.installation_id, known.repository, config)


def _place(
    connection: Connection,
    visit: Visit,
    listing: Sequence[Pull],
    at: float,
    owed: set[int],
    traces: Mapping[int, History],
) -> None:
    for pull in listing:
        record = _record(connection, visit, pull, at, dormant=pull.number not in owed)
        if record and pull.number in traces:
            restore(connection, record, traces[pull.number])


def _record(
    connection: Connection, visit: Visit, pull: Pull, listed_at: float, *, dormant: bool
) -> PullRecord | None:
    """None where a delivery has seen another head since, or the repository has been erased."""
    if repositories.get(connection, visit.repository.id) is None:
        return None
    record = pulls.get(connection, visit.ref(pull.number))
    if record is None:
        record = PullRecord.new(visit.installation_id, pull, listed_at)
        asleep = {"dormant_head": pull.head_sha, "hold": "dormant"}
        return pulls.save(connection, record, **(asleep if dormant else {}))
    if record.pull.head_sha != pull.head_sha:
        return None
    return record if dormant else pulls.save(connection, record, dormant_head=None)
