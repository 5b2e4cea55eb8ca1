"""Opens and closes merge groups. `app/features/merge_queue.py` finds and analyzes their members."""

import time

from sqlalchemy import Connection

from app.github.models import Repository
from app.jobs import queue
from app.pulls import jobs
from app.store import merge_groups, pulls, repositories
from app.store.merge_groups import Group
from app.store.records import PullRecord, PullRef

# Stored with each job, so they must outlive a release.
MEMBERS_JOB = "merge-group"
COMPARE_DRAFT_JOB = "compare-queue-draft"
# Half of the hour for which a queue waits by default, so that the failure can say why.
TIMEOUT_SECONDS = 1800


def open_group(
    connection: Connection,
    ref: PullRef,
    repository: Repository,
    head: str,
    branch: str,
    *,
    is_draft: bool = False,
) -> None:
    if repositories.get(connection, repository.id) is None:
        repositories.save(connection, ref.installation_id, repository)
    deadline = time.time() + TIMEOUT_SECONDS
    group = Group(**ref._asdict(), head=head, branch=branch, deadline=deadline, is_draft=is_draft)
    merge_groups.save(connection, group)
    _enqueue(connection, MEMBERS_JOB, group)


def compare_drafts(connection: Connection, repository_id: int, branch: str | None = None) -> None:
    """After a push to `branch`, or with None to any."""
    for group in merge_groups.of_repository(connection, repository_id):
        if group.is_draft and branch in (None, group.branch):
            _enqueue(connection, COMPARE_DRAFT_JOB, group)


def _enqueue(connection: Connection, name: str, group: Group) -> None:
    """One at a time, so that members found from an older base are stored before a comparison."""
    key = f"{group.repository_id}:{group.head}"
    queue.enqueue(
        connection,
        name,
        group.ref,
        group.head,
        queue="deliveries",
        serial_key=f"{MEMBERS_JOB}:{key}",
        dedupe_key=f"{name}:{key}",
    )


def close_group(connection: Connection, repository_id: int, head: str) -> None:
    if group := merge_groups.get(connection, repository_id, head):
        merge_groups.remove(connection, repository_id, head)
        jobs.refresh_checks(connection, group.ref, head)


def follow_queue_draft(connection: Connection, record: PullRecord) -> None:
    """Keeps one group for each head of an open draft. A retried batch may have two at one head."""
    pull = record.pull
    repository_id, heads = pull.repository.id, {pull.head_sha}
    for group in merge_groups.of_repository(connection, repository_id):
        if group.is_draft and group.number == pull.number and not group.stands_for(pull):
            close_group(connection, repository_id, group.head)
            heads.add(group.head)
    for head in heads:
        for it in pulls.open_at(connection, repository_id, head):
            if it.pull.is_from_queue and not merge_groups.get(connection, repository_id, head):
                open_group(
                    connection, it.ref, pull.repository, head, it.pull.base_ref, is_draft=True
                )
