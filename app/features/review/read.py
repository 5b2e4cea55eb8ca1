"""A review's first step: fetch the commits, run the engine, and store its result."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from app.config import settings_change
from app.config.load import Loaded
from app.features.review import context, unconfirmed_posts
from app.features.review.host import Timeline, host_for
from app.github.repository import RepositoryApi
from app.jobs.job import Job
from app.pulls import base_moves
from app.services import Services
from app.settings import Settings
from app.store import kv, pulls, related, repositories, reviews
from app.store.records import PullRecord
from app.store.reviews import Review
from reviewers import engine
from reviewers.ledger import Ledger
from reviewers.types.host import Progress
from reviewers.types.problems import Problem, ReviewError
from reviewers.types.report import Report
from reviewers.types.request import PullContext, Request
from reviewers.types.settings import Models
from reviewers.verdict import judged


@dataclass(frozen=True, slots=True)
class Inputs:
    review: Review
    record: PullRecord
    config: Loaded
    ledger: Ledger
    unconfirmed_ledgers: dict[str, Ledger]
    had_model: bool


def load(connection: Connection, review: Review) -> Inputs:
    ledger = pulls.ledger(connection, review.ref)
    return Inputs(
        review=review,
        record=pulls.require(connection, review.ref),
        config=repositories.config_of(connection, review.ref.repository_id),
        ledger=ledger,
        unconfirmed_ledgers=unconfirmed_posts.ledgers(connection, review, ledger),
        had_model=bool(kv.recall(connection, _model_fact(review))),
    )


async def read(
    services: Services, job: Job, inputs: Inputs, *, last_try: bool
) -> tuple[Report, Ledger]:
    """Before the last try, a problem that may pass is raised rather than reported."""
    timeline = Timeline()
    # A later attempt must not join the very fetch that stalled the one before.
    since = job.queued_at if job.attempt == 1 else time.time()
    note_timeline = partial(reviews.update, review_id=inputs.review.id, timeline=timeline.events)
    try:
        async with services.if_interrupted(job.ref, note_timeline):
            report, ledger = await _run_engine(services, job, inputs, timeline, since)
        passing = next((problem for problem in report.problems if problem.transient), None)
        if passing and not last_try:
            raise ReviewError(passing.code, passing.detail)
    except ReviewError:
        await services.commit(job, note_timeline)
        raise

    if not (inputs.review.spec.trusted or report.in_scope):
        report = _awaiting_maintainer(report)

    def keep(connection: Connection) -> None:
        note_timeline(connection, report=report, ledger=ledger)
        _note_model(connection, services.settings, inputs)
        if inputs.review.spec.current and report.change_key:
            base_moves.note_read(connection, inputs.review, report.change_key, since)

    await services.commit(job, keep)
    return report, ledger


async def _run_engine(
    services: Services, job: Job, inputs: Inputs, timeline: Timeline, since: float
) -> tuple[Report, Ledger]:
    spec, pull = inputs.review.spec, inputs.record.pull
    api = services.api(job.installation_id, pull.repository)
    models = _models(services.settings, inputs.record)

    async def gather_brief() -> PullContext:
        wanted = models and spec.trusted
        return await context.gather(services, api, pull, spec.focus) if wanted else PullContext()

    async with services.mirror(job.installation_id, pull.repository) as mirror:
        timeline(Progress("started", "fetch"))
        tips, said = await asyncio.gather(
            base_moves.fetch(mirror, pull, spec.base_ref, spec.head, since), gather_brief()
        )
        timeline(Progress("finished", "fetch"))
        repo, base = mirror.repository, tips[spec.base_ref]
        change = await settings_change.inspect(repo, base, spec.head, inputs.config)
        withheld = change.withheld or _withheld(services.settings, inputs)
        commits = await repo.commits(base, spec.head)
        request = Request(
            base=base,
            head=spec.head,
            trusted=tips[pull.repository.default_branch],
            rules=inputs.config.settings.review,
            models=None if withheld else models,
            withheld=withheld,
            findings=change.findings,
            brief=said,
            related=await services.database.read(related.find, pull, commits),
            again=spec.again,
            full=spec.full,
        )
        if request.models:
            await services.models_ready()
        host = host_for(services, job.ref, spec.key, timeline)
        ledger = await _starting_ledger(services, api, inputs)
        return await engine.review(repo, request, ledger, host)


def _models(settings: Settings, record: PullRecord) -> Models | None:
    """An agent CLI never sees an outsider's code, even once a maintainer has asked."""
    models = settings.models()
    return models if record.insider or not models else models.model_copy(update={"native": None})


async def _starting_ledger(services: Services, api: RepositoryApi, inputs: Inputs) -> Ledger:
    ledger, review = inputs.ledger, inputs.review
    if not review.spec.current:
        # An earlier commit knows nothing of later findings, but what was waived stays waived.
        waived = tuple(entry for entry in ledger.entries if entry.waived)
        return Ledger(entries=waived, round=ledger.round + 1)
    if not inputs.unconfirmed_ledgers:
        return ledger
    identity = await services.github.identity()
    return (
        await unconfirmed_posts.landed(api, review.ref.number, identity, inputs.unconfirmed_ledgers)
        or ledger
    )


def _withheld(settings: Settings, inputs: Inputs) -> Problem | None:
    if settings.model is None and inputs.had_model:
        return Problem(code="MODEL_VANISHED")
    if settings.models() and not inputs.review.spec.trusted:
        return Problem(code="AWAITING_MAINTAINER")
    return None


def _awaiting_maintainer(report: Report) -> Report:
    """An outsider chooses what its change touches, so having nothing to read is no pass."""
    problems = dict.fromkeys((*report.problems, Problem(code="AWAITING_MAINTAINER")))
    return judged(report.model_copy(update={"problems": tuple(problems)}))


def _note_model(connection: Connection, settings: Settings, inputs: Inputs) -> None:
    """Only `ALLY_MODEL=none`, not an unset one, says that the model is meant to be gone."""
    has_model = settings.models() is not None
    if settings.model and inputs.had_model != has_model:
        kv.remember(connection, _model_fact(inputs.review), has_model)


def _model_fact(review: Review) -> str:
    return f"installation:{review.ref.installation_id}:model"
