"""Opening and closing a merge group."""

import time

from sqlalchemy import Connection

from app.github.models import Repository
from app.jobs import queue
from app.jobs.job import Job
from app.pulls import jobs
from app.store import merge_groups, repositories
from app.store.merge_groups import Group
from app.store.records import PullRef

MEMBERS_KIND = "merge-group"
# Half of the hour for which a queue waits by default, so that the failure can say why.
PATIENCE_SECONDS = 1800


def open_group(
    connection: Connection, ref: PullRef, repository: Repository, head: str, branch: str
) -> None:
    if repositories.get(connection, repository.id) is None:
        repositories.save(connection, ref.installation_id, repository)
    group = Group(
        **ref._asdict(), head=head, branch=branch, deadline=time.time() + PATIENCE_SECONDS
    )
    merge_groups.save(connection, group)
    name = f"{MEMBERS_KIND}:{repository.id}:{head}"
    queue.enqueue(
        connection, MEMBERS_KIND, ref, head, queue="deliveries", serial_key=name, dedupe_key=name
    )


def close_group(connection: Connection, repository_id: int, head: str) -> None:
    if group := merge_groups.get(connection, repository_id, head):
        merge_groups.remove(connection, repository_id, head)
        show(connection, group)


def update(connection: Connection, job: Job, **changes: object) -> Group | None:
    """The job's group, unless it has left the queue."""
    if group := merge_groups.get(connection, job.repository_id, job.payload):
        group = merge_groups.save(connection, group, **changes)
        show(connection, group)
    return group


def show(connection: Connection, group: Group) -> None:
    jobs.refresh_checks(connection, group.ref, group.head)
