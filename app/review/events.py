"""Changes to a pull request. Whatever the event says, Ally acts on what is true now."""

from sqlalchemy import Connection

from app.deliveries import Delivery, Routes
from app.github.errors import GitHubError
from app.github.models import Pull
from app.jobs.job import Job, Kind
from app.review import observe
from app.review.advance import advance
from app.review.decide import Decision, Start
from app.review.fetching import fetch_early
from app.review.requests import REFRESH_KIND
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
        sight = await observe.observe(services, job, repository, job.number)
        if announced.updated_at > sight.pull.updated_at and job.failures < _LAG_RETRIES:
            raise GitHubError(None, "its API is behind its own webhook")
        if wake:
            sight = await observe.with_change(services, sight)
        sight = await observe.with_mistakes(services, sight)
        decision = await services.commit(job, _act_on, sight, wake, job.queued_at, announced)
        if isinstance(decision, Start):
            keep_fetching()


async def _refresh(services: Services, job: Job) -> None:
    if known := await services.database.read(repositories.get, job.repository_id):
        sight = await observe.observe(services, job, known.repository, job.number)
        sight = await observe.with_change(services, sight)
        sight = await observe.with_mistakes(services, sight)
        await services.commit(job, _act_on, sight, job.payload, job.queued_at)


def _act_on(
    connection: Connection,
    sight: observe.Sight,
    wake: bool,
    at: float,
    announced: Pull | None = None,
) -> Decision:
    record = observe.store(connection, sight, wake=wake)
    if announced and observe.same_change(announced, record.pull):
        in_place_by = announced.updated_at.timestamp()
        if in_place_by < (record.moved_at or 0):
            record = pulls.save(connection, record, moved_at=in_place_by)
    return advance(connection, record, at=at)


ROUTES: Routes = {f"pull_request.{action}": _on_pull_request for action in (*_WAKING, *_OTHER)}
REFRESH = Kind(REFRESH_KIND, _refresh)
