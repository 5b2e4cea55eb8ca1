"""What a command's handler is given: the transaction, who asked, and a way to reply."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection

from app.commands.command import Command
from app.config.load import RepoConfig
from app.github.models import Account
from app.pulls.comments import upsert_comment
from app.store import pulls
from app.store.records import Order, PullRecord, PullRef
from reviewers.source.secrets import mask
from templates import phrase

MAX_REASON_CHARACTERS = 1000
_MAX_BOT_REQUESTS = 3

IssueProblem = Literal["missing", "pull", "closed", "foreign"]


@dataclass(frozen=True, slots=True)
class Actor:
    account: Account
    maintainer: bool
    """A person with write permission. GitHub's permission API knows no bots."""


@dataclass(frozen=True, slots=True)
class Source:
    """Where a request came from: a comment, a button or a review request."""

    key: str
    actor: Actor
    at: float
    """When the delivery arrived."""
    written_at: float
    thread: int | None = None
    finding_id: str | None = None
    """The finding whose thread it is in."""
    awaited: int = 0
    """The comment's id, if `ally status` waits until it has been acted on."""
    edited_at: float = 0
    """When an edit added the commands. They may still be about the head of `written_at`."""
    comment_id: int = 0
    """Zero for a review's summary, whose id dates from its draft and not from its submission."""

    @property
    def order(self) -> Order:
        if self.edited_at or not self.comment_id:
            return Order.without_id(max(self.written_at, self.edited_at), arrived_at=self.at)
        return Order.of_comment(self.written_at, self.comment_id, in_thread=bool(self.thread))


@dataclass(frozen=True, slots=True)
class Call:
    connection: Connection
    source: Source
    replies: dict[str, str]
    """The paragraphs of the one reply that all of a comment's commands share."""
    command: Command
    record: PullRecord
    config: RepoConfig
    has_model: bool
    slots: int
    """How many reviews an installation runs at once, unless it has a limit of its own."""
    commit: str | None
    """The commit of the pull request that `command.sha` names, if there is one."""
    issue_problem: IssueProblem | None
    """Why the issue that a `track` names cannot be used."""

    @property
    def ref(self) -> PullRef:
        return self.record.ref

    @property
    def login(self) -> str:
        return self.source.actor.account.login

    def reply(self, macro: str, /, *, topic: str | None = None, **values: object) -> None:
        """Reply with a macro of replies.md. With a `topic`, in a comment of its own."""
        # A bot gets each reply once for a head, so that two bots cannot loop.
        if topic is None and self.source.actor.account.is_bot:
            topic = f"bot-{macro}-{self.record.pull.head_sha}"
        body = phrase("replies.md", macro, **values)
        if topic:
            upsert_comment(self.connection, self.ref, topic, body)
        else:
            self.replies[body] = body

    def reply_last(self, macro: str, /, **values: object) -> None:
        """A last paragraph, which a later command of the same comment replaces."""
        self.replies.pop(macro, None)
        self.replies[macro] = phrase("replies.md", macro, **values)

    def suggest(self, macro: str, command: Command, **values: object) -> None:
        """Reply with the line to paste, filled in as far as the comment allows."""
        text = " ".join(mask(command.text).split())[:MAX_REASON_CHARACTERS]
        values |= {"command": command, "text": text, "finding_id": self.source.finding_id}
        self.reply(macro, topic=None, **values)

    def count_paid_request(self) -> PullRecord | None:
        """Count a request that calls a model. None, with a reply, when a bot has none left."""
        record = pulls.require(self.connection, self.ref)
        if not self.source.actor.account.is_bot:
            return record
        if record.bot_requests >= _MAX_BOT_REQUESTS:
            self.reply("refused", reason="spent", action=self.command.action)
            return None
        return pulls.save(self.connection, record, bot_requests=record.bot_requests + 1)
