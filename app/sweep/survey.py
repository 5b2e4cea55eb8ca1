"""Compares a repository's open pull requests with Ally's records. It only reads."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, exists, func, select

from app.config.load import RepoConfig
from app.github.models import Pull
from app.jobs import queue
from app.pulls.checks.lookup import commit_check
from app.pulls.decide import retry_at
from app.pulls.jobs import CATCH_UP_JOB, CHECK_JOB, DESCRIPTION, DESCRIPTION_JOB, REVIEW
from app.pulls.reconcile import state_with
from app.pulls.status import PullState, status_of
from app.store import reviews, sweeps
from app.store.checks import Written
from app.store.records import PullRecord
from app.store.reviews import Review
from app.store.sweeps import Watch
from app.store.tables import checks, jobs, pulls
from app.store.tables import reviews as review_rows
from app.sweep import reminders
from app.sweep.batches import READS, batches
from app.sweep.context import Visit
from app.sweep.plan import Case, Need, need_of, need_of_stranger

# A retry that is due within this time is queued now, with its delay.
_RETRY_HORIZON_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Step:
    case: Case
    need: Need | None
    stranger: bool = False
    retry_at: float | None = None


@dataclass
class Survey:
    config: RepoConfig
    steps: list[Step] = field(default_factory=list)
    overdue: list[reminders.Overdue] = field(default_factory=list)
    attended: list[tuple[Case, Watch]] = field(default_factory=list)
    """The open pull requests that Ally has taken up."""
    stray_checks: list[tuple[str, str]] = field(default_factory=list)
    """Left pending on commits that are no longer a head: the commit and the check's name."""


@dataclass(frozen=True)
class Surveyor:
    visit: Visit
    listing: Mapping[int, Pull]
    listed_at: float
    config: RepoConfig

    async def survey(self, leaving_out: set[int]) -> Survey:
        read, found = self.visit.services.database.read, Survey(self.config)
        numbers = sorted(({*self.listing} | await read(self._recorded_open)) - leaving_out)
        for batch in batches(numbers, READS):
            await read(self._examine, list(batch), found)
        found.stray_checks = await read(self._stray_checks)
        return found

    @property
    def _id(self) -> int:
        return self.visit.repository.id

    def _recorded_open(self, connection: Connection) -> set[int]:
        numbers = select(pulls.c.number).where(pulls.c.repository_id == self._id, pulls.c.open)
        return set(connection.scalars(numbers))

    def _examine(self, connection: Connection, numbers: list[int], found: Survey) -> None:
        records, latest = self._records(connection, numbers), self._latest(connection, numbers)
        shown = self._written(connection, [it.pull.head_sha for it in records.values()])
        watches = sweeps.watches_of(connection, self._id, numbers)
        catching_up = self._busy(connection, CATCH_UP_JOB)
        being_written = self._busy(connection, DESCRIPTION_JOB, CHECK_JOB)
        for number in numbers:
            listed, record = self.listing.get(number), records.get(number)
            if record is None:
                if listed and number not in catching_up:
                    found.steps.append(self._stranger(listed))
                continue
            state = state_with(connection, record, self.config, latest.get(number))
            case = Case(state, listed, self.listed_at)
            if listed and not case.untouched:
                found.attended.append((case, watches.get(number, Watch())))
            if number in catching_up:
                continue
            need = need_of(case)
            if need in (None, "repaired") and record.pull.open and not case.untouched:
                self._attend(connection, case, watches.get(number, Watch()), found)
                if number in being_written:
                    continue
                need = need or ("repaired" if self._lacks_check(connection, case, shown) else None)
            if need:
                found.steps.append(Step(case, need))

    def _stranger(self, listed: Pull) -> Step:
        record = PullRecord.new(self.visit.installation_id, listed, self.listed_at)
        case = Case(PullState(record, self.config, None), listed, self.listed_at)
        return Step(case, need_of_stranger(case), stranger=True)

    def _attend(self, connection: Connection, case: Case, watch: Watch, found: Survey) -> None:
        status, now = status_of(case.state), time.time()
        if (review := status.review) is None or review.complete or not status.automatic:
            return
        due = retry_at(review, self.visit.services.settings, now)
        if due is not None and due < now + _RETRY_HORIZON_SECONDS:
            found.steps.append(Step(case, None, retry_at=due))
        if overdue := reminders.overdue(connection, case.state, watch.reminder):
            found.overdue.append(overdue)

    def _lacks_check(
        self, connection: Connection, case: Case, shown: Mapping[tuple[str, str], Written]
    ) -> bool:
        head = case.record.pull.head_sha
        for name in (REVIEW, DESCRIPTION):
            written = shown.get((head, name), Written())
            if written.unsure or not written.id:
                return True
            may_be_pending = name == REVIEW and case.latest and case.latest.pending
            if (
                not written.completed
                and not may_be_pending
                and self._has_ended(connection, head, name)
            ):
                return True
        return False

    def _has_ended(self, connection: Connection, head: str, name: str) -> bool:
        target = commit_check(
            connection, self._id, head, name, self.visit.services.settings.concurrency
        )
        return target is None or target.state.conclusion is not None

    def _stray_checks(self, connection: Connection) -> list[tuple[str, str]]:
        is_a_head = exists().where(
            pulls.c.repository_id == self._id, pulls.c.head == checks.c.head, pulls.c.open
        )
        rows = connection.execute(
            select(checks).where(checks.c.repository_id == self._id, ~is_a_head)
        )
        being_written = {
            job.payload["head"]
            for job in queue.find(
                connection,
                queue.UNFINISHED,
                jobs.c.kind == CHECK_JOB,
                jobs.c.repository_id == self._id,
            )
        }
        strays = []
        for row in rows.all():
            written = Written.model_validate_json(row.written)
            pending = written.id and not written.completed
            if row.head not in being_written and (
                written.unsure or (pending and self._has_ended(connection, row.head, row.name))
            ):
                strays.append((row.head, row.name))
        return strays

    def _records(self, connection: Connection, numbers: Sequence[int]) -> dict[int, PullRecord]:
        stored = select(pulls.c.record).where(
            pulls.c.repository_id == self._id, pulls.c.number.in_(numbers)
        )
        records = map(PullRecord.model_validate_json, connection.scalars(stored))
        return {record.pull.number: record for record in records}

    def _latest(self, connection: Connection, numbers: Sequence[int]) -> dict[int, Review]:
        rows = review_rows.alias()
        newest = (
            select(func.max(rows.c.id))
            .where(rows.c.repository_id == self._id, rows.c.number.in_(numbers))
            .where(rows.c.current, rows.c.status != "cancelled")
            .group_by(rows.c.number)
        )
        return {it.ref.number: it for it in reviews.find(connection, review_rows.c.id.in_(newest))}

    def _written(self, connection: Connection, heads: list[str]) -> dict[tuple[str, str], Written]:
        rows = connection.execute(
            select(checks).where(checks.c.repository_id == self._id, checks.c.head.in_(heads))
        )
        return {(row.head, row.name): Written.model_validate_json(row.written) for row in rows}

    def _busy(self, connection: Connection, *kinds: str) -> set[int]:
        numbers = select(jobs.c.number).where(
            queue.UNFINISHED, jobs.c.kind.in_(kinds), jobs.c.repository_id == self._id
        )
        return set(connection.scalars(numbers))
