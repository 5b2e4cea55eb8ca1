"""What a merge group's check shows, given its members' own. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.checks.standing import titled
from app.store.merge_groups import Group
from app.store.records import CheckState, Conclusion


@dataclass(frozen=True, slots=True)
class Member:
    number: int
    head: str
    state: CheckState | None
    """None while Ally has not seen the pull request as it stands in the queue."""
    under_way: bool
    """If it is pending, Ally will end that with no help from a person."""

    @property
    def passes(self) -> bool:
        return self.state is not None and self.state.passes

    @property
    def undecided(self) -> bool:
        return self.under_way and not (self.state and self.state.conclusion)


def group_standing(group: Group, members: Sequence[Member], now: float) -> CheckState:
    def worded(name: str, conclusion: Conclusion | None, at: Sequence[Member] = ()) -> CheckState:
        values = {"members": members, "at": at, "trouble": group.trouble}
        return titled("merge_queue.md", name, conclusion, conclusion is None, **values)

    late = now >= group.deadline
    if not members:
        return worded("unknown", "failure") if group.trouble or late else worded("reading", None)
    if failing := [it for it in members if not it.passes and not it.undecided]:
        return worded("failed", "failure", failing)
    if undecided := [it for it in members if it.undecided]:
        return worded("late", "failure", undecided) if late else worded("waiting", None, undecided)
    all_read = all(it.state and it.state.conclusion == "success" for it in members)
    return worded("passed", "success" if all_read else "neutral")
