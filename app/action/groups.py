"""Finds the members of a merge group, or of a queue's draft, with a workflow's token."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from sqlalchemy import Connection

from app.action.related import load_states
from app.action.workflow import INSTALLATION, Workflow
from app.days import DAY
from app.features import merge_queue
from app.github.errors import GitHubError
from app.github.models import Pull, QueueEntry
from app.github.repository import RepositoryApi
from app.services import Services
from app.store import merge_groups
from app.store.database import Database
from app.store.merge_groups import Group
from reviewers.types.problems import ReviewError


async def load_group(database: Database, api: RepositoryApi, workflow: Workflow) -> bool:
    """False if it has left the queue. No later run would end a wait, so its deadline is past."""
    event = workflow.payload["merge_group"]
    folder = event["head_ref"].removeprefix("refs/").rpartition("/")[0]
    refs = await api.client.get(f"{api.url}/git/matching-refs/{quote(folder)}/pr-")
    by_tip = {ref["object"]["sha"]: ref["ref"] for ref in refs}
    if event["head_sha"] not in by_tip:
        return False  # Its members can no longer be told, and may have other heads by now.
    commits = dict(_queue_entries(event["head_ref"], event["head_sha"], by_tip))
    pulls = await asyncio.gather(*map(api.pull, reversed(commits)))
    await load_states(database, api, workflow.secret, pulls)
    group = Group(
        **workflow.ref()._asdict(),
        head=event["head_sha"],
        branch=event["base_ref"].removeprefix("refs/heads/"),
        deadline=0,
        # A push takes a pull request out of the queue, so its head is the one in the group.
        members=tuple(
            QueueEntry(
                number=it.number,
                head_sha=it.head_sha,
                group_sha=commits[it.number],
                base_ref=it.base_ref,
            )
            for it in pulls
        ),
    )
    await database.write(merge_groups.save, group)
    await database.write(merge_queue.request_analysis, group)
    return True


async def load_draft(services: Services, api: RepositoryApi, secret: str, draft: Pull) -> Group:
    """A queue's draft as a group. It has no deadline yet, since its checks show during the run."""
    database = services.database
    group = Group(
        installation_id=INSTALLATION,
        repository_id=api.repository.id,
        number=draft.number,
        head=draft.head_sha,
        branch=draft.base_ref,
        deadline=time.time() + DAY,
        is_draft=True,
    )
    try:
        merges, landed = await merge_queue.draft_merges(services, api.repository, group)
        listed = await api.open_pulls() + (await api.latest_pulls() if landed else [])
        merged = {it.number: it for it in listed if it.head_sha in merges.values()}
        await load_states(database, api, secret, merged.values())
        members = await database.read(merge_queue.draft_members, group, merges, landed)
    except (GitHubError, ReviewError) as error:
        return await database.write(merge_groups.save, group, trouble=str(error))
    await database.write(merge_queue.request_analysis, group)
    return await database.write(merge_groups.save, group, members=members)


def end_wait(connection: Connection, group: Group) -> None:
    if stored := merge_groups.get(connection, group.repository_id, group.head):
        merge_groups.save(connection, stored, deadline=0)


def _queue_entries(
    ref: str | None, commit: str, by_tip: Mapping[str, str]
) -> Iterator[tuple[int, str]]:
    """A workflow's token may not read the queue, but each group's branch is `pr-NUMBER-PARENT`."""
    unvisited = dict(by_tip)
    while ref:
        _, number, parent = ref.rpartition("/")[2].split("-")
        yield int(number), commit
        ref, commit = unvisited.pop(parent, None), parent
