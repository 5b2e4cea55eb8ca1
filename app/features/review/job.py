"""The review job: fetch the commits, run the engine, store the report, and then publish it."""

import logging
import time
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from app import logs
from app.config.load import RepoConfig
from app.features.review import after_merge, context
from app.features.review.conclude import fail
from app.features.review.context import Timeline, host_for
from app.features.review.memory import memory_for
from app.features.review.publish import publish
from app.features.review.request import with_settings
from app.github.markers import key_in
from app.github.repository import RepositoryApi
from app.jobs.job import Job, JobType, LeaseLostError
from app.pulls import base_moves, recovery
from app.pulls.jobs import REVIEW, REVIEW_JOB, refresh_check
from app.pulls.reconcile import reconcile
from app.pulls.snapshots import may_lack_posts
from app.services import Services
from app.settings import Settings
from app.store import costs, kv, pulls, related, repositories, reviews
from app.store.records import PullRecord
from app.store.reviews import Review
from reviewers import engine
from reviewers.git.cache import Mirror
from reviewers.ledger import Ledger, with_settlements
from reviewers.tasks import run_both
from reviewers.types.host import Progress
from reviewers.types.problems import Problem, ReviewError
from reviewers.types.report import Report, Usage
from reviewers.types.request import PullContext, Request
from reviewers.verdict import judged

log = logging.getLogger(__name__)
_TRIES = 3


@dataclass(frozen=True, slots=True)
class _Inputs:
    review: Review
    record: PullRecord
    config: RepoConfig
    ledger: Ledger
    unconfirmed_ledgers: dict[str, Ledger]
    """By report key: what earlier reviews that may have posted would have saved."""
    had_model: bool
    last: Review | None
    """The last complete review before this one, unless this is of an earlier commit."""


async def _run(services: Services, job: Job) -> None:
    if (work := await services.database.read(_left_to_do, job)) is None:
        return
    inputs, stored = work
    if await services.database.read(may_lack_posts, inputs.record.pull, services.started_at):
        api = services.api(job.installation_id, inputs.record.pull.repository)
        history = await recovery.read_history(api, job.number, await services.github.identity())
        if (work := await services.commit(job, _left_after_restoring, job, history)) is None:
            raise LeaseLostError
        inputs, stored = work
    logs.bind(sha=inputs.review.spec.head)
    report, ledger = stored or await _review(services, job, inputs)
    if inputs.review.spec.after_merge:
        await services.commit(job, after_merge.conclude, inputs.review, report, ledger)
    else:
        await publish(services, job, inputs.review, report, ledger)
    log.info("reviewed", extra={"verdict": report.verdict, "tokens": report.usage.tokens})


def _left_to_do(
    connection: Connection, job: Job
) -> tuple[_Inputs, tuple[Report, Ledger] | None] | None:
    """None if an earlier attempt finished, and died before it could say so."""
    review = reviews.of_job(connection, job.id)
    if review is None or not review.pending:
        return None
    return _load(connection, review), reviews.unpublished(connection, review.id)


def _left_after_restoring(
    connection: Connection, job: Job, history: recovery.History
) -> tuple[_Inputs, tuple[Report, Ledger] | None] | None:
    """None if what the records lacked has cancelled this review."""
    record = recovery.restore(connection, pulls.require(connection, job.ref), history)
    reconcile(connection, record)
    return _left_to_do(connection, job)


def _load(connection: Connection, review: Review) -> _Inputs:
    ledger, unconfirmed = pulls.ledger(connection, review.ref), dict[str, Ledger]()
    history = reviews.history(connection, review.ref)
    complete = [it for it in history if it.complete and it.spec.current and review.spec.current]
    for earlier in reviews.unconfirmed_before(history, review):
        if result := reviews.unpublished(connection, earlier.id):
            unconfirmed.setdefault(earlier.spec.key, with_settlements(*result, ledger)[1])
    return _Inputs(
        review=review,
        record=pulls.require(connection, review.ref),
        config=repositories.config_of(connection, review.ref.repository_id),
        ledger=ledger,
        unconfirmed_ledgers=unconfirmed,
        had_model=bool(kv.recall(connection, _model_key(review))),
        last=complete[-1] if complete else None,
    )


async def _review(services: Services, job: Job, inputs: _Inputs) -> tuple[Report, Ledger]:
    """Stores the result. Before the last try, a transient problem is raised instead."""
    review, timeline = inputs.review, Timeline()
    # A later attempt must not join the very fetch that stalled the one before.
    since = job.queued_at if job.attempt == 1 else time.time()
    save_timeline = partial(reviews.update, review_id=review.id, timeline=timeline.events)
    try:
        async with services.if_interrupted(job.ref, save_timeline):
            report, ledger = await _run_engine(services, job, inputs, timeline, since)
        transient = next((problem for problem in report.problems if problem.transient), None)
        if transient and job.failures + 1 < _TRIES:
            raise ReviewError(transient.code, transient.detail)
    except ReviewError:
        await services.commit(job, save_timeline)
        raise
    if not (review.spec.trusted or report.in_scope):
        report = _awaiting_maintainer(report)
    if job.attempt > 1:
        spent = await services.database.read(costs.of_pull, review.ref, review.spec.key)
        report = _with_all_attempts(report, spent)

    def save(connection: Connection) -> None:
        reviews.update(
            connection, review.id, report=report, ledger=ledger, timeline=timeline.events
        )
        _remember_model(connection, services.settings, inputs)
        if review.spec.current and report.change_key:
            base_moves.note_read(connection, review, report, since)

    await services.commit(job, save)
    return report, ledger


