"""Says, once for a finding, that resolving its thread or a thumbs-down does not settle it."""

import asyncio
import logging
from collections.abc import Mapping

from sqlalchemy import Connection

from app.github.errors import GitHubError
from app.github.markers import marked
from app.github.models import Identity
from app.github.repository import RepositoryApi
from app.pulls.comments import upsert_comment
from app.pulls.reconcile import load_status
from app.store import pulls
from app.store.records import PullRef
from templates import phrase

log = logging.getLogger(__name__)


def may_need_hint(connection: Connection, ref: PullRef) -> set[str]:
    """None does while a head awaits its review: it may have the fix."""
    record = pulls.get(connection, ref)
    if record is None or load_status(connection, record).verdict != "blocked":
        return set()
    blocking = {entry.id for entry in pulls.ledger(connection, ref).open_blocking}
    return (blocking & record.threads.keys()) - set(record.hinted)


async def contested(api: RepositoryApi, number: int, identity: Identity) -> dict[str, int]:
    """The findings that are resolved or have a thumbs-down, each with its thread."""
    try:
        comments, threads = await asyncio.gather(api.review_comments(number), api.threads(number))
    except GitHubError as error:
        if error.transient:
            raise
        log.warning("could not list the threads: %s", error)
        return {}
    resolved = {thread.comment_id for thread in threads if thread.resolved}
    findings = marked(comments, "finding", identity)
    return {key: it.id for key, it in findings if it.thumbs_down or it.id in resolved}


def give_hints(connection: Connection, ref: PullRef, threads: Mapping[str, int]) -> None:
    """`threads` is by finding id."""
    due = sorted(may_need_hint(connection, ref) & threads.keys())
    for finding_id in due:
        words = phrase("replies.md", "still_blocks", finding_id=finding_id)
        upsert_comment(connection, ref, f"hint-{finding_id}", words, thread=threads[finding_id])
    if due:
        record = pulls.require(connection, ref)
        pulls.save(connection, record, hinted=(*record.hinted, *due))
