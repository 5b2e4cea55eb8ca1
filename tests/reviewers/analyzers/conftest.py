import pytest

from reviewers.analyzers import analyze
from reviewers.git.repository import Repository
from reviewers.source.scope import scope
from reviewers.types.host import REVIEW_CPU_SECONDS, Host
from reviewers.types.settings import ReviewRules
from reviewers.workers.budget import budget_for
from tests.support.repos import LocalRepo


@pytest.fixture
def analysis_of(tmp_path):
    """Commits `before`, then `after`, and analyzes the change between them."""

    async def run(before, after, cpu_seconds=REVIEW_CPU_SECONDS, **settings):
        checkout, rules = LocalRepo(tmp_path / "checkout"), ReviewRules(**settings)
        base, head = checkout.commit(before), checkout.commit(after)
        async with Repository(checkout.git_dir) as repo:
            change = await repo.change(base, head)
            files = scope(change, rules).files
            with budget_for(Host(cpu_seconds=cpu_seconds)):
                return await analyze(repo, change, files, rules, lambda _: None)

    return run


@pytest.fixture
def found_in(analysis_of):
    """Each finding as `path:line rule`, with a `?` after a Suggestion."""

    async def run(before, after, **settings):
        analysis = await analysis_of(before, after, **settings)
        assert analysis.problems == ()
        return [
            f"{f.path}:{f.line} {f.rule}{'?' if f.severity == 'suggestion' else ''}"
            for f in analysis.findings
        ]

    return run
