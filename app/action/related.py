"""Other pull requests that a run reads: those that share its check, or may hold its findings."""

from collections.abc import Iterable

from app.action import state_comment
from app.action.state import restore_status
from app.github.models import Pull
from app.github.repository import RepositoryApi
from app.store.database import Database

_MAX_RELATED = 10


async def load_states(
    database: Database, api: RepositoryApi, secret: str, pulls: Iterable[Pull]
) -> None:
    """One whose state cannot be verified counts as not reviewed."""
    for pull in pulls:
        stored = state_comment.find(await api.comments(pull.number), pull, secret)
        await database.write(restore_status, stored.state or state_comment.blank(pull, 0), pull)


async def likely_related(api: RepositoryApi, pull: Pull) -> list[Pull]:
    """Each one's state costs a request, so only a few are searched for findings on this code."""
    latest = [it for it in await api.latest_pulls() if it.number != pull.number and not it.merged]

    def likeness(other: Pull) -> tuple[bool, bool, bool]:
        same_author = other.author.id == pull.author.id
        return other.head_sha == pull.head_sha, other.head_ref == pull.head_ref, same_author

    related = [it for it in latest if any(likeness(it))]
    return sorted(related, key=likeness, reverse=True)[:_MAX_RELATED]
