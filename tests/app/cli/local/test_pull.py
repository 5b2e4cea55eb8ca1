import pytest

from tests.support.github import FakeGitHub

BAD = "def total(items):\n    return sum(itmes)\n"


@pytest.fixture
def github(tmp_path):
    with FakeGitHub(tmp_path / "github") as fake:
        yield fake


@pytest.fixture
def pr(github, ally):
    ally.env |= {"ALLY_GITHUB_API_URL": github.api_url, "DATABASE_URL": "mysql://the-users-own"}
    repo = github.create_repo(files={".github/ally.yml": "review:\n  ignore: [legacy/]\n"})
    return repo.open_pull({"a.py": BAD, "legacy/b.py": BAD})


def test_a_pull_request_is_reviewed_and_nothing_is_posted(github, pr, ally, tmp_path):
    token = github.user_token("maintainer")

    opened = ally.json(f"{pr.url}/files#diff-1", GH_TOKEN=token)
    pr.squash_merge(delete_branch=True)
    merged = ally.json(pr.url, GITHUB_TOKEN=token)

    assert (opened.status, opened.json["head"]) == (1, pr.head)
    assert opened.places == merged.places == ["a.py:2"]
    assert {request.method for request in github.requests} == {"GET"}
    assert list(tmp_path.glob("home/.cache/ally/git/*/*/*.git"))


def test_a_private_repository_without_a_token_names_the_variable(pr, ally):
    result = ally(pr.url)
    assert result.status == 2
    assert "GITHUB_TOKEN" in result.err


def test_the_token_goes_to_no_other_server(github, pr, ally, tmp_path):
    with FakeGitHub(tmp_path / "other") as other:
        result = ally(f"{other.url}/org/widgets/pull/1", GITHUB_TOKEN=github.user_token("author"))

    assert (result.status, other.requests, github.requests) == (2, [], [])
    assert "set ALLY_GITHUB_API_URL" in result.err
