"""A pull request named by its URL. It is only read: nothing is posted."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import quote, urlsplit

import aiohttp

from app.cli.local.checkout import CannotReview
from app.cli.local.subject import Subject
from app.config.default_branch import DefaultBranches
from app.config.load import RepoConfig
from app.github.addresses import OtherServer, on_same_server, pull_in, site_of
from app.github.client import Client
from app.github.errors import GitHubError
from app.github.models import Pull
from app.github.repository import RepositoryApi
from app.settings import ModelSettings, Settings, from_environment
from reviewers.git.cache import GitCache, Remote
from reviewers.types.request import PullContext

CACHE_BYTES = 2 * 1024**3


class _GitHubSettings(ModelSettings):
    """Not all of Settings: in a terminal, PORT and DATABASE_URL belong to the user's project."""

    github_api_url: str = Settings.model_fields["github_api_url"]  # type: ignore[assignment]


@asynccontextmanager
async def open_pull(url: str, progress: Callable[[], None]) -> AsyncIterator[Subject]:
    api_url = from_environment(_GitHubSettings).github_api_url
    full_name, number = _parse(url, api_url)
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
    pull, loaded = await _read(api_url, token, full_name, number)
    repository = pull.repository
    if not on_same_server(repository.clone_url, api_url):
        raise CannotReview(f"The repository's clone URL is not on {site_of(api_url)}.")

    async def given() -> str:
        return token

    cache = GitCache(_cache_folder(api_url), CACHE_BYTES)
    remote = Remote(repository.clone_url, given)
    async with cache.open(
        0, repository.id, remote, progress=progress, size_kb=repository.size_kb
    ) as mirror:
        # A merged head is part of its branch, so only the base of that time shows its change.
        tips = await mirror.fetch(
            branches=[repository.default_branch, *([pull.base_ref] if pull.open else [])],
            pull=number,
            commits=[pull.head_sha, *([] if pull.open else [pull.base_sha])],
        )
        await cache.evict()
        yield Subject(
            kind="pull",
            repo=mirror.repository,
            base=tips[pull.base_ref] if pull.open else pull.base_sha,
            base_name=pull.base_ref,
            head=pull.head_sha,
            trusted=tips[repository.default_branch],
            loaded=loaded,
            pull_context=PullContext(title=pull.title, description=pull.body),
            from_outside=pull.is_from_fork,
        )


async def _read(api_url: str, token: str, full_name: str, number: int) -> tuple[Pull, RepoConfig]:
    async with aiohttp.ClientSession() as session:
        client = Client.with_token(session, api_url, token)
        try:
            pull = Pull.from_api(await client.get(f"/repos/{full_name}/pulls/{number}"))
            api = RepositoryApi(client, pull.repository)
            return pull, await DefaultBranches().of(api).settings()
        except GitHubError as error:
            denied = error.status in (401, 403, 404)
            hint = " Check the URL, and that GITHUB_TOKEN or GH_TOKEN can read the repository."
            raise CannotReview(f"{str(error).rstrip('.')}.{hint if denied else ''}") from None


def _parse(url: str, api_url: str) -> tuple[str, int]:
    try:
        found = pull_in(url, api_url)
    except OtherServer as error:
        raise CannotReview(str(error)) from None
    if found is None:
        raise CannotReview(
            f"Give a URL such as {site_of(api_url)}/OWNER/NAME/pull/1, or a branch with --head."
        )
    return found


def _cache_folder(api_url: str) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home / "ally" / "git" / quote(urlsplit(api_url).netloc, safe="")
