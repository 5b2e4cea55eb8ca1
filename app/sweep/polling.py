"""Polling replaces webhooks: it asks GitHub for new comments and merge groups."""

import asyncio
import time
from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection

from app.commands.events import handle_comment
from app.commands.parse import parse
from app.commands.verbs import FOR_MAINTAINERS
from app.days import DAY
from app.deliveries import serial_key_of
from app.github.markers import is_own_output
from app.github.models import Comment, Identity, Json, Pull, QueueEntry, Resource
from app.github.repository import RepositoryApi, unless
from app.jobs import queue
from app.jobs.job import Job, JobType
from app.pulls.comments import upsert_comment
from app.pulls.groups import open_group
from app.services import Services
from app.store import merge_groups, pulls, repositories, sweeps
from app.store.records import PullRef
from app.store.sweeps import Cursor, SweepState
from app.sweep.context import WRITE_BATCH, RepoSweep
from reviewers.tasks import batched
from templates import phrase

# How far back the first poll goes. Ally remembers a handled comment for at least this long.
_FIRST_POLL_SECONDS = 7 * DAY


class _PolledComment(Resource):
    comment: Comment
    created_at: datetime
    number: int | None
    """None on a plain issue."""
    has_eyes: bool
    edited: bool

    @staticmethod
    def _adapt(data: Json) -> Json:
        *_, kind, number = data["html_url"].partition("#")[0].split("/")
        return {
            "comment": Comment.from_api(data),
            "number": number if kind == "pull" else None,
            "has_eyes": bool((data.get("reactions") or {}).get("eyes")),
            "edited": data["updated_at"] != data["created_at"],
        }


async def poll_comments(repo: RepoSweep, state: SweepState) -> None:
    # `since` is rounded up when it is known, but a comment of that very second is meant for Ally.
    first = Cursor(at=max(state.since - 1, time.time() - _FIRST_POLL_SECONDS))
    for endpoint in ("issues", "pulls"):
        if endpoint not in state.cursors:
            await repo.write(_enqueue, repo, endpoint, [], first)
        new = await _comments_after(repo.api, endpoint, state.cursors.get(endpoint, first))
        for batch in batched(new, WRITE_BATCH):
            cursor = Cursor(at=batch[-1].created_at.timestamp(), id=batch[-1].comment.id)
            to_handle = [
                it
                for it in batch
                if it.number
                and not is_own_output(it.comment.author.login, it.comment.body, repo.sweep.identity)
            ]
            await repo.write(_enqueue, repo, endpoint, to_handle, cursor)
            for it in to_handle:
                repo.count("heard", it.number or 0, f"comment {it.comment.id}")


async def _comments_after(
    api: RepositoryApi, endpoint: str, cursor: Cursor
) -> list[_PolledComment]:
    """GitHub's `since` also gives older comments that were edited. Those are left out."""
    since = datetime.fromtimestamp(int(cursor.at), UTC)
    order = {"since": f"{since:%Y-%m-%dT%H:%M:%SZ}", "sort": "created", "direction": "asc"}
    pages = api.client.pages(f"{api.url}/{endpoint}/comments", order, keep=_PolledComment.slim)
    listed = [_PolledComment.model_validate(item) async for item in pages]
    new = (it for it in listed if it.created_at >= since and it.comment.id > cursor.id)
    return sorted(new, key=lambda it: it.comment.id)


def _enqueue(
    connection: Connection,
    repo: RepoSweep,
    endpoint: str,
    to_handle: Sequence[_PolledComment],
    cursor: Cursor,
) -> None:
    if (state := sweeps.get(connection, repo.repository.id)) is None:
        return
    sweeps.update(connection, repo.repository.id, cursors=state.cursors | {endpoint: cursor})
    for it in to_handle:
        ref, payload = repo.ref(it.number or 0), it.model_dump(mode="json")
        queue.enqueue(
            connection,
            JOB_TYPE.name,
            ref,
            payload,
            queue="deliveries",
            serial_key=serial_key_of(ref),
        )


async def _handle_polled(services: Services, job: Job) -> None:
    polled = _PolledComment.model_validate(job.payload)
    if known := await services.database.read(repositories.get, job.repository_id):
        api = services.api(job.installation_id, known.repository)
        identity = await services.github.identity()
        if polled.has_eyes and await was_acknowledged(api, polled.comment, identity):
            return
        if polled.edited and await _has_maintainer_command(api, polled.comment, identity):
            await services.commit(job, _ask_to_repeat, job.ref, polled.comment)
        else:
            await handle_comment(services, job, known.repository, polled.comment)


async def _has_maintainer_command(api: RepositoryApi, comment: Comment, identity: Identity) -> bool:
    in_thread = bool(comment.in_reply_to_id)
    commands = await asyncio.to_thread(parse, comment.body, identity.slug, in_thread=in_thread)
    reserved = any(it.action in FOR_MAINTAINERS for it in commands)
    return reserved and await api.can_write(comment.author.login)


def _ask_to_repeat(connection: Connection, ref: PullRef, comment: Comment) -> None:
    """A listing does not say who edited a comment, and an editor must not act as its author."""
    if pulls.get(connection, ref):
        text = phrase("sweep.md", "edited", url=comment.html_url)
        upsert_comment(connection, ref, f"edited-{comment.id}", text)


async def was_acknowledged(api: RepositoryApi, comment: Comment, identity: Identity) -> bool:
    """Ally reacts to each command that it accepts, and the reaction outlives a lost database."""
    url = f"{api.url}/{'pulls' if comment.path else 'issues'}/comments/{comment.id}/reactions"

    async def reactors() -> list[str | None]:
        return [login async for login in api.client.pages(url, keep=_reactor)]

    return identity.login in (await unless((403, 404), reactors()) or ())


def _reactor(reaction: Json) -> str | None:
    return (reaction["user"] or {}).get("login")


async def poll_merge_queues(repo: RepoSweep, state: SweepState, listing: Collection[Pull]) -> None:
    """Only after a push, since GitHub pushes a branch for each merge group."""
    if repo.pushed == state.queues_pushed:
        return
    # A branch that is itself up for merging is part of a stack, and has no queue.
    stacked = {pull.head_ref for pull in listing if not pull.is_from_fork}
    branches = {pull.base_ref for pull in listing} - (stacked - {repo.repository.default_branch})
    known = await repo.services.database.read(merge_groups.of_repository, repo.repository.id)
    heads = {group.head for group in known}
    for branch in sorted(branches):
        for entry in await unless((403, 404, 422), repo.api.merge_queue(branch)) or ():
            if entry.group_sha and entry.group_sha not in heads:
                await repo.write(_open_group, repo, entry, branch)
                repo.count("groups", entry.number)
    await repo.update_state(queues_pushed=repo.pushed or "")


def _open_group(connection: Connection, repo: RepoSweep, entry: QueueEntry, branch: str) -> None:
    assert entry.group_sha
    ref = repo.ref(entry.number)
    open_group(connection, ref, repo.repository, entry.group_sha, branch)


JOB_TYPE = JobType("hear", _handle_polled)
