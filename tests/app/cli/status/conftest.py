import pytest

from app.cli.init import STARTERS, WORKFLOW
from tests.support.action import Runner
from tests.support.repos import LocalRepo


class Server:
    """Like the Action, it works only when told to, so a test can choose what a wait sees."""

    def __init__(self, github, server):
        self.repo = github.create_repo(files={"cart.py": "LIMIT = 3\n"})
        self._github, self._server = github, server
        github.webhooks.hold()

    def work(self):
        self._github.webhooks.release()
        self._server.settle()
        self._github.webhooks.hold()


class Action:
    def __init__(self, github, model, folder):
        files = {".github/workflows/ally.yml": (STARTERS / WORKFLOW).read_text()}
        self.repo = github.create_repo(files={"cart.py": "LIMIT = 3\n"} | files, installed=False)
        self.work = Runner(self.repo, model, folder)


@pytest.fixture
def server(github, reviewer):
    return Server(github, reviewer)


@pytest.fixture
def action(github, model, tmp_path):
    return Action(github, model, tmp_path)


@pytest.fixture(params=["server", "action"])
def host(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def clone(tmp_path):
    """A checkout of a pull request's branch. Its `push()` is git's own."""

    def clone(pr):
        repo = pr.head_repo
        checkout = LocalRepo(tmp_path / "checkout")
        checkout.git("remote", "add", "origin", repo.clone_url)
        # The fake takes no pushes over HTTP, so they go to its folder, and it is told of them.
        checkout.git("remote", "set-url", "--push", "origin", str(repo.git.folder))
        checkout.git("fetch", str(repo.git.folder), f"refs/pull/{pr.number}/head:{pr.branch}")
        checkout.checkout(pr.branch)

        def push(announce=True):
            checkout.git("push", "--force", "origin", pr.branch)
            if announce:
                repo.set_branch(pr.branch, checkout.head, "author")

        checkout.push = push
        return checkout

    return clone
