"""Who may give which command. Pure."""

from dataclasses import dataclass
from typing import Literal

from app.commands.command import PASS_A_CHECK, Action
from app.config.load import RepoConfig
from app.config.model import RepositorySettings
from app.github.models import Account, Pull, same_login
from app.pulls.status import is_trusted
from app.store.records import PullRecord

Refusal = Literal["stranger", "locked", "maintainers", "unlisted", "author", "spent"]
MAX_BOT_REQUESTS = 3
FOR_MAINTAINERS = (*PASS_A_CHECK, "remember", "forget")


@dataclass(frozen=True, slots=True)
class Actor:
    account: Account
    maintainer: bool
    """A person with write permission. GitHub's permission API knows no bots."""


def refusal(action: Action, actor: Actor, record: PullRecord, config: RepoConfig) -> Refusal | None:
    account, is_author = actor.account, actor.account.id == record.pull.author.id
    if actor.maintainer:
        return _restriction(action, account, is_author, config.settings)
    if action in FOR_MAINTAINERS:
        return "maintainers"
    if is_stranger(actor, record.pull):
        return "stranger"
    return None if action == "help" or is_trusted(record, config) else "locked"


def is_stranger(actor: Actor, pull: Pull) -> bool:
    return not (actor.maintainer or actor.account.is_bot or actor.account.id == pull.author.id)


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
