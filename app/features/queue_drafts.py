"""Opens a queue draft's group again when a move of its base changes what merging it would do."""

from sqlalchemy import Connection

from app.features.merge_queue import draft_members, draft_merges
from app.github.errors import GitHubError
from app.github.models import Repository
from app.jobs.job import Job, JobType
from app.pulls import jobs
from app.pulls.groups import COMPARE_DRAFT_JOB, open_group
from app.services import Services
from app.store import merge_groups, repositories
from app.store.merge_groups import Group
from reviewers.types.problems import ReviewError


async def _compare(services: Services, job: Job) -> None:
    group = await services.database.read(merge_groups.get, job.repository_id, job.payload)
    known = await services.database.read(repositories.get, job.repository_id)
    if group and group.members and known and not await _stands(services, known.repository, group):
        await services.commit(job, _reopen, known.repository, group.head)


async def _stands(services: Services, repository: Repository, group: Group) -> bool:
    """Whether it still brings in nothing but its members. False also if that cannot be told."""
    try:
        async with services.mirror(group.installation_id, repository) as mirror:
            tips = await mirror.fetch(branches=[group.branch], commits=[group.head])
            if await mirror.repository.is_ancestor(group.head, tips[group.branch]):
                return True
        merges, landed = await draft_merges(services, repository, group)
        members = await services.database.read(draft_members, group, merges, landed)
    except (GitHubError, ReviewError):
        return False
    return all(it in group.members for it in members)


def _reopen(connection: Connection, repository: Repository, head: str) -> None:
    if group := merge_groups.get(connection, repository.id, head):
        open_group(connection, group.ref, repository, head, group.branch, is_draft=True)
        jobs.refresh_checks(connection, group.ref, head)


JOB_TYPE = JobType(COMPARE_DRAFT_JOB, _compare)
