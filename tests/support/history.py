"""One pull request's life through the engine: real git, real analyzers, a stored ledger."""

import pytest

from reviewers import engine
from reviewers.git.repository import Repository
from reviewers.ledger import Ledger
from reviewers.types.request import Request
from reviewers.types.settings import Models
from tests.support.repos import LocalRepo

MODELS = Models(default="openai-chat:stub")


class History:
    def __init__(self, repo, branch="topic", base="main", models=None):
        self.repo, self.branch, self.base, self.models = repo, branch, base, models
        self.ledger = Ledger()
        self.reports = []

    def open(self, base_files=None):
        if base_files is not None:
            self.repo.commit(base_files)
        self.repo.branch(self.branch, self.base)
        return self

    async def push(self, files, **fields):
        self.repo.checkout(self.branch)
        self.repo.commit(files)
        return await self.review(**fields)

    async def review(self, host=None, **fields):
        request = Request(base=self.base, head=self.branch, **{"models": self.models} | fields)
        async with Repository(self.repo.git_dir) as repo:
            report, ledger = await engine.review(repo, request, self.ledger, host)
        self.ledger = Ledger.model_validate_json(ledger.model_dump_json())
        self.reports.append(report)
        return report

    def rebase(self, base_files, resolved=None):
        """Move the base, and put the branch on it as one commit. The old head is destroyed."""
        repo = self.repo
        repo.checkout(self.base)
        repo.commit(base_files)
        repo.git("checkout", "--quiet", "--detach")
        repo.git("merge", "--squash", "-X", "theirs", self.branch)
        repo.commit(resolved)
        repo.git("checkout", "--quiet", "-B", self.branch)
        repo.git("reflog", "expire", "--expire=now", "--all")
        (repo.git_dir / "ORIG_HEAD").unlink(missing_ok=True)
        repo.git("prune", "--expire=now")

    def settle(self, finding, state="dismissed"):
        self.ledger = self.ledger.settle(finding.id, state, "maintainer", "It is intended.")


def dispositions(report):
    return [(prior.state, prior.finding.path, prior.finding.line) for prior in report.dispositions]


def states(report):
    return [prior.state for prior in report.dispositions]


@pytest.fixture
def analyzed(tmp_path):
    return History(LocalRepo(tmp_path / "repo"))


@pytest.fixture
def modelled(tmp_path, model, monkeypatch):
    for name, value in model.env.items():
        monkeypatch.setenv(name, value)
    return History(LocalRepo(tmp_path / "repo"), models=MODELS)
