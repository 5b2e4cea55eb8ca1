"""Who may give which command. Pure."""

from dataclasses import dataclass
from typing import Literal

from app.commands.command import Action
from app.config.model import RepositorySettings
from app.github.models import Account, Pull
from app.logins import same_login
from app.review.decide import is_trusted
from app.store.records import PullRecord

Refusal = Literal["stranger", "locked", "maintainers", "unlisted", "author", "spent"]
BOT_REQUESTS = 3
FOR_MAINTAINERS = ("dismiss", "track", "override", "remember", "forget")


@dataclass(frozen=True, slots=True)
class Speaker:
    account: Account
    maintainer: bool
    """A person with write permission. GitHub's permission API knows no bots."""


def refusal(
    action: Action, speaker: Speaker, record: PullRecord, settings: RepositorySettings
) -> Refusal | None:
    account, is_author = speaker.account, speaker.account.id == record.pull.author.id
    if speaker.maintainer:
        return _restriction(action, account, is_author, settings)
    if action in FOR_MAINTAINERS:
        return "maintainers"
    if is_stranger(speaker, record.pull):
        return "stranger"
    return None if action == "help" or is_trusted(record, settings.review) else "locked"


def is_stranger(speaker: Speaker, pull: Pull) -> bool:
    return not (
        speaker.maintainer or speaker.account.is_bot or speaker.account.id == pull.author.id
    )


def _restriction(
    action: Action, account: Account, is_author: bool, settings: RepositorySettings
) -> Refusal | None:
    rules = settings.commands
    listed = {"dismiss": rules.dismissers, "track": rules.dismissers, "override": rules.overriders}
    if action not in listed:
        return None
    if listed[action] and not same_login(account.login, listed[action]):
        return "unlisted"
    return "author" if is_author and rules.exclude_author else None
