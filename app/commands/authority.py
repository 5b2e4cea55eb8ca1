"""Who may give which command. Pure."""

from typing import Literal

from app.commands.call import Actor
from app.commands.verbs import FOR_MAINTAINERS, PASS_A_CHECK
from app.config.load import RepoConfig
from app.config.model import CommandSettings
from app.github.models import Pull, same_login
from app.pulls.status import is_trusted
from app.store.records import PullRecord

Refusal = Literal["stranger", "locked", "maintainers", "unlisted", "author"]


def refusal(action: str, actor: Actor, record: PullRecord, config: RepoConfig) -> Refusal | None:
    if actor.maintainer:
        limits = config.settings.commands
        return _limit(action, actor, record.pull, limits) if action in PASS_A_CHECK else None
    if action in FOR_MAINTAINERS:
        return "maintainers"
    if is_stranger(actor, record.pull):
        return "stranger"
    return None if action == "help" or is_trusted(record, config) else "locked"


def is_stranger(actor: Actor, pull: Pull) -> bool:
    """Neither a maintainer, a bot, nor the pull request's author."""
    return not (actor.maintainer or actor.account.is_bot or actor.account.id == pull.author.id)


def _limit(action: str, actor: Actor, pull: Pull, limits: CommandSettings) -> Refusal | None:
    allowed = limits.overriders if action == "override" else limits.dismissers
    if allowed and not same_login(actor.account.login, allowed):
        return "unlisted"
    return "author" if limits.exclude_author and actor.account.id == pull.author.id else None
