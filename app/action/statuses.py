"""Ally's checks as commit statuses.

A check run that a workflow's token makes is filed under whichever workflow first ran on the
commit, and stops counting when that one runs again. A status belongs to the commit alone.
"""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from app.github.models import Json
from app.github.repository import RepositoryApi, unless
from app.jobs.job import Job
from app.pulls.checks import runs
from app.pulls.checks.lookup import commit_check
from app.services import Services
from app.store.database import Database
from app.store.records import CheckState

_MAX_CHARACTERS = 140


@dataclass
class Statuses:
    database: Database
    api: RepositoryApi
    run_url: str
    refused: bool = False
    """The token may not set statuses."""
    _shown: dict[tuple[str, str], Json] = field(default_factory=dict)

    async def run(self, services: Services, job: Job) -> None:
        """Takes the place of the server's check job, unless the token may only make check runs."""
        await self.refresh(job.payload["head"], job.payload["name"])
        if self.refused:
            await unless((403,), runs.JOB_TYPE.run(services, job))

    async def refresh(self, head: str, name: str) -> None:
        if target := await self.database.read(commit_check, self.api.repository.id, head, name, 1):
            is_report = bool(urlsplit(target.url).fragment)
            await self.show(head, name, target.state, target.url if is_report else None)

    async def show(self, head: str, name: str, check: CheckState, url: str | None = None) -> None:
        """A status has room for a title only. The rest is in the run's summary."""
        status = {
            "context": name,
            "state": _state(check),
            "description": check.title[:_MAX_CHARACTERS],
            "target_url": url or self.run_url,
        }
        # Forgotten while it is written, since a write that fails may still have landed.
        if self._shown.pop((head, name), None) != status and not self.refused:
            url = f"{self.api.url}/statuses/{head}"
            made = await unless((403, 404), self.api.client.post(url, status, repeatable=True))
            self.refused = made is None
        self._shown[head, name] = status


def _state(check: CheckState) -> str:
    if check.conclusion is None:
        return "pending"
    if check.passes:
        return "success"
    return "failure" if check.conclusion == "failure" else "error"
