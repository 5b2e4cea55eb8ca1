"""Compares a repository's open pull requests with Ally's records. It only reads, in bulk."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from sqlalchemy import Connection

from app.config.load import RepoConfig
from app.features import conflicts, reminders, review_requests
from app.github.models import Pull
from app.jobs import queue
from app.pulls.base_moves import has_verdict
from app.pulls.checks.lookup import commit_check
from app.pulls.decide import retry_at
from app.pulls.events import wakes
from app.pulls.jobs import CATCH_UP_JOB, CHECK_JOB, CHECK_NAMES, DESCRIPTION_JOB, REVIEW
from app.pulls.reconcile import is_reconciled, state_with
from app.pulls.status import PullState, description_is_current, status_of
from app.store import checks, pulls, reviews, sweeps
from app.store.checks import Written
from app.store.records import PullRecord
from app.store.sweeps import Watch
from app.sweep.context import READ_BATCH, RepoSweep
from app.sweep.dormant import Unmarked
from reviewers.tasks import batched

# Named as the sweep counts them. `saved` only stores the listed pull request, and is not counted.
RepairAction = Literal["queued", "refreshed", "repaired", "retried", "saved"]

# A retry that is due within this time is queued now, with its delay.
RETRY_HORIZON_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Comparison:
    """One pull request, as stored and as GitHub lists it."""

    state: PullState
    listed: Pull | None
    """None if it is no longer open."""
    listed_at: float

    @property
    def number(self) -> int:
        return self.state.record.pull.number

    @property
    def missed_event(self) -> bool:
        record, listed = self.state.record, self.listed
        if record.read_at > self.listed_at:
            return False
        if listed is None:
            return record.pull.open
        differs = _compared_fields(listed) != _compared_fields(record.pull)
        return differs and listed.updated_at >= record.pull.updated_at

    @property
    def waiting_since(self) -> float:
        """GitHub does not say when a push came, but it was no later than the last update."""
        record = self.state.record
        current = self.listed or record.pull
        never_reviewed = self.state.latest is None and current.head_sha == record.pull.head_sha
        if never_reviewed or (self.listed and self.missed_event):
            return current.updated_at.timestamp()
        return record.due_since


@dataclass(frozen=True, slots=True)
class Repair:
    pull: Comparison
    action: RepairAction
    untracked: bool = False
    """Ally has no record of it. `pull` holds the one that it would get."""
    retry_at: float = 0


@dataclass
class Drift:
    config: RepoConfig
    repairs: list[Repair] = field(default_factory=list)
    stale_checks: list[tuple[str, str]] = field(default_factory=list)
    """The commit and the name of each that was left pending, or neutral after advisory mode."""
    unmarked: list[Unmarked] = field(default_factory=list)
    has_dormant_pulls: bool = False
    has_active_pulls: bool = False
    """Ally has acted on some open pull request. The lists below hold only such."""
    with_verdict: list[PullRecord] = field(default_factory=list)
    conflict_candidates: list[conflicts.Candidate] = field(default_factory=list)
    overdue: list[reminders.Overdue] = field(default_factory=list)
    awaiting_people: list[review_requests.Awaiting] = field(default_factory=list)


async def find_drift(
    repo: RepoSweep,
    listing: Mapping[int, Pull],
    listed_at: float,
    config: RepoConfig,
    skip: Collection[int],
) -> Drift:
    read, finder = repo.services.database.read, _Finder(repo, listing, listed_at, Drift(config))
    stored = await read(pulls.open_numbers, repo.repository.id)
    for batch in batched(sorted({*listing, *stored}.difference(skip)), READ_BATCH):
        await read(finder.examine, list(batch))
    await read(finder.examine_former_heads)
    return finder.drift


@dataclass(frozen=True)
class _Finder:
    repo: RepoSweep
    listing: Mapping[int, Pull]
    listed_at: float
    drift: Drift

    def examine(self, connection: Connection, numbers: list[int]) -> None:
        repository_id, drift = self.repo.repository.id, self.drift
        records = pulls.get_many(connection, repository_id, numbers)
        latest = reviews.latest_of(connection, repository_id, numbers)
        watches = sweeps.watches_of(connection, repository_id, numbers)
        heads = [record.pull.head_sha for record in records.values()]
        written = checks.on_heads(connection, repository_id, heads)
        jobs = queue.find(
            connection,
            unfinished=True,
            types=(CATCH_UP_JOB, DESCRIPTION_JOB, CHECK_JOB),
            repository_id=repository_id,
            numbers=numbers,
        )
        catching_up = {job.number for job in jobs if job.type == CATCH_UP_JOB}
        being_written = {job.number for job in jobs} - catching_up
        for number in numbers:
            listed, record = self.listing.get(number), records.get(number)
            if record is None:
                if listed and number not in catching_up:
                    drift.repairs.append(self._untracked(listed))
                continue
            state = state_with(connection, record, drift.config, latest.get(number))
            pull, watch = Comparison(state, listed, self.listed_at), watches.get(number, Watch())
            if listed and not state.untouched:
                self._add_active(state, listed, watch)
            drift.has_dormant_pulls |= state.untouched
            if number in catching_up:
                continue
            if pull.missed_event:
                drift.repairs.append(Repair(pull, _action_for_missed_event(pull)))
            elif record.pull.open and not state.untouched:
                self._examine_status(connection, pull, watch, written, number in being_written)
            elif record.pull.open and number not in being_written:
                self._examine_untouched(record, written)

    def _examine_untouched(
        self, record: PullRecord, written: Mapping[tuple[str, str], Written]
    ) -> None:
        drift, head, lacking = self.drift, record.pull.head_sha, []
        for name in CHECK_NAMES:
            check = written.get((head, name), Written())
            if check.advisory and not drift.config.advisory:
                drift.stale_checks.append((head, name))  # It passes, so it cannot wait its turn.
            elif not self._is_written(check):
                lacking.append(name)
        if lacking:
            drift.unmarked.append(Unmarked(record, tuple(lacking)))

    def _is_written(self, check: Written) -> bool:
        return bool(check.id) and not check.unsure and check.advisory == self.drift.config.advisory

    def _untracked(self, listed: Pull) -> Repair:
        record = PullRecord.new(self.repo.installation.id, listed, self.listed_at)
        state = PullState(record, self.drift.config, None)
        return Repair(Comparison(state, listed, self.listed_at), _catch_up(state), untracked=True)

    def _add_active(self, state: PullState, listed: Pull, watch: Watch) -> None:
        drift, ref = self.drift, self.repo.ref(listed.number)
        drift.has_active_pulls = True
        if has_verdict(state.record, state.latest):
            drift.with_verdict.append(state.record)
        if candidate := conflicts.candidate(ref, state, listed, watch):
            drift.conflict_candidates.append(candidate)
        if awaiting := review_requests.awaiting(ref, state, listed, watch):
            drift.awaiting_people.append(awaiting)

    def _examine_status(
        self,
        connection: Connection,
        pull: Comparison,
        watch: Watch,
        written: Mapping[tuple[str, str], Written],
        being_written: bool,
    ) -> None:
        """For a pull request whose record agrees with GitHub."""
        state, drift, now = pull.state, self.drift, time.time()
        status = status_of(state)
        if status.phase == "due":
            drift.repairs.append(Repair(pull, _catch_up(state)))
            return
        if status.review and not status.review.complete and status.automatic:
            at = retry_at(status.review, self.repo.services.settings, now)
            if at is not None and at < now + RETRY_HORIZON_SECONDS:
                drift.repairs.append(Repair(pull, "retried", retry_at=at))
            if overdue := reminders.overdue(connection, state, watch.reminder):
                drift.overdue.append(overdue)
        if not being_written and not (
            is_reconciled(state.record, status)
            and description_is_current(state.record, state.config)
            and self._checks_are_written(connection, state, written)
        ):
            drift.repairs.append(Repair(pull, "repaired"))

    def _checks_are_written(
        self, connection: Connection, state: PullState, written: Mapping[tuple[str, str], Written]
    ) -> bool:
        head = state.record.pull.head_sha
        for name in CHECK_NAMES:
            check = written.get((head, name), Written())
            if not self._is_written(check):
                return False
            # This spares a query for each pull request in the queue.
            in_review = name == REVIEW and state.latest and state.latest.pending
            if not in_review and self._left_pending(connection, head, name, check):
                return False
        return True

    def examine_former_heads(self, connection: Connection) -> None:
        repository_id = self.repo.repository.id
        jobs = queue.find(
            connection, unfinished=True, types=[CHECK_JOB], repository_id=repository_id
        )
        being_written = {job.payload["head"] for job in jobs}
        self.drift.stale_checks += [
            (head, name)
            for (head, name), check in checks.on_former_heads(connection, repository_id).items()
            if head not in being_written
            and (check.unsure or self._left_pending(connection, head, name, check))
        ]

    def _left_pending(self, connection: Connection, head: str, name: str, check: Written) -> bool:
        """Whether GitHub shows the check as pending, although it should have ended."""
        if check.completed or not check.id:
            return False
        concurrency = self.repo.services.settings.concurrency
        target = commit_check(connection, self.repo.repository.id, head, name, concurrency)
        return target is None or target.state.conclusion is not None


def _action_for_missed_event(pull: Comparison) -> RepairAction:
    record, listed = pull.state.record, pull.listed
    if listed is None:
        return "refreshed"
    woken = wakes(record.pull, listed)
    if pull.state.untouched and not woken:
        return "saved"
    changes = {"pull": listed, "dormant_head": None if woken else record.dormant_head}
    return _catch_up(replace(pull.state, record=record.model_copy(update=changes)))


def _catch_up(expected: PullState) -> RepairAction:
    """How to count a catch-up, given the state that it is expected to store."""
    return "queued" if status_of(expected).starts_review else "refreshed"


def _compared_fields(pull: Pull) -> tuple[object, ...]:
    return (
        (pull.open, pull.draft, pull.head_sha, pull.head_ref, pull.base_ref),
        (pull.title, pull.body, sorted(pull.labels), pull.repository.default_branch),
    )
