"""Answers a question from the code, where it was asked."""

from sqlalchemy import Connection

from app.commands.call import Call
from app.features.review import context
from app.features.review.context import Timeline, host_for
from app.features.review.hints import give_hints
from app.features.review.remarks import Audience
from app.features.review.request import with_settings
from app.features.review.settlements import settle
from app.github.conversation import Post
from app.github.markers import digest
from app.github.models import Pull
from app.github.repository import RepositoryApi
from app.jobs import queue
from app.jobs.job import Job, JobType
from app.pulls import base_moves
from app.pulls.comments import upsert_comment
from app.services import Services
from app.store import notes, pulls, repositories
from app.store.records import PullRecord, PullRef
from reviewers.ledger import FixLocation
from reviewers.ledger.head import fix_location
from reviewers.source.secrets import mask
from reviewers.types.problems import Problem, ReviewError
from reviewers.types.request import Remark, Request
from reviewers.types.stages import Reply
from reviewers.types.values import Value
from templates import phrase

_MAX_TURNS = 8


class _Question(Value):
    text: str
    topic: str
    thread: int | None
    finding_id: str | None
    by: str = ""


def ask(call: Call) -> None:
    source, text = call.source, call.command.text
    if call.command.unaddressed and not call.has_model:
        if source.finding_id and source.thread:
            give_hints(call.connection, call.ref, {source.finding_id: source.thread})
    elif call.count_paid_request():
        asked = _Question(
            text=text,
            topic=f"answer-{source.key}-{digest(text)}",
            thread=source.thread,
            finding_id=source.finding_id,
            by=call.login,
        )
        serial_key = queue.key_for(JOB_TYPE.name, call.ref)
        queue.enqueue(
            call.connection, JOB_TYPE.name, call.ref, asked.model_dump(), serial_key=serial_key
        )


async def _answer(services: Services, job: Job) -> None:
    question, ref = _Question.model_validate(job.payload), job.ref
    record, config, ledger = await services.database.read(
        lambda c: (
            pulls.require(c, ref),
            repositories.config_of(c, ref.repository_id),
            pulls.ledger(c, ref),
        )
    )
    if (models := services.settings.models()) is None:
        await services.commit(job, _post_no_answer, ref, question, None)
        return
    if config.mistakes:
        raise ReviewError("CONFIG_INVALID")
    pull, repository = record.pull, record.pull.repository
    api = services.api(job.installation_id, repository)
    named = (it for it in ledger.shown if it.id in question.text.lower())
    entry = ledger.get(question.finding_id or "") or next(named, None)
    conversation = await _conversation(services, api, pull, question.thread)
    async with services.mirror(job.installation_id, repository) as mirror:
        tips = await base_moves.fetch(mirror, pull, pull.base_ref, pull.head_sha)
        request = Request(
            base=tips[pull.base_ref],
            head=pull.head_sha,
            trusted_commit=tips[repository.default_branch],
            models=models,
            pull_context=await context.gather(services, api, pull, ""),
        )
        request = await with_settings(
            mirror.repository, request, config, outsider=not record.insider
        )
        await services.warm_up.wait()
        host = host_for(services, ref, question.topic, Timeline())
        repo, finding = mirror.repository, entry.finding if entry else None
        change = await repo.change(request.base, request.head)
        from reviewers import lenses

        reply = await lenses.answer(
            repo, request, change, question.text, conversation, finding, host
        )
        fix = await fix_location(repo, pull.head_sha, *reply.cited) if reply.withdraws else None
    await services.commit(
        job, _post_answer, record, question, reply, entry.id if entry else None, fix
    )


async def _conversation(
    services: Services, api: RepositoryApi, pull: Pull, thread: int | None
) -> list[Remark]:
    turns = await (
        api.thread_comments(pull.number, thread) if thread else api.comments(pull.number)
    )
    forgot_at = await services.database.read(notes.last_forgotten, pull.repository.id)
    audience = Audience(await services.github.identity(), pull.author.login, forgot_at)
    said = [Remark(source=it.author.login, text=audience.words(Post.of(it))) for it in turns]
    return [remark for remark in said if remark.text][-_MAX_TURNS:]


def _post_answer(
    connection: Connection,
    asked_of: PullRecord,
    question: _Question,
    reply: Reply,
    finding_id: str | None,
    fix: FixLocation | None,
) -> None:
    ref, head = asked_of.ref, asked_of.pull.head_sha
    entry = pulls.ledger(connection, ref).get(finding_id or "")
    same_head = pulls.require(connection, ref).pull.head_sha == head
    refuted = entry if entry and entry.state == "open" and reply.withdraws and same_head else None
    text = mask(reply.text)
    withdrawn = refuted and refuted.refutable
    if refuted and withdrawn:
        reason = phrase("report/evidence.md", "refuted", by=question.by, reason=text[:500])
        settle(connection, ref, refuted.id, "withdrawn", "Ally", reason, fix)
    words = phrase(
        "replies.md", "answer", text=text, head=head, refuted=refuted, withdrawn=withdrawn
    )
    upsert_comment(connection, ref, question.topic, words, thread=question.thread)


def _post_no_answer(
    connection: Connection, ref: PullRef, question: _Question, problem: Problem | None
) -> None:
    words = phrase("replies.md", "no_answer", problem=problem)
    upsert_comment(connection, ref, question.topic, words, thread=question.thread)


def _reply_on_failure(connection: Connection, job: Job) -> None:
    if job.state == "failed":
        _post_no_answer(connection, job.ref, _Question.model_validate(job.payload), job.problem)


JOB_TYPE = JobType("answer", _answer, tries=3, changed=_reply_on_failure)
