"""A commit has one check, however many pull requests have it as their head. Pure.

Those with the same change have one result. Between different changes, the worst counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from app.pulls.checks.text import severity
from app.pulls.jobs import REVIEW
from app.pulls.status import PullState, Status
from app.store.records import CheckState, PullRecord
from reviewers.types.report import Report
from templates import phrase


@dataclass(frozen=True, slots=True)
class PullCheck:
    """What a check would show if no other pull request had this head."""

    name: str
    state: PullState
    status: Status
    check: CheckState
    position: int | None = None
    report: Report | None = None

    @property
    def record(self) -> PullRecord:
        return self.state.record

    @property
    def url(self) -> str:
        review = self.status.review if self.name == REVIEW else None
        return review.post.url if review and review.post else self.record.pull.html_url

    @property
    def precedence(self) -> int:
        """An override comes first. An outsider's pull request, or a waiting one, comes last."""
        if self.status.override:
            return 2
        waits = self.status.phase == "waiting" if self.name == REVIEW else self.record.pull.draft
        # Ending an outsider's permission does not take back what a review has found.
        trusted = self.state.trusted or (self.state.review and self.state.review.spec.trusted)
        return 1 if trusted and not waits else 0


def combined(parts: Sequence[PullCheck]) -> PullCheck:
    chosen = _worst(parts)
    if len(parts) == 1:
        return chosen
    check, numbers = chosen.check, [it.record.pull.number for it in parts]
    holds = not check.passes and any(it.check.passes for it in parts)
    values = {"numbers": numbers, "shown": chosen.record.pull.number, "holds": holds}
    title = phrase("checks.md", "shared_title", title=check.title, **values)
    summary = f"{phrase('checks.md', 'shared', **values)}\n\n{check.summary}"
    return replace(chosen, check=check.model_copy(update={"title": title, "summary": summary}))


def result_for(one: PullCheck, others: Sequence[PullCheck]) -> PullCheck:
    """The part whose result this one's change has, which may be itself."""
    return _worst(_preceding(one, others) or [one])


def _worst(parts: Sequence[PullCheck]) -> PullCheck:
    counted = [it for it in parts if not _preceding(it, parts)]
    return min(counted, key=lambda it: severity(it.check))


def _preceding(one: PullCheck, parts: Sequence[PullCheck]) -> list[PullCheck]:
    return [
        it for it in parts if it.precedence > one.precedence and _same_change(it.record, one.record)
    ]


def _same_change(one: PullRecord, other: PullRecord) -> bool:
    """Even on one base the keys can differ: one may be from before that base was rewritten."""
    if one.change_key and other.change_key:
        return one.change_key == other.change_key
    return one.pull.base_ref == other.pull.base_ref
