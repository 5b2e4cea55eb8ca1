"""Who may give which command. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from app.commands.call import Actor
from app.commands.verbs import FOR_MAINTAINERS, PASS_A_CHECK
from app.config.load import RepoConfig
from app.config.model import CommandSettings
from app.github.models import Pull, same_login
from app.pulls.status import is_trusted
from app.store.records import PullRecord

Membership = Literal[
    "member", "not_member", "no_permission", "no_team", "foreign_team", "no_answer"
]
"""The last four say why a team could not be looked up."""


@dataclass(frozen=True, slots=True)
class Refusal:
    reason: Literal["stranger", "locked", "maintainers", "unlisted", "author"]
    unknown_teams: tuple[tuple[str | None, Membership], ...] = ()
    """Each that might have allowed it: its name, unless that is private, and the cause."""


def refusal(
    action: str,
    actor: Actor,
    record: PullRecord,
    config: RepoConfig,
    teams: Mapping[str, Membership],
) -> Refusal | None:
    if actor.maintainer:
        return _limit(action, actor, record.pull, config, teams) if action in PASS_A_CHECK else None
    if action in FOR_MAINTAINERS:
        return Refusal("maintainers")
    if is_stranger(actor, record.pull):
        return Refusal("stranger")
    return None if action == "help" or is_trusted(record, config) else Refusal("locked")


def is_stranger(actor: Actor, pull: Pull) -> bool:
    """Neither a maintainer, a bot, nor the pull request's author."""
    return not (actor.maintainer or actor.account.is_bot or actor.account.id == pull.author.id)


def allowed_for(action: str, limits: CommandSettings) -> tuple[str, ...]:
    """Logins and teams. Empty where the settings set no such limit."""
    if action not in PASS_A_CHECK:
        return ()
    return limits.overriders if action == "override" else limits.dismissers


def _limit(
    action: str, actor: Actor, pull: Pull, config: RepoConfig, teams: Mapping[str, Membership]
) -> Refusal | None:
    limits = config.settings.commands
    allowed = allowed_for(action, limits)
    found = {name: teams[name] for name in allowed if name in teams}
    if allowed and not (same_login(actor.account.login, allowed) or "member" in found.values()):
        unknown = (
            (None if config.private_owner else name, cause)
            for name, cause in found.items()
            if cause != "not_member"
        )
        return Refusal("unlisted", tuple(dict.fromkeys(unknown)))
    is_author = actor.account.id == pull.author.id
    return Refusal("author") if limits.exclude_author and is_author else None
