"""What one pull request needs from the sweep. Pure."""

from dataclasses import dataclass, replace
from typing import Literal

from app.github.models import Pull
from app.pulls.events import wakes
from app.pulls.reconcile import is_reconciled
from app.pulls.status import PullState, description_is_current, status_of
from app.store.records import PullRecord
from app.store.reviews import Review

Need = Literal["queued", "refreshed", "repaired", "noted"]


@dataclass(frozen=True, slots=True)
class Case:
    state: PullState
    listed: Pull | None
    """None if it is no longer open."""
    listed_at: float

    @property
    def record(self) -> PullRecord:
        return self.state.record

    @property
    def latest(self) -> Review | None:
        return self.state.latest

    @property
    def dormant(self) -> bool:
        """It is older than Ally, and nobody has pushed to it or asked for a review."""
        return self.record.dormant_head == self.record.pull.head_sha and self.latest is None

    @property
    def untouched(self) -> bool:
        """Nor has Ally written anything on it."""
        return self.dormant and self.record.description is None

    @property
    def missed_an_event(self) -> bool:
        known, listed = self.record.pull, self.listed
        if self.record.read_at > self.listed_at:
            return False
        if listed is None:
            return known.open
        return listed.updated_at >= known.updated_at and _what_matters(listed) != _what_matters(
            known
        )


def need_of(case: Case) -> Need | None:
    """`noted`: only Ally's record is out of date."""
    record, listed = case.record, case.listed
    if case.missed_an_event:
        if listed is None:
            return "refreshed"
        woken = wakes(record.pull, listed)
        if case.untouched and not woken:
            return "noted"
        changes = {"pull": listed, "dormant_head": None if woken else record.dormant_head}
        state = replace(case.state, record=record.model_copy(update=changes))
        return "queued" if status_of(state).phase == "due" else "refreshed"
    if case.untouched or not record.pull.open:
        return None
    status = status_of(case.state)
    if status.phase == "due":
        return "queued"
    current = is_reconciled(record, status) and description_is_current(record, case.state.config)
    return None if current else "repaired"


def need_of_stranger(case: Case) -> Need:
    """For a pull request that Ally has no record of. The case holds the one that it would get."""
    return "queued" if status_of(case.state).phase == "due" else "refreshed"


def _what_matters(pull: Pull) -> tuple[object, ...]:
    return (
        (pull.open, pull.draft, pull.head_sha, pull.head_ref, pull.base_ref),
        (pull.title, pull.body, sorted(pull.labels), pull.repository.default_branch),
    )
