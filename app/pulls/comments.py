"""Says a thing once: each topic on a pull request has one comment, which is edited in place."""

from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, select

from app.github.client import Find
from app.github.markers import digest, key_in, marker
from app.github.models import Comment
from app.github.repository import RepositoryApi, unless
from app.github.transport import Guard
from app.jobs import queue
from app.jobs.job import Job, JobType, PullRef
from app.services import Services
from app.store import pulls
from app.store.database import upsert
from app.store.tables import comments

MAX_CHARACTERS = 65_000


def upsert_comment(
    connection: Connection,
    ref: PullRef,
    topic: str,
    body: str,
    *,
    thread: int | None = None,
    only_edit: bool = False,
) -> None:
    """Queued with the transaction that it reports on, so that neither happens alone.

    `thread` is the first comment of a thread on the diff. `only_edit` keeps silent unless the
    topic already has a comment.
    """
    said = _said(connection, ref, topic)
    if only_edit and said is None:
        return
    text = f"{body[:MAX_CHARACTERS]}\n\n{marker('comment', topic)}"
    if said is not None and (said.body, said.shown) == (text, digest(text)):
        return
    _note(connection, ref, topic, body=text, thread=thread, only_edit=only_edit)
    _enqueue(connection, ref, topic)


def has_said(connection: Connection, ref: PullRef, topic: str) -> bool:
    return _said(connection, ref, topic) is not None


def _enqueue(connection: Connection, ref: PullRef, topic: str) -> None:
    name = f"{queue.name_once(SAY.name, ref)}:{topic}"
    queue.enqueue(connection, SAY.name, ref, topic, serial_key=name, dedupe_key=name)


async def _say(services: Services, job: Job) -> None:
    ref, topic = job.ref, job.payload
    said = await services.database.read(_said, ref, topic)
    if said is None or said.shown == digest(said.body):
        return None
    record = await services.database.read(pulls.require, ref)
    api = services.api(ref.installation_id, record.pull.repository)
    guard = partial(services.check_lease, job)

    async def find() -> Comment | None:
        listed = await (api.review_comments if said.thread else api.comments)(ref.number)
        identity = await services.github.identity()
        return next((it for it in listed if key_in(it, "comment", identity) == topic), None)

    def write_again(connection: Connection) -> None:
        if has_said(connection, ref, topic):
            _note(connection, ref, topic, shown=None)
            _enqueue(connection, ref, topic)

    async with services.if_interrupted(job.ref, write_again):
        github_id = said.github_id
        if github_id is None and said.posting and (found := await find()):
            github_id = found.id
        edit = api.edit_review_comment if said.thread else api.edit_comment
        comment = github_id and await unless((404,), edit(github_id, said.body, guard=guard))
        if not comment and not said.only_edit:
            await services.commit(job, _note, ref, topic, posting=True, github_id=None)
            comment = await _create(api, ref.number, said.thread, said.body, find, guard)
            if comment is None:  # Its thread has been deleted, so it goes to the conversation.
                await services.commit(job, _note, ref, topic, thread=None)
                return await _say(services, job)
        github_id = comment.id if comment else None
        await services.commit(job, _note, ref, topic, github_id=github_id, shown=digest(said.body))
    return None


async def _create(
    api: RepositoryApi,
    number: int,
    thread: int | None,
    body: str,
    find: Find[Comment],
    guard: Guard,
) -> Comment | None:
    if thread:
        return await unless((404, 422), api.reply(number, thread, body, find=find, guard=guard))
    return await api.create_comment(number, body, find=find, guard=guard)


def _said(connection: Connection, ref: PullRef, topic: str) -> Row[Any] | None:
    matching = (comments.c[name] == value for name, value in _key(ref, topic).items())
    return connection.execute(select(comments).where(*matching)).first()


def _note(connection: Connection, ref: PullRef, topic: str, /, **values: object) -> None:
    upsert(connection, comments, _key(ref, topic), **values)


def _key(ref: PullRef, topic: str) -> dict[str, object]:
    return {"repository_id": ref.repository_id, "number": ref.number, "topic": topic}


SAY = JobType("say", _say)
