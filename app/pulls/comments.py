"""Each topic on a pull request has one comment, which is edited in place."""

from functools import partial

from sqlalchemy import Connection

from app.github.client import Find
from app.github.markers import digest, key_in, marker
from app.github.models import Comment
from app.github.repository import RepositoryApi, unless
from app.github.transport import Guard
from app.jobs import queue
from app.jobs.job import Job, JobType
from app.services import Services
from app.store import comments, pulls
from app.store.records import PullRef
from templates import phrase
from templates.scrub import whole_lines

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
    stored = comments.get(connection, ref, topic)
    if only_edit and stored is None:
        return
    text = f"{_fitted(body)}\n\n{marker('comment', topic)}"
    if stored is not None and stored.body == text and stored.is_shown:
        return
    comments.save(connection, ref, topic, body=text, thread=thread, only_edit=only_edit)
    _enqueue(connection, ref, topic)


def _fitted(body: str) -> str:
    """The notice goes first, since the cut may be inside a code block."""
    if len(body) <= MAX_CHARACTERS:
        return body
    return phrase("replies.md", "too_long") + "\n\n" + whole_lines(body, MAX_CHARACTERS)


def _enqueue(connection: Connection, ref: PullRef, topic: str) -> None:
    name = f"{queue.key_for(JOB_TYPE.name, ref)}:{topic}"
    queue.enqueue(connection, JOB_TYPE.name, ref, topic, serial_key=name, dedupe_key=name)


async def _write(services: Services, job: Job) -> None:
    ref, topic = job.ref, job.payload
    stored = await services.database.read(comments.get, ref, topic)
    if stored is None or stored.is_shown:
        return
    record = await services.database.read(pulls.require, ref)
    api = services.api(ref.installation_id, record.pull.repository)
    guard = partial(services.check_lease, job)

    async def find() -> Comment | None:
        listed = await (api.review_comments if stored.thread else api.comments)(ref.number)
        identity = await services.github.identity()
        return next((it for it in listed if key_in(it, "comment", identity) == topic), None)

    def write_again(connection: Connection) -> None:
        if comments.get(connection, ref, topic):
            comments.save(connection, ref, topic, shown=None)
            _enqueue(connection, ref, topic)

    async with services.if_interrupted(job.ref, write_again):
        github_id = stored.github_id
        if github_id is None and stored.posting and (found := await find()):
            github_id = found.id
        edit = api.edit_review_comment if stored.thread else api.edit_comment
        comment = None
        if github_id:
            comment = await unless((404,), edit(github_id, stored.body, guard=guard))
        if not comment and not stored.only_edit:
            await services.commit(job, comments.save, ref, topic, posting=True, github_id=None)
            comment = await _create(api, ref.number, stored.thread, stored.body, find, guard)
            if comment is None:  # Its thread has been deleted, so it goes to the conversation.
                await services.commit(job, comments.save, ref, topic, thread=None)
                await _write(services, job)
                return
        github_id = comment.id if comment else None
        await services.commit(
            job, comments.save, ref, topic, github_id=github_id, shown=digest(stored.body)
        )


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


JOB_TYPE = JobType("say", _write)
