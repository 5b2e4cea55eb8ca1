"""Ally's checks as commit statuses.

A check run that a workflow's token makes is filed under whichever workflow first ran on the
commit, and stops counting when that one runs again. A status belongs to the commit alone.
"""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from app.github.models import Json
from app.github.repository import RepositoryApi, unless
from app.github.status_format import Pointer, PullStatus
from app.jobs.job import Job
from app.pulls.checks import runs
from app.pulls.checks.lookup import commit_check
from app.services import Services
from app.store.database import Database
from app.store.records import CheckState

_MAX_STATUS_CHARACTERS = 140
# GitHub refuses a status that has a character of four bytes, such as an emoji in a path.
_FOUR_BYTES = re.compile("[\U00010000-\U0010ffff]")


@dataclass
class Statuses:
    database: Database
    api: RepositoryApi
    run_url: str
    number: int | None
    """The pull request that this run is for."""
    refused: bool = False
    """The token may not set statuses."""
    saved: dict[str, Pointer | None] | None = None
    """By head, the JSON that this run has published. None until it has saved its state."""
    _shown: dict[tuple[str, str], Json] = field(default_factory=dict)

    async def run(self, services: Services, job: Job) -> None:
        """Takes the place of the server's check job, unless the token may only make check runs."""
        await self.refresh(job.payload["head"], job.payload["name"])
        if self.refused:
            await unless((403,), runs.JOB_TYPE.run(services, job))

    async def refresh(self, head: str, name: str) -> None:
        if target := await self.database.read(commit_check, self.api.repository.id, head, name, 1):
            is_report = bool(urlsplit(target.url).fragment)
            url = target.url if is_report else self.run_url
            pointer = target.status and self._pointer(target.status)
            await self.show(head, name, target.state, pointer.added_to(url) if pointer else url)

    def _pointer(self, status: PullStatus) -> Pointer | None:
        if self.saved is not None:
            return self.saved.get(status.head)
        return next((Pointer(it.number) for it in status.seen if it.number == self.number), None)

    async def show(self, head: str, name: str, check: CheckState, url: str | None = None) -> None:
        """A status has room for a title only. The rest is in the run's summary."""
        status = {
            "context": name,
            "state": _state(check),
            "description": _FOUR_BYTES.sub("\ufffd", check.title[:_MAX_STATUS_CHARACTERS]),
            "target_url": url or self.run_url,
        }
        # Out of the cache during the write, since a failed write may still have taken effect.
        if self._shown.pop((head, name), None) != status and not self.refused:
            url = f"{self.api.url}/statuses/{head}"
            created = await unless((403, 404), self.api.client.post(url, status, repeatable=True))
            self.refused = created is None
        self._shown[head, name] = status


def _state(check: CheckState) -> str:
    if check.conclusion is None:
        return "pending"
    if check.passes:
        return "success"
    return "failure" if check.conclusion == "failure" else "error"
