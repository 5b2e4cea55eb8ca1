import pytest

from reviewers import engine
from reviewers.git import search
from reviewers.git.repository import Repository
from reviewers.ledger import Ledger
from reviewers.markdown import render_report
from reviewers.types.request import Request
from reviewers.types.settings import ReviewRules
from tests.support.credentials import github_token
from tests.support.history import analyzed, modelled  # noqa: F401
from tests.support.repos import LocalRepo


@pytest.fixture
def pull(request):
    return request.getfixturevalue("modelled")


async def test_a_secret_in_a_data_file_blocks_until_it_is_revoked(pull):
    report = await pull.open({"a.py": "x = 1\n"}).push({"keys.csv": f"ci,{github_token()}\n"})
    assert (report.verdict, [f.rule for f in report.findings]) == ("blocked", ["secrets/github"])
    report = await pull.push({"keys.csv": "ci,\n"})
    [finding] = report.open_blocking
    pull.settle(finding)
    assert (await pull.review()).verdict == "exempt"


async def test_a_change_that_no_lens_read_is_not_clear(pull, model):
    off = dict.fromkeys(("code", "tests", "errors", "structure"), False)
    pull.open({"a.py": "x = 1\n"})
    for files in ({"a.py": "x = 2\n"}, {}):
        report = await pull.push(files, rules=ReviewRules(lenses=off))
        assert (report.verdict, model.requests) == ("analyzed", [])
        assert "no model read this change" in render_report(report)
    report = await pull.push({}, rules=ReviewRules(lenses=off | {"analyzers": False}))
    assert "found nothing" not in render_report(report)


async def test_a_search_for_callers_that_left_files_out_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "WHOLE_SEARCH_FILES", 1)
    local = LocalRepo(tmp_path)
    base = local.commit({"a.py": "def send(): ...\n", "far/b.py": "x = 1\n"})
    head = local.commit({"a.py": "def send(to): ...\n"})

    async def backfill(blobs):
        raise AssertionError("every blob is here")

    async with Repository(local.git_dir, backfill=backfill) as repo:
        report, _ = await engine.review(repo, Request(base=base, head=head), Ledger())
    assert "Degraded: analyzers (the repository is large" in render_report(report)
