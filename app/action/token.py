"""The workflow's token, standing in for the App."""

from dataclasses import dataclass
from typing import Any, NoReturn

from app.github.client import Client
from app.github.errors import GitHubError
from app.github.models import Identity

# Every workflow writes under this one account.
ACTIONS = Identity(app_id=15368, slug="github-actions", login="github-actions[bot]")


@dataclass(frozen=True, slots=True)
class WorkflowToken:
    client: Client

    def installation(self, installation_id: int) -> Client:
        return self.client

    async def identity(self) -> Identity:
        return ACTIONS


class ReadOnlyClient(Client):
    """For a run that cannot sign its state: it would forget what it said, and say it again."""

    async def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise GitHubError(403, "nothing is written without a signing secret")

    create = post = patch = put = delete = _refuse
