from app import services
from reviewers.git import fetcher
from tests.support.server import until

CODE = {"a.py": "x = 2\n"}


def test_the_fetch_begins_before_the_pull_request_is_read_and_serves_its_review(
    github, ally, monkeypatch
):
    monkeypatch.setattr(services, "_HANDOVER_SECONDS", 60)
    repo = github.create_repo(files={"a.py": "x = 1\n"})
    reading, fetching = github.gate("GET", r"/pulls/1$"), github.gate("GET", r"/info/refs$")
    pull = repo.open_pull(CODE)
    until(lambda: github.git_requests)
    reading.release()
    until(lambda: (check := pull.check("Ally review")) and check.status == "in_progress")
    fetching.release()
    ally.settle()
    assert pull.check("Ally review").conclusion == "neutral"
    assert [request.method for request in github.git_requests] == ["GET", "POST"]


def test_it_serves_the_review_even_if_it_has_just_ended(github, ally, monkeypatch):
    monkeypatch.setattr(services, "_HANDOVER_SECONDS", 60)
    monkeypatch.setattr(fetcher, "_RECENT_SECONDS", 60)
    repo = github.create_repo(files={"a.py": "x = 1\n"})
    reading = github.gate("GET", r"/pulls/1$")
    pull = repo.open_pull(CODE)
    cached = ally.settings.data_dir / "git"
    until(lambda: any(cached.glob("*/*/refs/pull/1")))
    until(lambda: not any(cached.glob("*/*/ally-writing")))
    reading.release()
    ally.settle()
    assert pull.check("Ally review").conclusion == "neutral"
    assert [request.method for request in github.git_requests] == ["GET", "POST"]


def test_an_early_fetch_that_fails_costs_the_review_nothing(github, ally):
    repo = github.create_repo(files={"a.py": "x = 1\n"})
    reading = github.gate("GET", r"/pulls/1$")
    github.fail("GET", r"/info/refs$")
    pull = repo.open_pull(CODE)
    until(lambda: github.git_requests and github.git_requests[0].status)
    reading.release()
    ally.settle()
    assert pull.check("Ally review").conclusion == "neutral"


def test_a_draft_is_not_fetched(github, ally):
    github.create_repo(files={"a.py": "x = 1\n"}).open_pull(CODE, draft=True)
    ally.settle()
    assert github.git_requests == []
