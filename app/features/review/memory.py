"""A repository's memory as the engine uses it, and the job that checks each merge against git."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from app import stall
from app.github.models import Pull
from app.github.repository import RepositoryApi
from app.jobs.job import Job, JobType
from app.pulls.merged import CHECK_MERGE_JOB, has_memory
from app.pulls.reconcile import reconcile
from app.services import Services
from app.store import merged, pulls, repositories
from app.store.records import PullRef
from reviewers.git.cache import Mirror
from reviewers.git.diff import DiffEntry
from reviewers.git.merging import differences
from reviewers.ledger.merged import MergedChange, content_key
from reviewers.source.landing import first_parents, paths_merged, tip_before

_MAX_BETWEEN_MERGES = 1_000


@dataclass(frozen=True)
class StoredMemory:
    services: Services
    job: Job
    mirror: Mirror

    async def within(self, commits: Sequence[str]) -> Sequence[MergedChange]:
        read, repository_id = self.services.database.read, self.job.repository_id
        if not await read(merged.at_commits, repository_id, commits):
            return ()
        await self.check(await read(merged.at_commits, repository_id, commits, unchecked=True))
        return await read(merged.at_commits, repository_id, commits)

    async def undone_by(self, key: str, paths: Collection[str]) -> Sequence[MergedChange]:
        read, repository_id = self.services.database.read, self.job.repository_id
        if not (found := await read(merged.undone_by, repository_id, key)):
            return ()
        # Until a merge is checked, its paths are not known.
        await self.check(await read(merged.unchecked, repository_id))
        return () if await read(merged.any_uncleared, repository_id, paths) else found

    async def check(self, changes: Sequence[MergedChange]) -> None:
        """Find out whether each one that was cleared is also what was merged."""
        repo, wanted = self.mirror.repository, {c for it in changes for c in (it.head, it.commit)}
        await self.mirror.fetch(optional=wanted)
        present = await repo.resolve_all(wanted)
        for it in changes:
            start, edits, paths, pushed = None, list[DiffEntry](), set(it.read), set[str]()
            if it.head in present and it.commit in present:
                start = it.key and await tip_before(repo, it.head, it.commit, it.base, it.key)
                if start:
                    edits = await differences(repo, start, it.commit)
                else:
                    paths = await paths_merged(repo, it.head, it.commit, it.base)
                pushed = await self._pushed_before(it.commit, start)
            ref = self.job.ref._replace(number=it.number)
            if start:
                await self.services.commit(self.job, _save_cleared, ref, start, edits, pushed)
            else:
                await self.services.commit(self.job, _save_uncleared, ref, paths | pushed)
            stall.progressed()

    async def _pushed_before(self, commit: str, start: str | None) -> set[str]:
        """The paths that changed between the branch's last remembered merge and this one."""
        repo, read = self.mirror.repository, self.services.database.read
        history = [start] if start else []
        history += await first_parents(repo, start or commit, _MAX_BETWEEN_MERGES)
        earlier = await read(merged.at_commits, self.job.repository_id, history)
        if not earlier or earlier[0].commit == history[0]:
            return set()
        return {it.path for it in await differences(repo, earlier[0].commit, history[0])}


def _save_cleared(
    connection: Connection,
    ref: PullRef,
    start: str,
    edits: Sequence[DiffEntry],
    pushed: Collection[str],
) -> None:
    merged.mark_uncleared(connection, ref.repository_id, pushed)
    if change := merged.get(connection, ref):
        change = change.model_copy(update={"start": start})
        merged.update(connection, ref, change=change, undo_key=content_key(edits, undone=True))
    # A file that was never cleared may have been renamed.
    deleted = [it.path for it in edits if not it.new_blob]
    if merged.any_uncleared(connection, ref.repository_id, deleted):
        added = [it.path for it in edits if not it.old_blob]
        merged.mark_uncleared(connection, ref.repository_id, added)


def _save_uncleared(connection: Connection, ref: PullRef, paths: Collection[str]) -> None:
    merged.update(connection, ref, undo_key=merged.NOT_CLEARED)
    merged.mark_uncleared(connection, ref.repository_id, paths)


async def memory_for(
    services: Services, job: Job, api: RepositoryApi, mirror: Mirror, pull: Pull
) -> StoredMemory | None:
    """A merge into this pull request's own branch may be known to GitHub only, so that is asked."""
    remembers, targeted = await services.database.read(_memory_and_dependents, pull)
    if remembers and targeted:
        read_at = time.time()
        if found := [it for it in await api.latest_pulls() if it.merged and it.number in targeted]:
            await services.commit(job, _save_merged, job.ref, found, read_at)
    return StoredMemory(services, job, mirror) if remembers else None


def _memory_and_dependents(connection: Connection, pull: Pull) -> tuple[bool, set[int]]:
    """Whether the repository has a memory, and the open pull requests into this one's branch."""
    own_branch = not pull.is_from_fork
    into = pulls.open_against(connection, pull.repository.id, pull.head_ref) if own_branch else []
    return has_memory(connection), {it.pull.number for it in into}


def _save_merged(
    connection: Connection, ref: PullRef, listed: Sequence[Pull], read_at: float
) -> None:
    for pull in listed:
        record = pulls.get(connection, ref._replace(number=pull.number))
        if record and record.pull.open and record.pull.same_change(pull):
            reconcile(connection, pulls.save(connection, record, pull=pull, read_at=read_at))


async def _check_merge(services: Services, job: Job) -> None:
    known = await services.database.read(repositories.get, job.repository_id)
    change = await services.database.read(merged.get, job.ref)
    if known and change:
        async with services.mirror(job.installation_id, known.repository) as mirror:
            await StoredMemory(services, job, mirror).check([change])


JOB_TYPE = JobType(CHECK_MERGE_JOB, _check_merge)
