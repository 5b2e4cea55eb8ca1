"""The one job that writes check runs. It makes GitHub show what the store says."""

from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from app.github.markers import digest
from app.github.models import CheckRun, Json, Repository
from app.github.repository import RepositoryApi, unless
from app.github.status_format import WORDS, PullStatus
from app.jobs.job import Job, JobType
from app.pulls import jobs
from app.pulls.checks.lookup import Check, commit_check, without_pull
from app.pulls.checks.status_marker import fitted_marker
from app.pulls.checks.text import from_template
from app.pulls.reminders import close_reminders
from app.services import Services
from app.store import checks, merge_groups, pulls, repositories
from app.store.checks import Written
from app.store.records import CheckState, PullRef
from templates import phrase
from templates.scrub import whole_lines

_MAX_BYTES = 65_535
_WORDS_BYTES = 200


@dataclass(frozen=True, slots=True)
class _Change:
    repository: Repository
    before: Written
    wanted: Check
    fields: Json
    digest: str


async def _sync(services: Services, job: Job) -> None:
    head, name = job.payload["head"], job.payload["name"]
    change = await services.commit(job, _begin, job, services.settings.concurrency)
    if change is None:
        return
    api = services.api(job.installation_id, change.repository)
    async with services.if_interrupted(job.ref, partial(_repair, job=job)):
        run_id = await _write(services, job, api, change)
        now = Written(
            id=run_id,
            digest=change.digest,
            completed=change.wanted.state.conclusion is not None,
            position=change.wanted.position,
            advisory=change.wanted.state.instead_of is not None,
        )
        await services.commit(job, checks.save, job.repository_id, head, name, now)


def _begin(connection: Connection, job: Job, default_slots: int) -> _Change | None:
    head, name = job.payload["head"], job.payload["name"]
    key = job.repository_id, head, name
    _update_dependents(connection, job.ref, head, name)
    before = checks.get(connection, *key)
    target = commit_check(connection, *key, default_slots)
    if target is None:
        left_pending = before.unsure or (before.id and not before.completed)
        if not left_pending or pulls.open_at(connection, job.repository_id, head):
            return None
        abandoned = from_template("checks.md", "abandoned", "cancelled")
        target = without_pull(name, head, job.number, abandoned, "closed")
    known = repositories.get(connection, job.repository_id)
    fields = _fields(target.state, target.status)
    wanted_digest = digest(fields, target.url)
    if known is None or (before.digest == wanted_digest and not before.unsure):
        return None
    checks.save(connection, *key, before.model_copy(update={"unsure": True}))
    return _Change(known.repository, before, target, fields, wanted_digest)


def _update_dependents(connection: Connection, ref: PullRef, head: str, name: str) -> None:
    """Every change of status refreshes the head's check, so merge groups and reminders follow."""
    for group in merge_groups.of_repository(connection, ref.repository_id):
        if head != group.head and any(member.head_sha == head for member in group.members):
            jobs.refresh_check(connection, group.ref, group.head, name)
    if name == jobs.REVIEW:
        close_reminders(connection, ref, head)


def _repair(connection: Connection, job: Job) -> None:
    if repositories.get(connection, job.repository_id):
        head, name = job.payload["head"], job.payload["name"]
        checks.doubt(connection, job.repository_id, head, name)
        jobs.refresh_check(connection, job.ref, head, name, delay=1)


async def _write(services: Services, job: Job, api: RepositoryApi, change: _Change) -> int:
    head, name = job.payload["head"], job.payload["name"]
    state, guard = change.wanted.state, partial(services.check_lease, job)
    fields = change.fields | {"details_url": change.wanted.url or None}
    run_id, completed = change.before.id, change.before.completed

    async def own_runs() -> list[CheckRun]:
        app_id = (await services.github.identity()).app_id
        return [run for run in await api.checks(head, name) if run.app_id == app_id]

    async def newer_run() -> CheckRun | None:
        return next((run for run in await own_runs() if run.id > (run_id or 0)), None)

    if change.before.unsure and (runs := await own_runs()):
        run_id, completed = runs[0].id, runs[0].status == "completed"
        for duplicate in (run for run in runs[1:] if run.status != "completed"):
            await api.update_check(
                duplicate.id,
                guard=guard,
                **_fields(from_template("checks.md", "replaced", "cancelled")),
            )
    # A completed run cannot be reopened, so a new one takes its place.
    if run_id and (state.conclusion or not completed):
        updated = await unless((404,), api.update_check(run_id, guard=guard, **fields))
        if updated:
            return run_id
    fields["external_id"] = str(change.wanted.number)
    return (await api.create_check(name, head, find=newer_run, guard=guard, **fields)).id


def _fields(state: CheckState, status: PullStatus | None = None) -> Json:
    pending = "in_progress" if state.running else "queued"
    summary = whole_lines(state.summary, _MAX_BYTES, in_bytes=True)
    marker = status and fitted_marker(status, _MAX_BYTES - _WORDS_BYTES)
    text = phrase(WORDS, "check_text", marker=marker) if marker else ""
    return {
        "status": "completed" if state.conclusion else pending,
        "conclusion": state.conclusion,
        "output": {"title": state.title, "summary": summary, "text": text},
    }


JOB_TYPE = JobType(jobs.CHECK_JOB, _sync, tries=12)
