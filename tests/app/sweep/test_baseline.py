import time

import pytest

from tests.support.server import until
from tests.support.sweep import BEARER, said, sweep, unannounced, writes
from tests.support.thread import BODY, conclusion, reports, standing

IMPATIENT = {".github/ally.yml": "sweep: {remind_after: 0s, remind_humans_after: 0s}"}
DAY = 86_400


def aged(pr, seconds):
    pr.created_at = pr.updated_at = time.time() - seconds
    return pr


@pytest.mark.parametrize("event", ["delivered", "dropped", "never sent"])
def test_installing_on_500_old_pull_requests_writes_nothing(github, ally, event):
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
    assert not writes(github)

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
    assert sweep(ally) == {"dormant": 2, "queued": 2}
    assert [len(reports(pr)) for pr in (idle, discussed, pushed, opened)] == [0, 0, 1, 1]


class FixedClock:
    def __init__(self, moment):
        self.time = lambda: moment


def test_a_repository_added_unnoticed_is_not_reviewed_in_bulk(github, ally):
    github.create_repo("org/first").installation.created_at -= 365 * DAY
    github.create_repo("org/later").add_pulls(60, age=DAY)
    assert sweep(ally) == {"dormant": 60}
    github.create_repo("org/small").add_pulls(3, age=DAY)
    assert sweep(ally) == {"dormant": 3}
    assert not writes(github)


def test_a_delivery_does_not_make_a_missed_pull_request_look_old(github, ally, open_pull):
    with unannounced(github):
        pr = aged(open_pull(), 60)
    pr.repo.installation.created_at -= 3600
    pr.label("bug")
    ally.settle()
    assert conclusion(pr) == "queued"
    assert sweep(ally) == {"queued": 1}
    assert conclusion(pr) == "neutral"


def test_a_lost_database_repeats_and_contradicts_nothing(
    github, start_ally, model, open_pull, tmp_path
):
    model.finds("broken")
    first = start_ally(**model.env)
    clear, blocked = open_pull(body=""), open_pull({"bad.py": "broken = 1\n"})
    first.settle()
    with github.webhooks.dropped():
        clear.comment("/ally config")
    sweep(first)
    first.stop()
    paid, comments = len(model.requests), len(clear.comments)

    second = start_ally(**model.env, ALLY_DATA_DIR=tmp_path / "new", ALLY_CONCURRENCY=1)
    assert sweep(second)["adopted"] == 2
    for pr in (clear, blocked):
        pr.label("bug")
    second.settle()
    assert sweep(second) == {}
    assert (conclusion(clear), conclusion(blocked)) == ("success", "failure")
    assert (len(reports(clear)), len(reports(blocked))) == (1, 1)
    assert "goes wrong" in standing(blocked)[0].body
    assert (len(model.requests), len(clear.comments)) == (paid, comments)

    clear.comment("/ally review")
    second.settle()
    assert said(clear, f"pullrequestreview-{reports(clear)[0].id}")
    for page in ("/", "/reviews", "/reviews/1", "/metrics"):
        assert second.request("GET", page, headers=BEARER)[0] == 200

    model.hold()
    clear.push({"new.py": "value = 2\n"})
    blocked.push({"bad.py": "mended = 1\n"})
    until(lambda: (check := blocked.check("Ally review")) and "position 1" in check.title)
    model.release()
    second.settle()
    assert conclusion(blocked) == "success"


def test_only_the_apps_own_report_counts(github, ally, open_pull):
    model_pr = open_pull()
    ally.settle()
    with unannounced(github):
        forged, own = open_pull({"a.py": "a = 1\n"}), open_pull({"b.py": "b = 1\n"})
        forgery = reports(model_pr)[0].body.replace(model_pr.head, forged.head)
        forged.comment(forgery, by="maintainer")
        forged.comment(forgery, by="other-app[bot]")
        forged.review(forgery, by="maintainer")
        own.comment(forgery.replace(forged.head, own.head), by=github.app.bot)
    sweep(ally)
    assert len(forged.reviews_by(github.app.bot)) == 1
    assert (own.reviews, conclusion(own)) == ([], "neutral")
