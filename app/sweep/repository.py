"""The sweep of one repository: list its pull requests, find the drift, and repair it."""

import logging
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from app.config.commits import settings_at
from app.config.load import RepoConfig
from app.features import conflicts, reminders, review_requests
from app.github.models import Pull
from app.pulls import base_moves
from app.pulls.decide import Retry
from app.pulls.groups import compare_drafts
from app.pulls.jobs import catch_up, refresh_check
from app.pulls.reconcile import load_status, reconcile
from app.store import pulls, repositories, sweeps
from app.store.records import PullRef
from app.store.sweeps import SweepState
from app.sweep import baseline, merged, polling
from app.sweep.context import WRITE_BATCH, RepoSweep
from app.sweep.dormant import Unmarked
from app.sweep.drift import Drift, Repair, find_drift
from app.sweep.failed_deliveries import FailedDeliveries
from reviewers.tasks import batched

log = logging.getLogger(__name__)


@dataclass
class DueWrites:
    """They are made after all repositories are swept, since one limit applies to them all."""

    unmarked: list[Unmarked] = field(default_factory=list)
    overdue: list[reminders.Overdue] = field(default_factory=list)
    unanswered: list[review_requests.Unanswered] = field(default_factory=list)


async def sweep_repository(repo: RepoSweep, failed: FailedDeliveries) -> DueWrites:
    """A repository that keeps failing is logged once."""
    read, name, due = repo.services.database.read, repo.repository.full_name, DueWrites()
    stored = await read(sweeps.get, repo.repository.id)
    state = stored or await read(baseline.initial_state, repo.installation)
    failure = await repo.sweep.run_part(name, lambda: _sweep(repo, state, failed, due))
    if failure and not state.failing:
        log.warning("could not sweep %s: %s", name, failure)
    if bool(failure) != state.failing:
        await repo.update_state(failing=bool(failure))
    return due


async def _sweep(
    repo: RepoSweep, state: SweepState, failed: FailedDeliveries, due: DueWrites
) -> None:
    """Fills in `due` as it goes, so that a later failure loses no reminder."""
    sweep, listed_at = repo.sweep, time.time()
    listing = {pull.number: pull for pull in await repo.api.open_pulls()}
    sweep.repositories += 1
    sweep.pulls += len(listing)
    new: set[int] = set()
    if not state.baselined:
        new = await baseline.take_baseline(repo, list(listing.values()), listed_at, state.since)
    # A dry run has stored no baseline, so these would all look untracked.
    drift = await _repair_drift(repo, state, listing, listed_at, skip=() if sweep.job else new)
    due.overdue, due.unmarked = drift.overdue, drift.unmarked
    await merged.retry_unread(repo)
    await failed.recover(repo.repository.id, repo.api)
    if sweep.polling:
        await polling.poll_comments(repo, state)
        await polling.poll_merge_queues(repo, state, listing.values())
    if not await _read_branches(repo, state, drift):
        drift = await _repair_drift(repo, state, listing, listed_at)
        due.overdue, due.unmarked = drift.overdue, drift.unmarked
        await _read_branches(repo, state, drift)
    due.unanswered = await review_requests.find_unanswered(
        repo.api, sweep.identity, drift.awaiting_people, repo.update_watch
    )


async def _repair_drift(
    repo: RepoSweep,
    state: SweepState,
    listing: Mapping[int, Pull],
    listed_at: float,
    skip: Collection[int] = (),
) -> Drift:
    config = await _config(repo, state) if listing else RepoConfig()
    drift = await find_drift(repo, listing, listed_at, config, skip)
    repairs = sorted(drift.repairs, key=lambda it: (it.pull.waiting_since, it.pull.number))
    for batch in batched(repairs, WRITE_BATCH):
        await repo.write(_repair, batch)
        for it in batch:
            if it.action != "saved":
                repo.count(it.action, it.pull.number)
    for stale in batched(drift.stale_checks, WRITE_BATCH):
        await repo.write(_refresh_checks, repo.ref(), stale)
        name = repo.repository.full_name
        repo.sweep.done["repaired"] |= {f"{name}@{head[:7]}" for head, _ in stale}
    return drift


