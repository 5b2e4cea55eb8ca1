"""Which pull request's state a check shows when several have the same head. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.store.records import CheckState, PullRecord

_WORST_FIRST = ("failure", "action_required", "cancelled", None, "neutral", "skipped", "success")


@dataclass(frozen=True, slots=True)
class Sharer:
    record: PullRecord
    state: CheckState
    unreviewed: bool
    """An outsider's, or one that waits for a person: it has no verdict of its own to give."""

    @property
    def precedence(self) -> int:
        return 2 if self.record.active_override else 0 if self.unreviewed else 1


def deciding(sharers: Sequence[Sharer]) -> Sharer:
    """The same change has one verdict. Between different changes, the worst counts."""
    heard = [one for one in sharers if not _above(one, sharers)]
    return min(heard, key=lambda it: severity(it.state))


def speaking_for(number: int, sharers: Sequence[Sharer]) -> Sharer:
    """The one whose verdict this pull request's change has, which may be itself."""
    one = next(it for it in sharers if it.record.pull.number == number)
    return deciding(_above(one, sharers) or [one])


def _above(one: Sharer, sharers: Sequence[Sharer]) -> list[Sharer]:
    return [it for it in sharers if it.precedence > one.precedence and _same_change(it, one)]


def severity(state: CheckState) -> int:
    """0 for the worst."""
    return _WORST_FIRST.index(state.conclusion)


def _same_change(one: Sharer, other: Sharer) -> bool:
    """Even on one base the keys can differ: one may be from before that base was rewritten."""
    if one.record.change_key and other.record.change_key:
        return one.record.change_key == other.record.change_key
    return one.record.pull.base_ref == other.record.pull.base_ref
