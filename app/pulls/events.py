"""Changes to a pull request. Whatever the event says, Ally acts on what is true now."""

from sqlalchemy import Connection

from app.deliveries import Delivery, Routes
from app.github.errors import GitHubError
from app.github.models import Pull
from app.jobs.job import Job, JobType
from app.pulls import observe
from app.pulls.decide import Decision, Start
from app.pulls.fetching import fetch_early
from app.pulls.jobs import REFRESH_JOB
from app.pulls.reconcile import advance
from app.services import Services
from app.store import pulls, repositories

_WAKING = ("opened", "reopened", "synchronize", "ready_for_review")
_OTHER = ("edited", "closed", "converted_to_draft", "labeled", "unlabeled")
_LAG_RETRIES = 3


async def _on_pull_request(services: Services, delivery: Delivery) -> None:
    job, repository = delivery.job, delivery.repository
    announced = Pull.from_api(delivery.payload["pull_request"])
    wake = delivery.action in _WAKING or "base" in delivery.payload.get("changes", {})

    async def fetch() -> None:
        if wake:
            await fetch_early(services, job.installation_id, repository, announced)

    with services.head_starts.beside(fetch) as keep_fetching:
        snapshot = await observe.observe(services, job, repository, job.number)
        if announced.updated_at > snapshot.pull.updated_at and job.failures < _LAG_RETRIES:
            raise GitHubError(None, "its API is behind its own webhook")
        if wake:
            snapshot = await observe.with_change(services, snapshot)
        snapshot = await observe.with_mistakes(services, snapshot)
        decision = await services.commit(job, _act_on, snapshot, wake, job.queued_at, announced)
        if isinstance(decision, Start):
            keep_fetching()


async def _refresh(services: Services, job: Job) -> None:
    if known := await services.database.read(repositories.get, job.repository_id):
        snapshot = await observe.observe(services, job, known.repository, job.number)
        snapshot = await observe.with_change(services, snapshot)
        snapshot = await observe.with_mistakes(services, snapshot)
        await services.commit(job, _act_on, snapshot, job.payload, job.queued_at)


def _act_on(
    connection: Connection,
    snapshot: observe.PullSnapshot,
    wake: bool,
    at: float,
    announced: Pull | None = None,
) -> Decision:
    record = observe.store(connection, snapshot, wake=wake)
    if announced and observe.same_change(announced, record.pull):
        in_place_by = announced.updated_at.timestamp()
        if in_place_by < (record.moved_at or 0):
            record = pulls.save(connection, record, moved_at=in_place_by)
    return advance(connection, record, at=at)


ROUTES: Routes = {f"pull_request.{action}": _on_pull_request for action in (*_WAKING, *_OTHER)}
REFRESH = JobType(REFRESH_JOB, _refresh)
