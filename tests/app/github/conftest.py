import pytest

from tests.support.clients import api_for, connect, session  # noqa: F401
from tests.support.github.fixtures import github  # noqa: F401


@pytest.fixture
def repo(github):  # noqa: F811
    return github.create_repo(files={"a.py": "x = 1\n", "docs/a b#1?.md": "é\n"})


@pytest.fixture
def pr(repo):
    return repo.open_pull(files={"a.py": "x = 2\n"}, labels=["hotfix"])


@pytest.fixture
async def api(connect, repo):  # noqa: F811
    return await api_for(connect(), repo)
