"""The `merge_group` events, and the job that asks GitHub who is in a group."""

import re
import time

from sqlalchemy import Connection

from app.deliveries import Delivery, Routes
from app.features.merge_queue import groups, steps
from app.github.errors import GitHubError
from app.github.models import QueueEntry
from app.jobs import queue
from app.jobs.job import Job, JobType
from app.pulls.jobs import catch_up, refresh
from app.pulls.status import description_is_current
from app.services import Services
from app.store import merge_groups, pulls, repositories
from app.store.merge_groups import Group

_DEADLINE_KIND = "merge-group-deadline"
_NAMED_PULL = re.compile(r"/pr-(\d{1,9})-[0-9a-f]+$")


async def _on_checks_requested(services: Services, delivery: Delivery) -> None:
    told, job = delivery.payload["merge_group"], delivery.job
    named = _NAMED_PULL.search(told["head_ref"])
    ref = job.ref._replace(number=int(named[1]) if named else 0)
    branch = told["base_ref"].removeprefix("refs/heads/")
    await services.commit(
        job, groups.open_group, ref, delivery.repository, told["head_sha"], branch
    )


async def _on_destroyed(services: Services, delivery: Delivery) -> None:
    job, head = delivery.job, delivery.payload["merge_group"]["head_sha"]
    await services.commit(job, groups.close_group, job.repository_id, head)


async def _find_members(services: Services, job: Job) -> None:
    group = await services.database.read(merge_groups.get, job.repository_id, job.payload)
    known = await services.database.read(repositories.get, job.repository_id)
    if group is None or known is None:
        return
    entries = await services.api(job.installation_id, known.repository).merge_queue(group.branch)
    if not (members := members_of(group, entries)):
        raise GitHubError(None, "its merge queue does not list this group")
    await services.commit(job, _admit, job, members)


def members_of(group: Group, entries: list[QueueEntry]) -> tuple[QueueEntry, ...]:
    """A group's commit holds its own entry and every entry ahead of it."""
    for ref, entry in enumerate(entries, 1):
        not_shown_yet = entry.group_sha is None and entry.number == group.number
        if entry.group_sha == group.head or not_shown_yet:
            return tuple(entries[:ref])
    return ()


def _admit(connection: Connection, job: Job, members: tuple[QueueEntry, ...]) -> None:
    if (group := groups.update(connection, job, members=members)) is None:
        return
    steps.request(connection, group)
    wait = group.deadline - time.time() + 1
    queue.enqueue(connection, _DEADLINE_KIND, job.ref, group.head, delay=wait)
    config = repositories.config_of(connection, job.repository_id)
    for member in members:
        ref = job.ref._replace(number=member.number)
        record = pulls.get(connection, ref)
        if not (record and group.holds(member, record.pull)):
            catch_up(connection, ref, wake=True)
        elif not description_is_current(record, config):
            catch_up(connection, ref)
        elif member is members[-1]:
            # Its base may have moved unheard. Those ahead were compared for their own groups.
            refresh(connection, ref, wake=False)


def _give_up(connection: Connection, job: Job) -> None:
    if job.state in ("failed", "cancelled") and job.problem:
        groups.update(connection, job, trouble=job.problem.detail or job.problem.code)


async def _meet_deadline(services: Services, job: Job) -> None:
    if group := await services.database.read(merge_groups.get, job.repository_id, job.payload):
        await services.commit(job, groups.show, group)


ROUTES: Routes = {
    "merge_group.checks_requested": _on_checks_requested,
    "merge_group.destroyed": _on_destroyed,
}
KINDS = (
    JobType(groups.MEMBERS_KIND, _find_members, tries=5, changed=_give_up),
    JobType(_DEADLINE_KIND, _meet_deadline),
    steps.KIND,
)
