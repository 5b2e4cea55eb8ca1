"""One command being carried out, inside a transaction."""

from dataclasses import dataclass

from sqlalchemy import Connection

from app.commands.authority import BOT_REQUESTS, Refusal, Speaker
from app.commands.command import Command
from app.config.load import Loaded
from app.jobs.job import Place
from app.speech import say_later
from app.store import pulls
from app.store.records import PullRecord
from templates import phrase


@dataclass(frozen=True, slots=True)
class Source:
    """Where a request came from: a comment, a button or a review request."""

    key: str
    speaker: Speaker
    at: float
    """When the delivery arrived."""
    written_at: float
    thread: int | None = None
    finding_id: str | None = None
    """The finding whose thread it is in."""


@dataclass(frozen=True, slots=True)
class Call:
    connection: Connection
    source: Source
    index: int
    command: Command
    record: PullRecord
    config: Loaded
    commit: str | None
    """The commit of the pull request that `command.sha` names, if there is one."""

    @property
    def place(self) -> Place:
        return pulls.place_of(self.record)

    @property
    def login(self) -> str:
        return self.source.speaker.account.login

    @property
    def topic(self) -> str:
        return f"reply-{self.source.key}-{self.index}"

    def reply(self, words: str, /, *, topic: str | None = None, **values: object) -> None:
        # A bot hears each thing once a head, so two bots cannot keep each other talking.
        if topic is None and self.source.speaker.account.is_bot:
            topic = f"bot-{words}-{self.record.pull.head_sha}"
        thread = None if topic else self.source.thread
        body = phrase("replies.md", words, **values)
        say_later(self.connection, self.place, topic or self.topic, body, thread=thread)

    def refuse(self, reason: Refusal) -> None:
        once = f"refused-{reason}-{self.source.speaker.account.id}"
        self.reply("refused", topic=once, reason=reason, action=self.command.action)

    def pay(self) -> PullRecord | None:
        """Count a request that costs money. None, with a reply, when a bot has none left."""
        record = pulls.require(self.connection, self.place)
        if not self.source.speaker.account.is_bot:
            return record
        if record.bot_requests >= BOT_REQUESTS:
            self.reply("refused", reason="spent", action=self.command.action)
            return None
        return pulls.save(self.connection, record, bot_requests=record.bot_requests + 1)
