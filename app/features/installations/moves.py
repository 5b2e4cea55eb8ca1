"""A repository that has a new name or a new installation, or is back. It keeps its ledgers."""

from sqlalchemy import Connection, select

from app.features.installations import access
from app.features.installations.home import Home
from app.jobs import queue
from app.jobs.job import Job, JobType
from app.pulls.decide import Retry
from app.pulls.jobs import refresh
from app.pulls.reconcile import load_status, reconcile
from app.services import Services
from app.store import pulls, repositories, reviews, tables
from app.store.records import PullRecord, PullRef
from app.store.repositories import Known

_PULLS_AT_ONCE = 10
_LOST_ACCESS = ("GITHUB_FAILED", "GIT_FAILED")


def arrive(connection: Connection, job: Job, home: Home) -> None:
    """It changes two installations, so the caller locks everything."""
    known = repositories.get(connection, home.repository.id)
    interrupted = access.is_gone(connection, home.ref)
    access.mark_back(connection, home.ref)
    left = {job.installation_id, (known or home).installation_id} - {home.installation_id}
    for installation_id in left:
        _hand_over(connection, job, PullRef(installation_id, home.repository.id), home)
    if known:
        repositories.save(connection, home.installation_id, home.repository)
        follow(connection, home.ref, resume=interrupted or bool(left))


def follow(connection: Connection, ref: PullRef, *, resume: bool) -> None:
    """Bring the open pull requests in line. `resume`: work on them was stopped, or has failed."""
    queue.enqueue(connection, KIND.name, ref, resume, serial_key=queue.name_once(KIND.name, ref))


def send_on(connection: Connection, job: Job, installation_id: int) -> None:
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


def _hand_over(connection: Connection, job: Job, old: PullRef, home: Home) -> None:
    theirs = access.other_jobs(job, old)
    unfinished = queue.find(connection, queue.UNFINISHED, theirs, ~tables.jobs.c.cancelling)
    access.mark_gone(connection, old)
    access.stop_jobs(connection, theirs)
    access.tell_machines(connection, old.installation_id)
    for stopped in unfinished:
        if stopped.queue != "reviews":
            send_on(connection, stopped, home.installation_id)


async def _follow(services: Services, job: Job) -> None:
    stored = tables.pulls.c
    open_ones = select(stored.number).where(stored.repository_id == job.repository_id, stored.open)
    numbers = await services.database.read(lambda c: c.scalars(open_ones).all())
    for first in range(0, len(numbers), _PULLS_AT_ONCE):
        await services.commit(job, _follow_some, job, list(numbers[first:][:_PULLS_AT_ONCE]))


def _follow_some(connection: Connection, job: Job, numbers: list[int]) -> None:
    known = repositories.get(connection, job.repository_id)
    for number in numbers:
        record = pulls.get(connection, job.ref._replace(number=number))
        if known and record:
            record = _readdress(connection, record, known)
            if job.payload:
                _resume(connection, record)


def _readdress(connection: Connection, record: PullRecord, known: Known) -> PullRecord:
    pull, its = record.pull, tables.reviews.c
    url = pull.html_url.replace(f"{pull.repository.html_url}/", f"{known.repository.html_url}/", 1)
    moved = pull.model_copy(update={"repository": known.repository, "html_url": url})
    of_pull = (its.repository_id == known.repository.id) & (its.number == pull.number)
    connection.execute(
        tables.reviews.update().where(of_pull, its.installation_id != known.installation_id),
        {"installation_id": known.installation_id},
    )
    return pulls.save(connection, record, installation_id=known.installation_id, pull=moved)


def _resume(connection: Connection, record: PullRecord) -> None:
    status = load_status(connection, record)
    if status.phase == "due":
        # The head may have moved meanwhile.
        refresh(connection, record.ref, wake=False)
    elif status.review and _lost_access(status.review):
        reconcile(connection, record, retry=Retry(status.review.id))
    else:
        reconcile(connection, record)


def _lost_access(review: reviews.Review) -> bool:
    problem = review.problem
    return review.status == "failed" and problem is not None and problem.code in _LOST_ACCESS


KIND = JobType("follow", _follow)
