import time

import pytest

from tests.support.sweep import sweep, unannounced, writes
from tests.support.thread import BODY, conclusion, reports

IMPATIENT = {".github/ally.yml": "sweep: {remind_after: 0s, remind_humans_after: 0s}"}
DAY = 86_400


@pytest.fixture(autouse=True)
def _no_spacing(monkeypatch):
    monkeypatch.setattr("app.sweep.dormant.SPACING_SECONDS", 0)


def only_checks(github):
    return all(request.path.endswith("/check-runs") for request in writes(github))


def aged(pr, seconds):
    pr.created_at = pr.updated_at = time.time() - seconds
    return pr


@pytest.mark.parametrize("event", ["delivered", "dropped", "never sent"])
def test_installing_on_500_old_pull_requests_reviews_none(github, ally, event, monkeypatch):
    monkeypatch.setattr("app.sweep.dormant.MAX_WRITES", {3600: 4})
    repo = github.create_repo(files=IMPATIENT, installed=False)
    old = repo.add_pulls(498, age=DAY)
    pushed, asked = (aged(repo.open_pull(body=BODY), DAY) for _ in range(2))
    if event == "dropped":
        github.webhooks.drop()
    repo.install(announce=event != "never sent")
    ally.settle()
    counts = sweep(ally)
    assert counts.get("dormant", 0) == (0 if event == "delivered" else 500)
    with unannounced(github):
        old[0].label("stale")
    assert sweep(ally) == {}
    assert (len(writes(github)), only_checks(github)) == (4, True)

    with unannounced(github):
        pushed.push({"new.py": "value = 2\n"})
    asked.comment("/ally review")
    ally.settle()
    assert sweep(ally) == {"queued": 1}
    assert [pr.number for pr in repo.open_pulls if pr.reviews] == [pushed.number, asked.number]


def test_the_first_sweep_tells_what_came_after_the_installation(github, ally, monkeypatch):
    with unannounced(github):
        repo = github.create_repo()
        repo.installation.created_at -= 3600
        with monkeypatch.context() as clock:
            yesterday = time.time() - DAY
            clock.setattr("tests.support.github.git.time", FixedClock(yesterday))
            idle, discussed, pushed = (aged(repo.open_pull(body=BODY), DAY) for _ in range(3))
        discussed.comment("Is this still wanted?")
        pushed.push({"new.py": "value = 2\n"})
        opened = repo.open_pull(body=BODY)
    assert sweep(ally) == {"dormant": 2, "marked": 2, "queued": 2}
    assert [len(reports(pr)) for pr in (idle, discussed, pushed, opened)] == [0, 0, 1, 1]


class FixedClock:
    def __init__(self, moment):
        self.time = lambda: moment


def test_a_repository_added_unnoticed_is_not_reviewed_in_bulk(github, ally):
    github.create_repo("org/first").installation.created_at -= 365 * DAY
    github.create_repo("org/later").add_pulls(60, age=DAY)
    assert sweep(ally) == {"dormant": 60, "marked": 20}
    github.create_repo("org/small").add_pulls(3, age=DAY)
    assert sweep(ally) == {"dormant": 3}
    assert (len(writes(github)), only_checks(github)) == (40, True)


def test_a_delivery_does_not_make_a_missed_pull_request_look_old(github, ally, open_pull):
    with unannounced(github):
        pr = aged(open_pull(), 60)
    pr.repo.installation.created_at -= 3600
    pr.label("bug")
    ally.settle()
    assert conclusion(pr) == "queued"
    assert sweep(ally) == {"queued": 1}
    assert conclusion(pr) == "neutral"


def test_a_label_brings_no_reminder_to_an_old_pull_request(github, ally):
    repo = github.create_repo(files=IMPATIENT, installed=False)
    pr = repo.open_pull(body=BODY)
    pr.request_review("maintainer")
    aged(pr, DAY)
    repo.install()
    ally.settle()
    pr.label("stale")
    ally.settle()
    assert (sweep(ally), pr.comments) == ({}, [])


def test_an_override_that_is_heard_late_does_not_pass_a_later_head(github, ally, open_pull):
    with unannounced(github):
        pr = open_pull(draft=True)
    with github.webhooks.dropped():
        pr.comment("/ally override It is urgent.")
    with unannounced(github):
        pr.push({"new.py": "value = 2\n"})
    pr.updated_at += 5
    sweep(ally)
    assert conclusion(pr) == "queued"
