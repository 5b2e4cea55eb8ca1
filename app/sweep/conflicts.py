"""Says once that a clear pull request no longer merges, and takes it back when it does."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from app.github.models import Json, Pull
from app.github.repository import unless
from app.jobs import stall
from app.review.decide import covers
from app.speech import say_later
from app.store import pulls, sweeps
from app.store.sweeps import Watch
from app.sweep.context import Visit
from app.sweep.plan import Case
from reviewers.git.cache import Conflict, Mirror
from reviewers.problems import ReviewError
from templates import phrase

# In one repository and one sweep. The rest go first in the next.
MOST_MERGES = 100
_MERGE_METHODS = """
query($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) {
    mergeCommitAllowed squashMergeAllowed rebaseMergeAllowed
  }
}"""


@dataclass(frozen=True, slots=True)
class Candidate:
    pull: Pull
    watch: Watch
    bases_seen: frozenset[str]

    def is_due(self, tips: Mapping[str, str]) -> bool:
        tip = tips.get(self.pull.base_ref)
        if self.watch.merged is None:
            return self.bases_seen != {tip}
        return self.watch.merged != (tip, self.pull.head_sha)


def candidates(attended: Sequence[tuple[Case, Watch]]) -> list[Candidate]:
    found = []
    for case, watch in attended:
        pull, latest = case.listed, case.latest
        if pull is None or not case.config.settings.sweep.conflicts:
            continue
        clear = latest and covers(latest, pull) and latest.verdict in ("clear", "analyzed")
        if watch.conflict_topic or (clear and not pull.draft):
            bases = frozenset({pull.base_sha, case.record.pull.base_sha})
            found.append(Candidate(pull, watch, bases))
    return sorted(found, key=lambda it: it.watch.merged_at)


async def look_for_conflicts(
    visit: Visit, mirror: Mirror, found: Sequence[Candidate], tips: Mapping[str, str]
) -> None:
    due = [it for it in found if it.is_due(tips)][:MOST_MERGES]
    if not due:
        return
    by_rebase = await _merges_only_by_rebase(visit)
    heads = [it.pull.head_sha for it in due]
    await mirror.fetch(optional=heads)
    present = await mirror.repository.resolve_all(heads)
    for it in due:
        pull, tip = it.pull, tips[it.pull.base_ref]
        if pull.head_sha not in present:
            await visit.sweep.write(_note_tried, visit, pull, tip)
            continue
        try:
            conflict = await mirror.conflicts(tip, pull.head_sha, by_rebase)
        except ReviewError as error:
            if error.problem.passing:
                raise
            await visit.sweep.write(_note_tried, visit, pull, tip)
            continue
        stall.progressed()
        await visit.sweep.write(_tell, visit, pull, tip, conflict, by_rebase)
        if bool(conflict) != bool(it.watch.conflict_topic):
            visit.note("conflicts" if conflict else "resolved", pull.number)


async def _merges_only_by_rebase(visit: Visit) -> bool:
    api, repository = visit.api, visit.repository
    allowed = await api.client.get(api.url, keep=_allowed_methods)
    if None in allowed:
        # REST shows these only to a token that may write to the contents.
        asking = api.client.graphql(_MERGE_METHODS, owner=repository.owner, name=repository.name)
        answer = await unless((403, 404, 422), asking)
        allowed = list(answer["repository"].values()) if answer else []
    return bool(allowed == [False, False, True])


def _allowed_methods(repository: Json) -> list[bool | None]:
    names = ("allow_merge_commit", "allow_squash_merge", "allow_rebase_merge")
    return [repository.get(name) for name in names]


def _note_tried(connection: Connection, visit: Visit, pull: Pull, tip: str) -> None:
    place = visit.place(pull.number)
    if pulls.get(connection, place):
        sweeps.change_watch(connection, place, merged=(tip, pull.head_sha), merged_at=time.time())


def _tell(
    connection: Connection,
    visit: Visit,
    pull: Pull,
    tip: str,
    conflict: Conflict | None,
    by_rebase: bool,
) -> None:
    place = visit.place(pull.number)
    if pulls.get(connection, place) is None:
        return
    _note_tried(connection, visit, pull, tip)
    topic = sweeps.watch(connection, place).conflict_topic
    about = {"head": pull.head_sha, "base_ref": pull.base_ref, "by_rebase": by_rebase}
    if conflict:
        # A conflict that comes after an earlier one was resolved is news, and gets a new comment.
        topic = topic or f"conflict-{pull.head_sha}"
        say_later(connection, place, topic, phrase("sweep.md", "conflict", found=conflict, **about))
        sweeps.change_watch(connection, place, conflict_topic=topic)
    elif topic:
        say_later(connection, place, topic, phrase("sweep.md", "conflict_resolved", **about))
        sweeps.change_watch(connection, place, conflict_topic=None)
