"""The review job. Its two steps, read and publish, are each stored before the next begins."""

import asyncio
import logging
import time
from dataclasses import dataclass

from sqlalchemy import Connection

from app import logs
from app.checks.requests import REVIEW, refresh_check
from app.config.load import Loaded
from app.github.repository import RepositoryApi
from app.jobs.job import Job, Kind, LeaseLostError
from app.review import brief, settings_change, strays
from app.review.conclude import fail
from app.review.fetching import fetch
from app.review.host import Timeline, host_for
from app.review.publish import publish
from app.review.requests import REVIEW_KIND
from app.review.settings_change import SettingsChange
from app.services import Services
from app.settings import Settings
from app.speech import say_later
from app.store import facts, pulls, repositories, reviews
from app.store.records import PullRecord
from app.store.reviews import Review
from reviewers import engine
from reviewers.host import Progress
from reviewers.ledger import Ledger
from reviewers.problems import Problem, ReviewError
from reviewers.report import Report
from reviewers.request import Brief, Request
from templates import phrase

log = logging.getLogger(__name__)

TRIES = 3


@dataclass(frozen=True, slots=True)
class _Inputs:
    review: Review
    record: PullRecord
    config: Loaded
    ledger: Ledger
    stray_ledgers: dict[str, Ledger]
    had_model: bool
    result: tuple[Report, Ledger] | None


async def _run(services: Services, job: Job) -> None:
    inputs = await services.database.read(_load, job)
    logs.bind(sha=inputs.review.order.head)
    if not inputs.review.pending:
        return  # An earlier attempt finished, and died before it could say so.
    report, ledger = inputs.result or await _read(services, job, inputs)
    await publish(services, job, inputs.review, report, ledger)
    log.info("reviewed", extra={"verdict": report.verdict, "tokens": report.usage.tokens})


def _load(connection: Connection, job: Job) -> _Inputs:
    review = reviews.of_job(connection, job.id)
    if review is None:
        raise LeaseLostError
    ledger = pulls.ledger(connection, job.place)
    return _Inputs(
        review=review,
        record=pulls.require(connection, job.place),
        config=repositories.config_of(connection, job.repository_id),
        ledger=ledger,
        stray_ledgers=strays.ledgers(connection, review, ledger),
        had_model=bool(facts.recall(connection, _model_fact(job))),
        result=reviews.unpublished(connection, review.id),
    )


async def _read(services: Services, job: Job, inputs: _Inputs) -> tuple[Report, Ledger]:
    order, pull, settings = inputs.review.order, inputs.record.pull, services.settings
    repository, timeline = pull.repository, Timeline()
    api = services.api(job.installation_id, repository)
    models = settings.models()
    if models and not inputs.record.insider:
        models = models.model_copy(update={"native": None})

    async def gather_brief() -> Brief:
        wanted = models and order.trusted
        return await brief.gather(services, api, pull, order.focus) if wanted else Brief()

    async with services.mirror(job.installation_id, repository) as mirror:
        timeline(Progress("started", "fetch"))
        # A later attempt must not join the very fetch that stalled the one before.
        since = job.queued_at if job.attempt == 1 else time.time()
        tips, said = await asyncio.gather(
            fetch(mirror, pull, order.base_ref, order.head, since), gather_brief()
        )
        timeline(Progress("finished", "fetch"))
        repo, base = mirror.repository, tips[order.base_ref]
        change = await settings_change.inspect(repo, base, order.head, inputs.config)
        withheld = _withheld(settings, inputs, change)
        request = Request(
            base=base,
            head=order.head,
            trusted=tips[repository.default_branch],
            rules=inputs.config.settings.review,
            models=None if withheld else models,
            withheld=withheld,
            brief=said,
            again=order.again,
            afresh=order.afresh,
        )
        if request.models:
            await services.models_ready()
        host = host_for(services, job.place, order.key, timeline)
        ledger = await _starting_ledger(services, api, inputs)
        report, ledger = await engine.review(repo, request, ledger, host)

    passing = next((problem for problem in report.problems if problem.passing), None)
    if passing and job.failures + 1 < TRIES:
        raise ReviewError(passing.code, passing.detail)

    def keep(connection: Connection) -> None:
        result = {"report": report, "ledger": ledger, "timeline": timeline.events}
        reviews.update(connection, inputs.review.id, **result)
        if settings.model and inputs.had_model != bool(models):
            facts.remember(connection, _model_fact(job), bool(models))
        if order.current:
            words = phrase("replies.md", "settings_change", mistakes=change.introduced)
            say_later(connection, job.place, "settings", words, only_edit=not change.introduced)

    await services.commit(job, keep)
    return report, ledger


async def _starting_ledger(services: Services, api: RepositoryApi, inputs: _Inputs) -> Ledger:
    ledger, review = inputs.ledger, inputs.review
    if not review.order.current:
        # An earlier commit knows nothing of later findings, but what was waived stays waived.
        waived = tuple(entry for entry in ledger.entries if entry.waived)
        return Ledger(entries=waived, round=ledger.round + 1)
    if not inputs.stray_ledgers:
        return ledger
    identity = await services.github.identity()
    return await strays.landed(api, review.place.number, identity, inputs.stray_ledgers) or ledger


def _withheld(settings: Settings, inputs: _Inputs, change: SettingsChange) -> Problem | None:
    if inputs.config.mistakes and not change.only_repairs:
        return Problem(code="CONFIG_INVALID", detail=str(inputs.config.mistakes[0]))
    if settings.model is None and inputs.had_model:
        return Problem(code="MODEL_VANISHED")
    if settings.models() and not inputs.review.order.trusted:
        return Problem(code="AWAITING_MAINTAINER")
    return None


def _model_fact(job: Job) -> str:
    return f"installation:{job.installation_id}:model"


def _follow(connection: Connection, job: Job) -> None:
    """Keep the review's status, and so its check, in step with its job."""
    review = reviews.of_job(connection, job.id)
    if review is None or not review.pending:
        return
    if job.state == "running":
        reviews.update(connection, review.id, status="running", started_at=job.started_at)
    elif job.state == "waiting":
        reviews.update(connection, review.id, status="queued", problem=job.problem)
    else:
        fail(connection, review, job.problem or Problem(code="CANCELLED"))
    if review.order.current:
        refresh_check(connection, review.place, review.order.head, REVIEW)


KIND = Kind(REVIEW_KIND, _run, tries=TRIES, changed=_follow)