def _with_all_attempts(report: Report, spent: costs.Spent) -> Report:
    """The engine knows only the requests of its own run."""
    requests, tokens, dollars = spent.counted
    cost = None if tokens and not dollars else dollars
    usage = Usage(requests=requests, input_tokens=tokens, cost=cost)
    uncounted = spent.estimated.requests + spent.unsettled
    return report.model_copy(update={"usage": usage, "uncounted": uncounted})


async def _run_engine(
    services: Services, job: Job, inputs: _Inputs, timeline: Timeline, since: float
) -> tuple[Report, Ledger]:
    spec, record, pull = inputs.review.spec, inputs.record, inputs.record.pull
    api, models = services.api(job.installation_id, pull.repository), services.settings.models()

    async def gather_context() -> PullContext:
        if not (models and spec.trusted):
            return PullContext()
        return await context.gather_for_review(services, api, pull, spec, inputs.last)

    async def fetch(mirror: Mirror) -> tuple[str, str]:
        if spec.after_merge:
            return await after_merge.fetch(mirror, pull, since)
        tips = await base_moves.fetch(mirror, pull, spec.base_ref, spec.head, since)
        return tips[spec.base_ref], tips[pull.repository.default_branch]

    async with services.mirror(job.installation_id, pull.repository) as mirror:
        timeline(Progress("started", "fetch"))
        (base, trusted_commit), pull_context = await run_both(fetch(mirror), gather_context())
        previous = inputs.last.spec.head if inputs.last and models and spec.trusted else ""
        if previous:
            # After a force-push, only a cache that saw it still has it.
            await mirror.fetch(optional=[previous])
        timeline(Progress("finished", "fetch"))
        repo, memory = mirror.repository, await memory_for(services, job, api, mirror, pull)
        commits = await repo.commits(base, spec.head)
        others = await services.database.read(related.find, pull, commits)
        request = Request(
            base=base,
            head=spec.head,
            previous_head=previous,
            trusted_commit=trusted_commit,
            models=models,
            withheld=_why_no_model(services.settings, inputs),
            pull_context=pull_context,
            again=spec.again,
            full=spec.full,
        )
        request = await with_settings(repo, request, inputs.config, outsider=not record.insider)
        if request.models:
            await services.warm_up.wait()
        host = host_for(services, job.ref, spec.key, timeline)
        ledger = await _starting_ledger(services, api, inputs)
        return await engine.review(repo, request, ledger, host, others, memory)


async def _starting_ledger(services: Services, api: RepositoryApi, inputs: _Inputs) -> Ledger:
    ledger, review = inputs.ledger, inputs.review
    if review.spec.after_merge:
        return ledger
    if not review.spec.current:
        # An earlier commit knows nothing of later findings, but what was waived stays waived.
        waived = tuple(entry for entry in ledger.entries if entry.waived)
        return Ledger(entries=waived, round=ledger.round + 1)
    if not inputs.unconfirmed_ledgers:
        return ledger
    # Findings that were posted must be followed up, even if their review was then stopped.
    identity = await services.github.identity()
    keys = {key_in(it, "report", identity) for it in await api.reviews(review.ref.number)}
    return next((it for key, it in inputs.unconfirmed_ledgers.items() if key in keys), ledger)


def _why_no_model(settings: Settings, inputs: _Inputs) -> Problem | None:
    if settings.model is None and inputs.had_model:
        return Problem(code="MODEL_VANISHED")
    if settings.models() and not inputs.review.spec.trusted:
        return Problem(code="AWAITING_MAINTAINER")
    return None


def _awaiting_maintainer(report: Report) -> Report:
    """An outsider chooses what its change touches, so having nothing to read is no pass."""
    problems = dict.fromkeys((*report.problems, Problem(code="AWAITING_MAINTAINER")))
    return judged(report.model_copy(update={"problems": tuple(problems)}))


def _remember_model(connection: Connection, settings: Settings, inputs: _Inputs) -> None:
    """Only `ALLY_MODEL=none`, not an unset one, says that the model is meant to be gone."""
    has_model = settings.models() is not None
    if settings.model and inputs.had_model != has_model:
        kv.remember(connection, _model_key(inputs.review), has_model)


def _model_key(review: Review) -> str:
    return f"installation:{review.ref.installation_id}:model"


def _on_job_change(connection: Connection, job: Job) -> None:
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
    if review.spec.current:
        refresh_check(connection, review.ref, review.spec.head, REVIEW)


JOB_TYPE = JobType(REVIEW_JOB, _run, tries=_TRIES, changed=_on_job_change)
