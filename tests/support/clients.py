"""The real GitHub client, connected to the fake."""

import aiohttp
import pytest

from app.github.app import GitHubApp
from app.github.models import Repository
from app.github.repository import RepositoryApi
from app.github.transport import Limits


@pytest.fixture
async def session():
    async with aiohttp.ClientSession() as opened:
        yield opened


@pytest.fixture
def connect(github, session):
    """`connect(**limits)` gives a GitHubApp that repeats failed calls at once."""

    def make(**limits):
        quick = Limits(**{"backoff": 0.001} | limits)
        return GitHubApp(session, github.api_url, github.app.id, github.app.private_key, quick)

    return make


async def api_for(app, repo):
    client = app.installation(repo.installation.id)
    return RepositoryApi(client, Repository.from_api(await client.get(f"/repos/{repo.full_name}")))
