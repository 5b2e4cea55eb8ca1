"""Which installation has a repository, and moving or stopping the work when that changes.

A repository that is renamed, transferred or added again keeps its ledgers.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from sqlalchemy import Connection

from app.github.app import GitHubApp
from app.github.models import Repository
from app.github.repository import unless
from app.jobs import queue
from app.jobs.job import Job, JobType
from app.pulls.decide import Retry
from app.pulls.jobs import refresh
from app.pulls.reconcile import load_status, reconcile
from app.services import Services
from app.store import kv, locks, pulls, repositories, reviews
from app.store.records import PullRecord, PullRef
from reviewers.tasks import batched

_REMOVALS_KEY = "departures"
_REMOVALS_KEPT = 100
_PULLS_PER_WRITE = 10
_ACCESS_ERRORS = ("GITHUB_FAILED", "GIT_FAILED")


@dataclass(frozen=True, slots=True)
class Location:
    installation_id: int
    repository: Repository

    @property
    def ref(self) -> PullRef:
        return PullRef(self.installation_id, self.repository.id)


def app_of(services: Services) -> GitHubApp:
    assert isinstance(services.github, GitHubApp), "only an App has installations"
    return services.github


async def locate(
    services: Services, repository_id: int, names: Iterable[str] = ()
) -> Location | None:
    """Ask GitHub which installation has the repository now. None if no installation has it.

    Tries `names`, then the stored name. An old name redirects until another repository takes it.
    """
    app = app_of(services)
    known = await services.database.read(repositories.get, repository_id)
    for name in dict.fromkeys([*names, *([known.repository.full_name] if known else [])]):
        path = f"/repos/{quote(name)}"
        found = await unless((404,), app.as_app.get(f"{path}/installation"))
        if not found or await services.database.read(is_removed, PullRef(found["id"])):
            continue
        if found.get("suspended_at"):
            # A suspended installation can make no API calls, and keeps its data.
            if known and known.installation_id == found["id"]:
                return Location(known.installation_id, known.repository)
            continue
        answer = await unless((404,), app.installation(found["id"]).get(path))
        if answer and answer["id"] == repository_id:
            return Location(found["id"], Repository.from_api(answer))
    return None


def revoke(connection: Connection, job: Job, ref: PullRef) -> None:
    """Mark a repository, or a whole installation, as removed, and stop all its jobs but `job`."""
    locks.add(connection, ref.installation_id)
    # The mark is kept for longer than GitHub can redeliver an event.
    kv.mark_seen(connection, _removed_key(ref))
    stop_jobs(connection, other_jobs(job, ref))


def is_removed(connection: Connection, ref: PullRef) -> bool:
    keys = {_removed_key(ref), _removed_key(PullRef(ref.installation_id))}
    return any(kv.was_seen(connection, key) for key in keys)


def _removed_key(ref: PullRef) -> str:
    return f"gone:{ref.installation_id}:{ref.repository_id}"


def other_jobs(job: Job, ref: PullRef) -> queue.Filter:
    """The jobs of a repository, or of a whole installation, except `job`."""
    which = queue.Filter(installation_id=ref.installation_id, except_id=job.id)
    if ref.repository_id:
        which["repository_id"] = ref.repository_id
    return which


def stop_jobs(connection: Connection, which: queue.Filter) -> None:
    """Writes nothing to GitHub, since Ally has lost its access."""
    review_jobs = which | {"unfinished": True, "queues": ["reviews"]}
    reviews.cancel_of_jobs(connection, [job.id for job in queue.find(connection, **review_jobs)])
    queue.cancel(connection, **which)


def publish_removal(connection: Connection, installation_id: int) -> None:
    """Each machine's janitor then drops the tokens and the clones that it may no longer keep."""
    locks.add(connection, 0)
    earlier = recent_removals(connection)
    removal = [earlier[-1][0] + 1 if earlier else 1, installation_id]
    kv.remember(connection, _REMOVALS_KEY, [*earlier, removal][-_REMOVALS_KEPT:])


def recent_removals(connection: Connection) -> list[list[int]]:
    """Each as [serial number, installation id]."""
    return kv.recall(connection, _REMOVALS_KEY) or []


def move(connection: Connection, job: Job, to: Location) -> None:
    """It can change two installations, so the caller locks everything."""
    known = repositories.get(connection, to.repository.id)
    was_removed = is_removed(connection, to.ref)
    kv.forget_seen(connection, _removed_key(to.ref))
    former = {job.installation_id, (known or to).installation_id} - {to.installation_id}
    for installation_id in former:
        _move_jobs(connection, job, PullRef(installation_id, to.repository.id), to)
    if known:
        repositories.save(connection, to.installation_id, to.repository)
        update_pulls(connection, to.ref, resume=was_removed or bool(former))


def _move_jobs(connection: Connection, job: Job, old: PullRef, to: Location) -> None:
    """Reviews are not copied: `update_pulls` starts them again."""
    unfinished = other_jobs(job, old) | {"unfinished": True, "cancelling": False}
    stopped = queue.find(connection, **unfinished)
    revoke(connection, job, old)
    publish_removal(connection, old.installation_id)
    for it in stopped:
        if it.queue != "reviews":
            copy_job(connection, it, to.installation_id)


def copy_job(connection: Connection, job: Job, installation_id: int) -> None:
    queue.enqueue(
        connection,
        job.type,
        job.ref._replace(installation_id=installation_id),
        job.payload,
        queue=job.queue,
        serial_key=job.serial_key,
        dedupe_key=job.dedupe_key,
        priority=job.priority,
        queued_at=job.queued_at,
    )


def update_pulls(connection: Connection, ref: PullRef, *, resume: bool) -> None:
    """Queue giving each open pull request its repository's current name and installation.

    `resume` also restarts the work that was stopped, or that failed for lack of access.
    """
    name = JOB_TYPE.name
    queue.enqueue(connection, name, ref, resume, serial_key=queue.key_for(name, ref))


async def _update_pulls(services: Services, job: Job) -> None:
    numbers = await services.database.read(pulls.open_numbers, job.repository_id)
    for batch in batched(numbers, _PULLS_PER_WRITE):
        await services.commit(job, _update_batch, job, batch)


def _update_batch(connection: Connection, job: Job, numbers: Sequence[int]) -> None:
    if (known := repositories.get(connection, job.repository_id)) is None:
        return
    new = known.repository
    for _, record in sorted(pulls.get_many(connection, new.id, numbers).items()):
        pull = record.pull
        url = pull.html_url.replace(f"{pull.repository.html_url}/", f"{new.html_url}/", 1)
        pull = pull.model_copy(update={"repository": new, "html_url": url})
        moved = pulls.save(connection, record, installation_id=known.installation_id, pull=pull)
        reviews.move_to_installation(connection, moved.ref)
        if job.payload:
            _resume(connection, moved)


def _resume(connection: Connection, record: PullRecord) -> None:
    status = load_status(connection, record)
    failed = status.review if status.phase == "failed" else None
    if status.phase == "due":
        # The head may have moved meanwhile.
        refresh(connection, record.ref, wake=False)
    elif failed and failed.problem and failed.problem.code in _ACCESS_ERRORS:
        reconcile(connection, record, retry=Retry(failed.id))
    else:
        reconcile(connection, record)


JOB_TYPE = JobType("follow", _update_pulls)
