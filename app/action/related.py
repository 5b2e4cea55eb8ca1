"""Other pull requests that a run reads: those that share its check, or may hold its findings."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote

from app.action import state_comment
from app.action.state import restore_status
from app.action.workflow import Workflow
from app.features import merge_queue
from app.github.models import Pull, QueueEntry
from app.github.repository import RepositoryApi
from app.store import merge_groups
from app.store.database import Database
from app.store.merge_groups import Group

_MAX_RELATED = 10


async def load_states(
    database: Database, api: RepositoryApi, secret: str, pulls: Iterable[Pull]
) -> None:
    """One whose state cannot be verified counts as not reviewed."""
    for pull in pulls:
        stored = state_comment.find(await api.comments(pull.number), pull, secret)
        await database.write(restore_status, stored.state or state_comment.blank(pull, 0), pull)


async def likely_related(api: RepositoryApi, pull: Pull) -> list[Pull]:
    """Each one's state costs a request, so only a few are searched for findings on this code."""
    latest = [it for it in await api.latest_pulls() if it.number != pull.number and not it.merged]

    def likeness(other: Pull) -> tuple[bool, bool, bool]:
        same_author = other.author.id == pull.author.id
        return other.head_sha == pull.head_sha, other.head_ref == pull.head_ref, same_author

    related = [it for it in latest if any(likeness(it))]
    return sorted(related, key=likeness, reverse=True)[:_MAX_RELATED]


async def load_group(database: Database, api: RepositoryApi, workflow: Workflow) -> str:
    """Gives the group's head. No later run would end a wait, so its deadline is already past."""
    event = workflow.payload["merge_group"]
    folder = event["head_ref"].removeprefix("refs/").rpartition("/")[0]
    refs = await api.client.get(f"{api.url}/git/matching-refs/{quote(folder)}/pr-")
    by_tip = {ref["object"]["sha"]: ref["ref"] for ref in refs}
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
    await database.write(lambda connection: merge_groups.save(connection, group))
    await database.write(merge_queue.request_analysis, group)
    return group.head


def _queue_entries(
    ref: str | None, commit: str, by_tip: Mapping[str, str]
) -> Iterator[tuple[int, str]]:
    """A workflow's token may not read the queue, but each group's branch is `pr-NUMBER-PARENT`."""
    unvisited = dict(by_tip)
    while ref:
        _, number, parent = ref.rpartition("/")[2].split("-")
        yield int(number), commit
        ref, commit = unvisited.pop(parent, None), parent
