"""What a merge group's check shows, given its members' own. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from app.pulls.checks.text import from_template
from app.pulls.status import Status
from app.store.merge_groups import Group
from app.store.records import CheckState, Conclusion, PullRecord
from reviewers.types.findings import Finding
from reviewers.types.problems import Problem


@dataclass(frozen=True, slots=True)
class Member:
    number: int
    head: str
    state: CheckState | None
    """None while Ally has not seen the pull request as it stands in the queue."""
    in_progress: bool
    """If it is pending, Ally will end that with no help from a person."""
    outdated: bool = False
    """Merging it here would change something that its verdict is not about."""
    findings: tuple[Finding, ...] = ()
    problem: Problem | None = None

    @property
    def passes(self) -> bool:
        return self.state is not None and self.state.passes

    @property
    def undecided(self) -> bool:
        return self.in_progress and not (self.state and self.state.conclusion)


def deciding(
    group: Group, at_head: list[PullRecord], blocked: Sequence[PullRecord]
) -> tuple[Group | None, list[PullRecord]]:
    """The group and the pull requests whose results count at the group's commit.

    A group speaks for its queue draft, unless that is overridden or has blockers of its own.
    """
    drafts = [it for it in at_head if group.stands_for(it.pull)]
    if any(it.active_override for it in drafts):
        return None, at_head
    # Marked ready, a draft that is no group is reviewed like any pull request.
    if group.trouble and not all(it.pull.draft for it in drafts):
        return None, at_head
    return group, [it for it in at_head if it not in drafts or it in blocked]


def as_merged(member: Member, group: Group, status: Status, key: str | None, base: str) -> Member:
    """A member whose own review against `base` passes, given what its merge here would do."""
    exemption = status.exemption
    exempt_layer = exemption is not None and not status.override and base != group.branch
    # Only GitHub's own queue makes sure that the layers below are members too.
    if exemption and exempt_layer and (exemption.by == "base" or group.is_draft):
        stacked = from_template("merge_queue.md", "exempt_layer", "failure")
        return replace(member, state=stacked, in_progress=False)
    if not member.passes or (exemption and exemption.by == "base"):
        return member
    needs_analysis = exempt_layer or not (exemption or status.override)
    if group.steps is None:
        if group.problem is None:
            return _pending(member, "analyzing")
        return replace(member, problem=group.problem if needs_analysis else None)
    step = next((step for step in group.steps if step.number == member.number), None)
    if step is None:
        return member
    # With no key stored, as for a report that was adopted, the base is taken to be as it was.
    judged = key or step.base_key
    if step.keys and not exemption and judged not in step.keys:
        return replace(_pending(member, "outdated"), outdated=True)
    findings = step.findings + (step.mistakes if exempt_layer else ())
    return replace(member, findings=findings, problem=step.problem if needs_analysis else None)


def _pending(member: Member, name: str) -> Member:
    return replace(member, state=from_template("merge_queue.md", name, None), in_progress=True)


def group_check(group: Group, members: Sequence[Member], now: float) -> CheckState:
    def text(name: str, conclusion: Conclusion | None, at: Sequence[Member] = ()) -> CheckState:
        values = {"members": members, "at": at, "trouble": group.trouble}
        return from_template("merge_queue.md", name, conclusion, conclusion is None, **values)

    late = now >= group.deadline
    if not members:
        return text("unknown", "failure") if group.trouble or late else text("reading", None)
    if failing := [it for it in members if not it.passes and not it.undecided]:
        return text("failed", "failure", failing)
    if broken := [it for it in members if it.findings]:
        return text("broken", "failure", broken)
    if unchecked := [it for it in members if it.problem]:
        return text("unchecked", "failure", unchecked)
    if undecided := [it for it in members if it.undecided]:
        return text("late", "failure", undecided) if late else text("waiting", None, undecided)
    all_read = all(it.state and it.state.conclusion == "success" for it in members)
    return text("passed", "success" if all_read else "neutral")