def _repair(connection: Connection, repairs: Sequence[Repair]) -> None:
    """Each record is read again, since a delivery may have changed it after the drift was found."""
    for repair in repairs:
        pull, now = repair.pull, time.time()
        ref = pull.state.record.ref
        if repair.action in ("queued", "refreshed"):
            catch_up(connection, ref, wake=repair.untracked, since=min(pull.waiting_since, now))
        elif (record := pulls.get(connection, ref)) is None:
            continue
        elif repair.action == "saved":
            if record.read_at <= pull.listed_at:
                pulls.save(connection, record, pull=pull.listed, read_at=pull.listed_at)
        elif load_status(connection, record).phase == "due":
            catch_up(connection, ref)
        elif repair.action == "retried" and (latest := pull.state.latest):
            retry = Retry(latest.id, automatic=True, delay=max(repair.retry_at - now, 0))
            reconcile(connection, record, retry=retry)
        else:
            reconcile(connection, record)


def _refresh_checks(connection: Connection, ref: PullRef, stale: Sequence[tuple[str, str]]) -> None:
    for head, name in stale:
        refresh_check(connection, ref, head, name)


async def _config(repo: RepoSweep, state: SweepState) -> RepoConfig:
    """The stored settings, unless they may have changed in a way that `_read_branches` misses."""
    config = await repo.services.database.read(repositories.config_of, repo.repository.id)
    shared_moved = repo.shared_pushed != state.shared_pushed
    if (shared_moved and state.baselined) or config.mistakes or not repo.sweep.job:
        config = await repo.reload_config(config)
    if shared_moved and repo.shared_pushed is not None:
        await repo.update_state(shared_pushed=repo.shared_pushed)
    return config


async def _settings_unchanged(repo: RepoSweep, state: SweepState, drift: Drift) -> bool:
    """Where all pull requests are dormant, only the mode matters, and it is not worth a clone."""
    if not drift.has_dormant_pulls or repo.pushed == state.settings_pushed:
        return True
    config = await repo.reload_config(drift.config)
    await repo.update_state(settings_pushed=repo.pushed or "")
    return config == drift.config


async def _read_branches(repo: RepoSweep, state: SweepState, drift: Drift) -> bool:
    """After a push, check the settings, what each pull request would change, and conflicts.

    All use git, which costs no rate limit. False if it stopped because the settings have changed.
    """
    job, candidates = repo.sweep.job, drift.conflict_candidates
    # Git would write to the cache in a dry run.
    if job is None:
        return True
    if not drift.has_active_pulls:
        return await _settings_unchanged(repo, state, drift)
    bases = {record.pull.base_ref for record in drift.with_verdict}
    unmoved = repo.pushed == state.pushed and bases <= state.compared.keys()
    if unmoved and not any(it.is_due(state.tips) for it in candidates):
        return True
    default, config = repo.repository.default_branch, drift.config
    async with repo.services.mirror(repo.installation.id, repo.repository) as mirror:
        fetched_at = time.time()
        branches = {default, *bases, *(it.pull.base_ref for it in candidates)}
        tips = await mirror.fetch(branches=branches)
        moved = tips[default] != state.tips.get(default)
        differs = moved and await settings_at(mirror.repository, tips[default]) != config
        if differs and await repo.reload_config(config) != config:
            return False
        moved_bases = {base for base in bases if tips[base] != state.compared.get(base)}
        records = [it for it in drift.with_verdict if it.pull.base_ref in moved_bases]
        changed = await base_moves.changed_since(mirror, records, tips, fetched_at)
        for batch in batched(changed, WRITE_BATCH):
            await repo.write(base_moves.act_on, batch)
        if repo.pushed != state.pushed:
            await repo.write(compare_drafts, repo.repository.id)
        await repo.update_state(pushed=repo.pushed or "", tips=tips, compared=tips)
        changes = conflicts.check(repo.services, job, repo.api, mirror, candidates, tips)
        async for number, conflicting in changes:
            repo.count("conflicts" if conflicting else "resolved", number)
    return True
