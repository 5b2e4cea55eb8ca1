"""Answers a question from the code, where it was asked."""

from sqlalchemy import Connection

from app.commands.call import Call
from app.github.repository import RepositoryApi
from app.jobs import queue
from app.jobs.job import Job, Kind, Place
from app.markers import has_marker
from app.review import brief
from app.review.conclude import settle
from app.review.host import Timeline, host_for
from app.services import Services
from app.speech import say_later
from app.store import pulls, repositories
from app.store.records import PullRecord
from reviewers.ledger.head import cure_at
from reviewers.ledger.model import Cure
from reviewers.problems import Problem, ReviewError
from reviewers.reading import Reply
from reviewers.request import Remark, Request
from reviewers.secrets import mask
from reviewers.values import Value
from templates import phrase

MAX_TURNS = 8


class _Question(Value):
    text: str
    topic: str
    thread: int | None
    finding_id: str | None


def ask(call: Call) -> None:
    source, text = call.source, call.command.text
    if call.pay():
        asked = _Question(
            text=text,
            topic=f"answer-{source.key}",
            thread=source.thread,
            finding_id=source.finding_id,
        )
        lane = queue.name_once(KIND.name, call.place)
        queue.enqueue(call.connection, KIND.name, call.place, asked.model_dump(), lane=lane)


async def _answer(services: Services, job: Job) -> None:
    question, place = _Question.model_validate(job.payload), job.place
    record, config, ledger = await services.database.read(
        lambda c: (
            pulls.require(c, place),
            repositories.config_of(c, place.repository_id),
            pulls.ledger(c, place),
        )
    )
    if (models := services.settings.models()) is None:
        await services.commit(job, _decline, place, question, None)
        return
    if config.mistakes:
        raise ReviewError("CONFIG_INVALID")
    pull, repository = record.pull, record.pull.repository
    api = services.api(job.installation_id, repository)
    named = (it for it in ledger.entries if it.id in question.text.lower())
    entry = ledger.get(question.finding_id or "") or next(named, None)
    conversation = await _conversation(api, pull.number, question.thread)
    async with services.mirror(job.installation_id, repository) as mirror:
        branches = {pull.base_ref, repository.default_branch}
        tips = await mirror.fetch(branches=branches, pull=pull.number, commits=[pull.head_sha])
        request = Request(
            base=tips[pull.base_ref],
            head=pull.head_sha,
            trusted=tips[repository.default_branch],
            rules=config.settings.review,
            models=models,
            brief=await brief.gather(services, api, pull, ""),
        )
        await services.models_ready()
        host = host_for(services, place, question.topic, Timeline())
        repo, finding = mirror.repository, entry.finding if entry else None
        change = await repo.change(request.base, request.head)
        from reviewers import lenses

        reply = await lenses.answer(
            repo, request, change, question.text, conversation, finding, host
        )
        cure = await cure_at(repo, pull.head_sha, *reply.cited) if reply.withdraws else None
    await services.commit(
        job, _post_answer, record, question, reply, entry.id if entry else None, cure
    )


async def _conversation(api: RepositoryApi, number: int, thread: int | None) -> list[Remark]:
    if thread:
        listed = await api.review_comments(number)
        turns = [it for it in listed if thread in (it.id, it.in_reply_to_id)]
    else:
        turns = [it for it in await api.comments(number) if not has_marker(it, "state")]
    return [Remark(source=turn.author.login, text=turn.body) for turn in turns[-MAX_TURNS:]]


def _post_answer(
    connection: Connection,
    asked_of: PullRecord,
    question: _Question,
    reply: Reply,
    finding_id: str | None,
    cure: Cure | None,
) -> None:
    place, head = pulls.place_of(asked_of), asked_of.pull.head_sha
    entry = pulls.ledger(connection, place).get(finding_id or "")
    unmoved = pulls.require(connection, place).pull.head_sha == head
    withdrawn = (
        entry.id if entry and entry.state == "open" and reply.withdraws and unmoved else None
    )
    if withdrawn:
        settle(connection, place, withdrawn, "withdrawn", "Ally", reply.text[:500], cure)
    words = phrase("replies.md", "answer", text=mask(reply.text), head=head, withdrawn=withdrawn)
    say_later(connection, place, question.topic, words, thread=question.thread)


def _decline(
    connection: Connection, place: Place, question: _Question, problem: Problem | None
) -> None:
    words = phrase("replies.md", "no_answer", problem=problem)
    say_later(connection, place, question.topic, words, thread=question.thread)


def _reply_on_failure(connection: Connection, job: Job) -> None:
    if job.state == "failed":
        _decline(connection, job.place, _Question.model_validate(job.payload), job.problem)


KIND = Kind("answer", _answer, tries=3, changed=_reply_on_failure)
