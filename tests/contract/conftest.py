import functools

import pytest

from tests.support.github.client import call

LINES = "".join(f"line {number}\n" for number in range(1, 41))


@pytest.fixture
def repo(github):
    return github.create_repo("org/widgets", {"a.txt": LINES, "docs/guide.md": "# Guide\n"})


@pytest.fixture
def pr(repo):
    """Changes lines 5 and 30 of a.txt, which makes two hunks: lines 2 to 8, and 27 to 33."""
    changed = LINES.replace("line 5\n", "five\n").replace("line 30\n", "thirty\n")
    return repo.open_pull({"a.txt": changed}, body="Spell two numbers.", labels=["bug"])


@pytest.fixture
def api(github, repo):
    """Calls the API as the App's installation. A path with no leading slash is the repository's."""
    token = repo.installation.token()

    def request(method, path, data=None, headers=None, token=token):
        whole = path if path.startswith(("/", "http")) else f"/repos/org/widgets/{path}"
        return call(github, token, method, whole, data, headers)

    return request


@pytest.fixture
def as_app(github, api):
    return functools.partial(api, token=github.app.jwt())
