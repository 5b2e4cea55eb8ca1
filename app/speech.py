"""Says a thing once: each topic on a pull request has one comment, which is edited in place."""

from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, select

from app.github.client import Find
from app.github.models import Comment
from app.github.repository import RepositoryApi, unless
from app.github.transport import Guard
from app.jobs import queue
from app.jobs.job import Job, Kind, Place
from app.markers import digest, key_in, marker
from app.services import Services
from app.store import pulls
from app.store.database import upsert
from app.store.tables import comments

MOST_CHARACTERS = 65_000


def say_later(
    connection: Connection,
    place: Place,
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
    said = _said(connection, place, topic)
    if only_edit and said is None:
        return
    text = f"{body[:MOST_CHARACTERS]}\n\n{marker('comment', topic)}"
    if said is not None and (said.body, said.shown) == (text, digest(text)):
        return
    _note(connection, place, topic, body=text, thread=thread, only_edit=only_edit)
    _enqueue(connection, place, topic)


def has_said(connection: Connection, place: Place, topic: str) -> bool:
    return _said(connection, place, topic) is not None


def _enqueue(connection: Connection, place: Place, topic: str) -> None:
    name = f"{queue.name_once(SAY.name, place)}:{topic}"
    queue.enqueue(connection, SAY.name, place, topic, lane=name, key=name)


async def _say(services: Services, job: Job) -> None:
    place, topic = job.place, job.payload
    said = await services.database.read(_said, place, topic)
    if said is None or said.shown == digest(said.body):
        return None
    record = await services.database.read(pulls.require, place)
    api = services.api(place.installation_id, record.pull.repository)
    guard = partial(services.check_lease, job)

    async def find() -> Comment | None:
        listed = await (api.review_comments if said.thread else api.comments)(place.number)
        identity = await services.github.identity()
        return next((it for it in listed if key_in(it, "comment", identity) == topic), None)

    def write_again(connection: Connection) -> None:
        if has_said(connection, place, topic):
            _note(connection, place, topic, shown=None)
            _enqueue(connection, place, topic)

    async with services.if_interrupted(job.place, write_again):
        github_id = said.github_id
        if github_id is None and said.posting and (found := await find()):
            github_id = found.id
        edit = api.edit_review_comment if said.thread else api.edit_comment
        comment = github_id and await unless((404,), edit(github_id, said.body, guard=guard))
        if not comment and not said.only_edit:
            await services.commit(job, _note, place, topic, posting=True, github_id=None)
            comment = await _create(api, place.number, said.thread, said.body, find, guard)
            if comment is None:  # Its thread has been deleted, so it goes to the conversation.
                await services.commit(job, _note, place, topic, thread=None)
                return await _say(services, job)
        github_id = comment.id if comment else None
        await services.commit(
            job, _note, place, topic, github_id=github_id, shown=digest(said.body)
        )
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


def _said(connection: Connection, place: Place, topic: str) -> Row[Any] | None:
    matching = (comments.c[name] == value for name, value in _key(place, topic).items())
    return connection.execute(select(comments).where(*matching)).first()


def _note(connection: Connection, place: Place, topic: str, /, **values: object) -> None:
    upsert(connection, comments, _key(place, topic), **values)


def _key(place: Place, topic: str) -> dict[str, object]:
    return {"repository_id": place.repository_id, "number": place.number, "topic": topic}


SAY = Kind("say", _say)
