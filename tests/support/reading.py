"""A pull request in a real repository, read by the lenses through the scripted model."""

from dataclasses import replace

import pytest

from reviewers import lenses
from reviewers.git.repository import Repository
from reviewers.types.host import Host, LocalMeter
from reviewers.types.request import Request
from reviewers.types.settings import Models
from reviewers.types.stages import Assignment
from tests.support.repos import LocalRepo

MODEL = "openai-chat:stub"
BEFORE = """\
def total(prices, discount):
    if discount > 1:
        raise ValueError("a discount is a fraction")
    amount = sum(prices)
    amount = amount * (1 - discount)
    return round(amount, 2)
"""
AFTER = BEFORE.replace("(1 - discount)", "(1 + discount)")
DEFECT = "(1 + discount)"


class DictMemo(dict):
    async def recall(self, key):
        return self.get(key)

    async def remember(self, key, result):
        self[key] = result


class LocalPull:
    def __init__(self, path):
        self.repo = LocalRepo(path)
        self.events = []
        self.host = Host(progress=self.events.append, meter=LocalMeter())
        self.base = None

    def change(self, before=None, after=None):
        self.base = self.repo.commit({"cart.py": BEFORE} if before is None else before)
        self.head = self.repo.commit({"cart.py": AFTER} if after is None else after)

    def use(self, **parts):
        self.host = replace(self.host, **parts)

    async def read(self, only=None, open_findings=(), known_findings=(), **fields):
        """With `only`, a follow-up that is assigned just those paths."""

        async def work(repo, request, change):
            files = tuple(file for file in change.files if only is None or file.path in only)
            assignment = Assignment(change, files, only is not None, open_findings, known_findings)
            return await lenses.read(repo, request, assignment, self.host)

        return await self._run(work, fields)

    async def estimate(self, **fields):
        async def work(repo, request, change):
            return await lenses.estimate(repo, request, Assignment(change, change.files))

        return await self._run(work, fields)

    async def ask(self, question, finding=None, conversation=(), **fields):
        async def work(*given):
            return await lenses.answer(*given, question, conversation, finding, self.host)

        return await self._run(work, fields)

    async def _run(self, work, fields):
        if self.base is None:
            self.change()
        fields = {"models": Models(default=MODEL), "trusted_commit": self.base} | fields
        request = Request(base=self.base, head=self.head, **fields)
        async with Repository(self.repo.git_dir) as repo:
            return await work(repo, request, await repo.change(self.base, self.head))


def codes(results):
    return [problem.code for problem in results.problems]


def reasons(results):
    return [dropped.reason for dropped in results.dropped]


@pytest.fixture
def pull(tmp_path, model, monkeypatch):
    for name, value in model.env.items():
        monkeypatch.setenv(name, value)
    return LocalPull(tmp_path / "repo")
