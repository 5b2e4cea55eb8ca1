"""Comments when a clear pull request no longer merges, and edits that comment when it does."""

import time
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from app import stall
from app.github.errors import GitHubError
from app.github.models import Pull
from app.github.repository import RepositoryApi
from app.jobs.job import Job
from app.pulls.comments import upsert_comment
from app.pulls.status import PullState, covers, status_of
from app.services import Services
from app.store import locks, pulls, sweeps
from app.store.records import PullRef
from app.store.sweeps import Watch
from reviewers.git.cache import Mirror
from reviewers.git.conflicts import Conflict
from reviewers.types.problems import ReviewError
from templates import phrase

# In one repository and one sweep. The rest go first in the next.
_MAX_MERGES = 100
_MERGE_METHODS = """
query($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) {
    allow_merge_commit: mergeCommitAllowed
    allow_squash_merge: squashMergeAllowed
  }
}"""


@dataclass(frozen=True, slots=True)
class Candidate:
    ref: PullRef
    pull: Pull
    watch: Watch
    bases_seen: frozenset[str]

    def is_due(self, tips: Mapping[str, str]) -> bool:
        """Whether its base or its head has moved since it was last tried."""
        tip = tips.get(self.pull.base_ref)
        if self.watch.merged is None:
            return self.bases_seen != {tip}
        return self.watch.merged != (tip, self.pull.head_sha)


def candidate(ref: PullRef, state: PullState, pull: Pull, watch: Watch) -> Candidate | None:
    """None if it is not checked for conflicts. `pull` may be newer than the stored one."""
    review = status_of(state).review
    clear = review and covers(review, pull) and review.verdict in ("clear", "analyzed")
    if state.config.settings.sweep.conflicts and (
        watch.conflict_topic or (clear and not pull.draft)
    ):
        return Candidate(ref, pull, watch, frozenset({pull.base_sha, state.record.pull.base_sha}))
    return None


async def check(
    services: Services,
    job: Job,
    api: RepositoryApi,
    mirror: Mirror,
    candidates: Sequence[Candidate],
    tips: Mapping[str, str],
) -> AsyncIterator[tuple[int, bool]]:
    """Try to merge those that are due. Yields (number, conflicts) for each whose answer changed."""
    oldest_first = sorted(candidates, key=lambda it: it.watch.merged_at)
    if not (due := [it for it in oldest_first if it.is_due(tips)][:_MAX_MERGES]):
        return
    by_rebase = await _merges_only_by_rebase(api)
    heads = [it.pull.head_sha for it in due]
    await mirror.fetch(optional=heads)
    present = await mirror.repository.resolve_all(heads)
    for it in due:
        head, tip = it.pull.head_sha, tips[it.pull.base_ref]
        conflict, tried = None, head in present
        try:
            if tried:
                conflict = await mirror.conflicts(tip, head, by_rebase)
        except ReviewError as error:
            if error.problem.transient:
                raise
            tried = False
        stall.progressed()
        lock = locks.of(it.ref.installation_id, it.ref.repository_id)
        if not tried:
            await services.commit_under(lock, job, _record_attempt, it, tip)
            continue
        await services.commit_under(lock, job, _report, it, tip, conflict, by_rebase)
        if bool(conflict) != bool(it.watch.conflict_topic):
            yield it.pull.number, bool(conflict)


async def _merges_only_by_rebase(api: RepositoryApi) -> bool:
    """GraphQL is asked first: REST tells only a token that may write to the contents."""
    try:
        allowed = await api.query(_MERGE_METHODS)
    except GitHubError:
        allowed = await api.client.get(api.url)
    return all(allowed.get(key) is False for key in ("allow_merge_commit", "allow_squash_merge"))


def _record_attempt(connection: Connection, it: Candidate, tip: str) -> bool:
    """False if the pull request has been erased meanwhile."""
    if pulls.get(connection, it.ref) is None:
        return False
    sweeps.update_watch(connection, it.ref, merged=(tip, it.pull.head_sha), merged_at=time.time())
    return True


def _report(
    connection: Connection, it: Candidate, tip: str, conflict: Conflict | None, by_rebase: bool
) -> None:
    if not _record_attempt(connection, it, tip):
        return
    ref, pull = it.ref, it.pull
    topic = sweeps.watch(connection, ref).conflict_topic
    about = {"head": pull.head_sha, "base_ref": pull.base_ref, "by_rebase": by_rebase}
    if conflict:
        # A conflict that follows a resolved one gets a new comment.
        topic = topic or f"conflict-{pull.head_sha}"
        text = phrase("conflicts.md", "conflict", found=conflict, **about)
        upsert_comment(connection, ref, topic, text)
        sweeps.update_watch(connection, ref, conflict_topic=topic)
    elif topic:
        upsert_comment(connection, ref, topic, phrase("conflicts.md", "resolved", **about))
        sweeps.update_watch(connection, ref, conflict_topic=None)
