"""Reviews for pull requests that are older than Ally: which, when, and the job that starts one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from app.days import DAY, day_start
from app.jobs import queue
from app.jobs.job import Job, JobType
from app.pulls.jobs import catch_up
from app.pulls.reconcile import state_with
from app.pulls.status import PullState, Status, status_of
from app.services import Services
from app.store import pulls, repositories, reviews
from app.store.records import PullRecord
from reviewers.tasks import batched
from reviewers.types.host import Cap
from reviewers.types.report import Usage

# GitHub lets an installation post 80 times a minute and 500 an hour, and people need the rest.
SPACING_SECONDS = 2.0
MAX_PER_HOUR = 200
# Likewise, half of each day's cap is left for the reviews that people wait for.
_SHARE_OF_CAP = 0.5
_BATCH = 250


@dataclass(frozen=True, slots=True)
class Planned:
    record: PullRecord
    usage: Usage
    at: float = 0


def dormant_in(connection: Connection, repository_id: int) -> list[PullState]:
    """Those that no earlier backfill is about to start."""
    config = repositories.config_of(connection, repository_id)
    jobs = queue.find(
        connection, types=[JOB_TYPE.name], unfinished=True, repository_id=repository_id
    )
    numbers = sorted({*pulls.open_numbers(connection, repository_id)} - {it.number for it in jobs})
    states: list[PullState] = []
    for batch in batched(numbers, _BATCH):
        latest = reviews.latest_of(connection, repository_id, batch)
        records = pulls.get_many(connection, repository_id, batch).values()
        states += (state_with(connection, it, config, latest.get(it.pull.number)) for it in records)
    return [state for state in states if state.dormant]


def status_if_started(state: PullState) -> Status:
    changes = {"backfill_head": state.record.pull.head_sha, "inspected": True}
    return status_of(replace(state, record=state.record.model_copy(update=changes)))


def schedule(
    wanted: Sequence[Planned], cap: Cap, spent: Usage, now: float, earlier: Sequence[float] = ()
) -> Iterator[Planned]:
    """One installation's, each with its time. `earlier` are the times of those already planned."""
    times, day, used = sorted(earlier), day_start(now), Usage()
    left = replace(cap, dollars=cap.dollars - (spent.cost or 0), tokens=cap.tokens - spent.tokens)
    if times:
        # What those will cost is not stored, so their last day counts as spent.
        day, left = day_start(max(now, times[-1])) + DAY, cap
    for it in wanted:
        at = max(now, day, times[-1] + SPACING_SECONDS if times else now)
        if len(times) >= MAX_PER_HOUR:
            at = max(at, times[-MAX_PER_HOUR] + 3600)
        if (
            day_start(at) == day
            and not _fits(used + it.usage, left)
            and (used.tokens or left != cap)
        ):
            at = day + DAY
        if day_start(at) != day:
            day, left, used = day_start(at), cap, Usage()
        used += it.usage
        times.append(at)
        yield replace(it, at=at)


def _fits(usage: Usage, left: Cap) -> bool:
    dollars, tokens = (max(0, it) * _SHARE_OF_CAP for it in (left.dollars, left.tokens))
    return (usage.cost or 0) <= dollars and usage.tokens <= tokens


def planned_times(connection: Connection, installation_id: int) -> list[float]:
    waiting = queue.find(
        connection, types=[JOB_TYPE.name], unfinished=True, installation_id=installation_id
    )
    return [job.due_at for job in waiting]


def enqueue(connection: Connection, planned: Sequence[Planned], now: float) -> None:
    for it in planned:
        ref, head, delay = it.record.ref, it.record.pull.head_sha, max(it.at - now, 0)
        queue.enqueue_once(connection, JOB_TYPE.name, ref, head, delay=delay)


async def _run(services: Services, job: Job) -> None:
    await services.commit(job, _start, job)


def _start(connection: Connection, job: Job) -> None:
    """The pull request is read again, and then reconciled like any other."""
    record = pulls.get(connection, job.ref)
    if record and record.pull.open and record.dormant_head == job.payload:
        pulls.save(connection, record, backfill_head=job.payload)
        catch_up(connection, job.ref)


JOB_TYPE = JobType("backfill", _run)
