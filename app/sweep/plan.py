"""What one pull request needs from the sweep. Pure."""

from dataclasses import dataclass
from typing import Literal

from app.config.load import Loaded
from app.features.description import requests as description
from app.github.models import Pull
from app.pulls.decide import Covered, Decision, Exempt, Start, Wait, decide
from app.store.records import PullRecord
from app.store.reviews import Review
from app.sweep.catch_up import wakes

Need = Literal["queued", "refreshed", "repaired", "noted"]


@dataclass(frozen=True, slots=True)
class Case:
    record: PullRecord
    latest: Review | None
    listed: Pull | None
    """None if it is no longer open."""
    listed_at: float
    config: Loaded
    blocked: bool = False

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
        starts = isinstance(_decision(case, record.model_copy(update=changes)), Start)
        return "queued" if starts else "refreshed"
    if case.untouched or not record.pull.open:
        return None
    decision = _decision(case, record)
    if isinstance(decision, Start):
        return "queued"
    hold = decision.hold if isinstance(decision, Wait) else None
    exemption = decision.exemption if isinstance(decision, Exempt) else None
    in_step = (hold, exemption) == (record.hold, record.exemption)
    return None if in_step and description.is_current(record, case.config) else "repaired"


def need_of_stranger(case: Case) -> Need:
    """For a pull request that Ally has no record of. The case holds the one that it would get."""
    return "queued" if isinstance(_decision(case, case.record), Start) else "refreshed"


def covering(case: Case) -> Review | None:
    decision = _decision(case, case.record)
    return decision.review if isinstance(decision, Covered) else None


def _decision(case: Case, record: PullRecord) -> Decision:
    gated = case.config.settings.description.gate_review and not record.active_override
    described = not gated or description.passed(record, case.config)
    return decide(record, case.config, case.latest, described=described, blocked=case.blocked)


def _what_matters(pull: Pull) -> tuple[object, ...]:
    return (
        (pull.open, pull.draft, pull.head_sha, pull.head_ref, pull.base_ref),
        (pull.title, pull.body, sorted(pull.labels), pull.repository.default_branch),
    )
