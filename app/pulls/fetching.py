"""Fetching a pull request's commits, which can begin before its review does."""

import math
import time

from app.github.models import Pull, Repository
from app.services import Services
from reviewers.git.cache import Mirror

# The clone URL in an older delivery may name another repository by now.
_FRESH_SECONDS = 60


async def fetch(
    mirror: Mirror, pull: Pull, base_ref: str, head: str, since: float = math.inf
) -> dict[str, str]:
    """The tips of the base branch and the default branch."""
    branches = {base_ref, pull.repository.default_branch}
    return await mirror.fetch(branches=branches, pull=pull.number, commits=[head], since=since)


async def fetch_early(
    services: Services, installation_id: int, repository: Repository, announced: Pull
) -> None:
    """On the delivery's word, while GitHub is asked what is true. A review joins this fetch."""
    is_fresh = time.time() - announced.updated_at.timestamp() < _FRESH_SECONDS
    if is_fresh and announced.open and not announced.draft:
        async with services.mirror(installation_id, repository) as mirror:
            await fetch(mirror, announced, announced.base_ref, announced.head_sha)
