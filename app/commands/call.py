"""One command being carried out, inside a transaction."""

from dataclasses import dataclass

from sqlalchemy import Connection

from app.commands.authority import MAX_BOT_REQUESTS, Actor, Refusal
from app.commands.command import Command
from app.commands.issues import IssueProblem
from app.config.load import RepoConfig
from app.pulls.comments import upsert_comment
from app.store import pulls
from app.store.records import PullRecord, PullRef
from reviewers.source.secrets import mask
from templates import phrase

MAX_REASON_CHARACTERS = 1000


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
    edit: str = ""
    """Tells an edited comment's commands from its first ones."""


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
    commit: str | None
    """The commit of the pull request that `command.sha` names, if there is one."""
    issue_problem: IssueProblem | None
    """Why the issue that a `track` names cannot hold a finding."""

    @property
    def ref(self) -> PullRef:
        return self.record.ref

    @property
    def login(self) -> str:
        return self.source.actor.account.login

    def reply(self, words: str, /, *, topic: str | None = None, **values: object) -> None:
        # A bot hears each thing once a head, so two bots cannot keep each other talking.
        if topic is None and self.source.actor.account.is_bot:
            topic = f"bot-{words}-{self.record.pull.head_sha}"
        body = phrase("replies.md", words, **values)
        if topic:
            upsert_comment(self.connection, self.ref, topic, body)
        else:
            self.replies[body] = body

    def close_with(self, words: str, /, **values: object) -> None:
        """A last paragraph, which a later command of the same comment replaces."""
        self.replies.pop(words, None)
        self.replies[words] = phrase("replies.md", words, **values)

    def show_command(self, words: str, command: Command) -> None:
        """Reply with the line to paste, filled in as far as the comment allows."""
        text = " ".join(mask(command.text).split())[:MAX_REASON_CHARACTERS]
        self.reply(words, command=command, text=text, finding_id=self.source.finding_id)

    def refuse(self, reason: Refusal) -> None:
        once = f"refused-{reason}-{self.source.actor.account.id}"
        self.reply("refused", topic=once, reason=reason, action=self.command.intent)

    def pay(self) -> PullRecord | None:
        """Count a request that costs money. None, with a reply, when a bot has none left."""
        record = pulls.require(self.connection, self.ref)
        if not self.source.actor.account.is_bot:
            return record
        if record.bot_requests >= MAX_BOT_REQUESTS:
            self.reply("refused", reason="spent", action=self.command.action)
            return None
        return pulls.save(self.connection, record, bot_requests=record.bot_requests + 1)
