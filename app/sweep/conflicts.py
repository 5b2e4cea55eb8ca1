"""Says once that a clear pull request no longer merges, and takes it back when it does."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from app import stall
from app.github.errors import GitHubError
from app.github.models import Pull
from app.pulls.comments import upsert_comment
from app.pulls.status import covers
from app.store import pulls, sweeps
from app.store.sweeps import Watch
from app.sweep.context import Visit
from app.sweep.plan import Case
from reviewers.git.cache import Mirror
from reviewers.git.merging import Conflict
from reviewers.types.problems import ReviewError
from templates import phrase

# In one repository and one sweep. The rest go first in the next.
MAX_MERGES = 100
_MERGE_METHODS = """
query($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) {
    allow_merge_commit: mergeCommitAllowed
    allow_squash_merge: squashMergeAllowed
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
        if pull is None or not case.state.config.settings.sweep.conflicts:
            continue
        clear = latest and covers(latest, pull) and latest.verdict in ("clear", "analyzed")
        if watch.conflict_topic or (clear and not pull.draft):
            bases = frozenset({pull.base_sha, case.record.pull.base_sha})
            found.append(Candidate(pull, watch, bases))
    return sorted(found, key=lambda it: it.watch.merged_at)


async def look_for_conflicts(
    visit: Visit, mirror: Mirror, found: Sequence[Candidate], tips: Mapping[str, str]
) -> None:
    due = [it for it in found if it.is_due(tips)][:MAX_MERGES]
    if not due:
        return
    by_rebase = await _merges_only_by_rebase(visit)
    heads = [it.pull.head_sha for it in due]
    await mirror.fetch(optional=heads)
    present = await mirror.repository.resolve_all(heads)
    for it in due:
        pull, tip = it.pull, tips[it.pull.base_ref]
        if pull.head_sha not in present:
            await visit.write(_note_tried, visit, pull, tip)
            continue
        try:
            conflict = await mirror.conflicts(tip, pull.head_sha, by_rebase)
        except ReviewError as error:
            if error.problem.transient:
                raise
            await visit.write(_note_tried, visit, pull, tip)
            continue
        stall.progressed()
        await visit.write(_tell, visit, pull, tip, conflict, by_rebase)
        if bool(conflict) != bool(it.watch.conflict_topic):
            visit.note("conflicts" if conflict else "resolved", pull.number)


async def _merges_only_by_rebase(visit: Visit) -> bool:
    """GraphQL is asked first: REST tells only a token that may write to the contents."""
    api, repository = visit.api, visit.repository
    try:
        answer = await api.client.graphql(
            _MERGE_METHODS, owner=repository.owner, name=repository.name
        )
        allowed = answer["repository"]
    except GitHubError:
        allowed = await api.client.get(api.url)
    return all(allowed.get(name) is False for name in ("allow_merge_commit", "allow_squash_merge"))


def _note_tried(connection: Connection, visit: Visit, pull: Pull, tip: str) -> None:
    ref = visit.ref(pull.number)
    if pulls.get(connection, ref):
        sweeps.change_watch(connection, ref, merged=(tip, pull.head_sha), merged_at=time.time())


def _tell(
    connection: Connection,
    visit: Visit,
    pull: Pull,
    tip: str,
    conflict: Conflict | None,
    by_rebase: bool,
) -> None:
    ref = visit.ref(pull.number)
    if pulls.get(connection, ref) is None:
        return
    _note_tried(connection, visit, pull, tip)
    topic = sweeps.watch(connection, ref).conflict_topic
    about = {"head": pull.head_sha, "base_ref": pull.base_ref, "by_rebase": by_rebase}
    if conflict:
        # A conflict that comes after an earlier one was resolved is news, and gets a new comment.
        topic = topic or f"conflict-{pull.head_sha}"
        upsert_comment(
            connection, ref, topic, phrase("sweep.md", "conflict", found=conflict, **about)
        )
        sweeps.change_watch(connection, ref, conflict_topic=topic)
    elif topic:
        upsert_comment(connection, ref, topic, phrase("sweep.md", "conflict_resolved", **about))
        sweeps.change_watch(connection, ref, conflict_topic=None)
