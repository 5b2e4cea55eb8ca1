"""The documents that Ally stores about a pull request and its reviews."""

from typing import Literal, NamedTuple, Self

from pydantic import Field

from app.github.models import Pull
from app.github.status_format import DescriptionProblem
from reviewers.types.values import Value

Hold = Literal["draft", "paused", "manual", "dormant", "description", "commits"]
Event = Literal["COMMENT", "APPROVE", "REQUEST_CHANGES"]
Conclusion = Literal["success", "failure", "neutral", "skipped", "action_required", "cancelled"]


class PullRef(NamedTuple):
    """Names a pull request. With zeros, a whole repository or installation, or nothing."""

    installation_id: int = 0
    repository_id: int = 0
    number: int = 0

    @property
    def row_key(self) -> dict[str, object]:
        """The columns by which a table names it. Its installation can change."""
        return {"repository_id": self.repository_id, "number": self.number}


class Order(NamedTuple):
    """When a command was written: the second by GitHub's clock, and its place within that second.

    Places compare only within one series, which is the place modulo 2: 0 for the conversation,
    1 for threads, and a fraction of its own for a command that no id dates. A third field would
    be plainer, but the workers of an earlier release could not read it during an upgrade.
    """

    second: float = 0
    place: float = 0

    @classmethod
    def of_comment(cls, second: float, comment_id: int, *, in_thread: bool) -> Self:
        """Ids rise, but threads and the conversation count separately."""
        return cls(second, 2 * comment_id + in_thread)

    @classmethod
    def without_id(cls, second: float, *, arrived_at: float) -> Self:
        """The arrival only identifies it, by its fraction of a second."""
        return cls(second, arrived_at)

    def precedes(self, other: "Order", *, if_unknown: bool = False) -> bool:
        same_series = self.place % 2 == other.place % 2
        return self < other if same_series or self.second != other.second else if_unknown


class CheckState(Value):
    """What a check run shows. With no conclusion it is pending."""

    title: str
    summary: str
    conclusion: Conclusion | None = None
    running: bool = False
    instead_of: Conclusion | Literal["pending"] | None = None
    """In advisory mode, what it would show otherwise."""

    @property
    def passes(self) -> bool:
        return self.conclusion in ("success", "neutral", "skipped")


class Exemption(Value):
    by: Literal["author", "label", "base", "head"]
    name: str


class ReviewRequest(Value):
    """A request by someone who is allowed to make it."""

    by: str
    maintainer: bool = False
    focus: str = ""
    retry: bool = False
    full: bool = Field(default=False, alias="afresh")
    has_model: bool = False


class Override(Value):
    head: str
    base_ref: str
    by: str
    reason: str
    given_on: str | None = None
    """The head that was overridden, if that has since been updated from its base."""


class ChangeSeen(Value):
    """What merging a head would change, as git last showed it."""

    head: str
    base_ref: str
    key: str
    at: float
    """When the base was fetched. An earlier result never replaces a later one."""
    tip: str | None = None
    """A tip of the base branch that gives this key."""

    def is_of(self, pull: Pull) -> bool:
        return (self.head, self.base_ref) == (pull.head_sha, pull.base_ref)


class DescriptionResult(Value):
    of: str
    """A digest of what was checked."""
    head: str
    check: CheckState
    problems: tuple[DescriptionProblem, ...] = ()
    text_digest: str = ""
    """Of only what anyone can read on the pull request, unlike `of`."""


class PullRecord(Value):
    installation_id: int
    pull: Pull
    read_at: float
    """When GitHub was asked for `pull`. An earlier answer never replaces a later one."""
    restored_at: float = 0
    """When it was last compared with Ally's own posts."""
    due_since: float
    """Since when this head has been due for a review."""
    moved_at: float | None = None
    """The earliest time, by GitHub's clock, at which it is known to have had this head and base."""
    insider: bool | None = False
    """The author can write to the repository, or is a bot whose branch is in it. None: unknown."""
    unlocked: bool = False
    """A maintainer asked for a review of this outsider's pull request."""
    paused: bool = False
    switched_at: Order = Order()
    """Of the last pause or resume. An older one may still arrive."""
    decided_at: dict[str, Order] = {}
    """By ledger entry, the same for its last dismiss, track or reopen."""
    pending_request: ReviewRequest | None = Field(default=None, alias="owed")
    """A request that waits for the description to pass."""
    dormant_head: str | None = None
    """The head that it had before Ally came, which is reviewed only on request."""
    backfill_head: str | None = None
    """The dormant head that `ally backfill` has asked a review of."""
    hold: Hold | None = None
    exemption: Exemption | None = None
    """These two are as last reconciled, to notice a change. Read them from `Status`."""
    mistakes: tuple[str, ...] = ()
    """What merging an exempt head would break in the settings."""
    blocked_earlier: bool = False
    """An exempt head has a commit that was blocked, here or elsewhere, and not its fix."""
    inspected: bool = True
    """The two above are known for this head."""
    compared: bool = True
    """False if an earlier verdict applies again, and the base may have moved in the meantime."""
    override: Override | None = None
    change: ChangeSeen | None = None
    description: DescriptionResult | None = None
    bot_requests: int = 0
    """Paid requests that bots have made at this head."""
    last_command: int = 0
    """See `status_format.Seen`."""
    threads: dict[str, str] = {}
    """For each finding with an inline comment, the state that the comment shows."""
    hinted: tuple[str, ...] = ()
    """The findings whose thread has been told how to dismiss them."""

    @classmethod
    def new(cls, installation_id: int, pull: Pull, read_at: float) -> Self:
        return cls(
            installation_id=installation_id,
            pull=pull,
            read_at=read_at,
            due_since=read_at,
            moved_at=pull.updated_at.timestamp(),
            insider=None,
            inspected=False,
        )

    @property
    def ref(self) -> PullRef:
        return PullRef(self.installation_id, self.pull.repository.id, self.pull.number)

    @property
    def active_override(self) -> Override | None:
        given, pull = self.override, self.pull
        applies = given and (given.head, given.base_ref) == (pull.head_sha, pull.base_ref)
        return given if applies else None

    @property
    def backfilled(self) -> bool:
        return self.backfill_head == self.pull.head_sha

    @property
    def dormant(self) -> bool:
        """Its head is older than Ally, and gets a review only on request."""
        return self.dormant_head == self.pull.head_sha and not self.backfilled

    @property
    def change_key(self) -> str | None:
        return self.change.key if self.change and self.change.is_of(self.pull) else None


class ReviewSpec(Value):
    """What one review is to do."""

    key: str = ""
    """Marks its report on GitHub, and its spending."""
    head: str
    base_ref: str
    current: bool = True
    """False for an earlier commit that was asked for by name."""
    trusted: bool
    rules: str = ""
    """A digest of the settings that it is judged under."""
    asked_by: str | None = None
    focus: str = ""
    again: bool = False
    """Read everything again."""
    full: bool = Field(default=False, alias="afresh")
    """Read everything as if for the first time."""
    after_merge: bool = False
    """The head was merged unread."""
    outdated: bool = False
    """The base has since altered what merging would change, or a finding was reopened."""


class Post(Value):
    """A report as it stands on GitHub."""

    id: int
    url: str
    event: Event = "COMMENT"
    anchored: bool = True
    """False when GitHub refused the inline comments."""
