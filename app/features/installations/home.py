"""Asking GitHub which installation has a repository now, since events come in any order."""

from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote

from app.features.installations.access import is_gone
from app.github.app import GitHubApp
from app.github.models import Repository
from app.github.repository import unless
from app.services import Services
from app.store import repositories
from app.store.records import PullRef


@dataclass(frozen=True, slots=True)
class Home:
    installation_id: int
    repository: Repository

    @property
    def ref(self) -> PullRef:
        return PullRef(self.installation_id, self.repository.id)


def app_of(services: Services) -> GitHubApp:
    assert isinstance(services.github, GitHubApp), "only an App has installations"
    return services.github


async def find_home(
    services: Services, repository_id: int, names: Iterable[str] = ()
) -> Home | None:
    """Tries `names`, then the stored name. An old name redirects, until it is given to another."""
    app = app_of(services)
    known = await services.database.read(repositories.get, repository_id)
    for name in dict.fromkeys([*names, *([known.repository.full_name] if known else [])]):
        path = f"/repos/{quote(name)}"
        found = await unless((404,), app.as_app.get(f"{path}/installation"))
        if not found or await services.database.read(is_gone, PullRef(found["id"])):
            continue
        if found.get("suspended_at"):
            # It answers no questions, and its data is kept for its return.
            if known and known.installation_id == found["id"]:
                return Home(known.installation_id, known.repository)
            continue
        answer = await unless((404,), app.installation(found["id"]).get(path))
        if answer and answer["id"] == repository_id:
            return Home(found["id"], Repository.from_api(answer))
    return None
