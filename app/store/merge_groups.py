"""The merge groups whose checks GitHub is waiting for."""

from sqlalchemy import Connection, bindparam, exists, select

from app.github.models import Pull, QueueEntry
from app.store.database import upsert
from app.store.records import PullRef
from app.store.tables import merge_groups, pulls
from reviewers.types.findings import Finding
from reviewers.types.problems import Problem
from reviewers.types.values import Value

_OF_REPOSITORY = select(merge_groups.c.merge_group).where(
    merge_groups.c.repository_id == bindparam("of")
)
_ONE = _OF_REPOSITORY.where(merge_groups.c.head == bindparam("head"))


class Step(Value):
    """One member's merge onto the base and the members ahead of it."""

    number: int
    commit: str
    keys: tuple[str, ...] = ()
    """The changes of that member which hold all that this merge brings in."""
    base_key: str = ""
    """Its change against the base alone."""
    findings: tuple[Finding, ...] = ()
    """What the analyzers block in the merge, and not in the member by itself."""
    mistakes: tuple[Finding, ...] = ()
    """What an upper layer of a stack breaks in the settings. Its exemption does not cover that."""
    problem: Problem | None = None


class Group(Value):
    installation_id: int
    repository_id: int
    head: str
    branch: str
    number: int
    """The last member, which names the group. Zero if its branch's name does not say."""
    deadline: float
    is_draft: bool = False
    """It is a queue's draft pull request, and `number` is the draft's."""
    members: tuple[QueueEntry, ...] = ()
    """Empty until GitHub has told them."""
    trouble: str | None = None
    """Why GitHub did not."""
    steps: tuple[Step, ...] | None = None
    """None until its commit has been analyzed."""
    problem: Problem | None = None
    """Why it could not be."""

    @property
    def ref(self) -> PullRef:
        return PullRef(self.installation_id, self.repository_id, self.number)

    def stands_for(self, pull: Pull) -> bool:
        """Whether the group's checks take the place of that pull request's own."""
        same = (pull.head_sha, pull.base_ref) == (self.head, self.branch)
        return self.is_draft and same and pull.open and pull.is_from_queue

    def has_merged(self, pull: Pull) -> bool:
        """Only GitHub's own queue merges a layer into a branch that is not its base."""
        return pull.merged and (pull.base_ref == self.branch or not self.is_draft)

    def holds(self, entry: QueueEntry, pull: Pull) -> bool:
        """Whether Ally has seen the pull request as it is in the queue."""
        # A layer moves to the queue's branch when the one below it merges.
        on_base = pull.base_ref in (entry.base_ref, self.branch)
        return pull.head_sha == entry.head_sha and on_base and not pull.draft


def get(connection: Connection, repository_id: int, head: str) -> Group | None:
    stored = connection.scalar(_ONE, {"of": repository_id, "head": head})
    return Group.model_validate_json(stored) if stored else None


def of_repository(connection: Connection, repository_id: int) -> list[Group]:
    stored = connection.scalars(_OF_REPOSITORY, {"of": repository_id})
    return list(map(Group.model_validate_json, stored))


def save(connection: Connection, /, group: Group, **changes: object) -> Group:
    group = group.model_copy(update=changes)
    key = {"repository_id": group.repository_id, "head": group.head}
    upsert(connection, merge_groups, key, deadline=group.deadline, merge_group=group)
    return group


def remove(connection: Connection, repository_id: int, head: str) -> None:
    matching = (merge_groups.c.repository_id == repository_id) & (merge_groups.c.head == head)
    connection.execute(merge_groups.delete().where(matching))


def expire(connection: Connection, before: float) -> None:
    """For groups whose end Ally never heard of. A draft's lasts while the draft is open."""
    is_open = exists().where(
        pulls.c.repository_id == merge_groups.c.repository_id,
        pulls.c.head == merge_groups.c.head,
        pulls.c.open,
    )
    connection.execute(merge_groups.delete().where(merge_groups.c.deadline < before, ~is_open))
