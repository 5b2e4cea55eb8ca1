"""After a lost database, what Ally wrote on GitHub is all that it has to go by."""

import pytest

from tests.support.server import until
from tests.support.sweep import BEARER, said, sweep, unannounced
from tests.support.thread import conclusion, reports, reviewed_head, standing, verdict

BAD = {"bad.py": "broken = 1\n"}


@pytest.fixture
def lose_database(reviewer, start_ally, model, tmp_path):
    model.finds("broken")

    def lose(*pulls):
        reviewer.settle()
        reviewer.stop()
        for pr in pulls:
            pr.created_at -= 1
        return start_ally(**model.env, ALLY_DATA_DIR=tmp_path / "new", ALLY_CONCURRENCY=1)

    return lose


def test_a_sweep_repeats_and_contradicts_nothing(github, reviewer, lose_database, model, open_pull):
    clear, blocked, overridden = open_pull(body=""), open_pull(BAD), open_pull({"b.py": "broken\n"})
    reviewer.settle()
    overridden.comment("/ally override It is urgent.")
    with github.webhooks.dropped():
        clear.comment("/ally config")
    sweep(reviewer)
    paid, comments, pulls = len(model.requests), len(clear.comments), (clear, blocked, overridden)

    ally = lose_database()
    assert sweep(ally)["adopted"] == 3
    assert sweep(ally) == {}
    assert [conclusion(pr) for pr in pulls] == ["success", "failure", "neutral"]
    assert [len(reports(pr)) for pr in pulls] == [1, 1, 1]
    assert "goes wrong" in standing(blocked)[0].body
    assert (len(model.requests), len(clear.comments)) == (paid, comments)
    for page in ("/", "/reviews", "/reviews/1", "/metrics"):
        assert ally.request("GET", page, headers=BEARER)[0] == 200

    model.hold()
    clear.push({"new.py": "value = 2\n"})
    blocked.push({"bad.py": "mended = 1\n"})
    until(lambda: (check := blocked.check("Ally review")) and "position 1" in check.title)
    model.release()
    ally.settle()
    assert conclusion(blocked) == "success"
    earlier, later = reports(blocked)
    assert standing(blocked) == [later]
    assert f"pullrequestreview-{later.id})" in earlier.body
    assert "goes wrong" in earlier.body
    assert "Approve this exact head" not in reports(clear)[0].body


def test_nor_does_an_event_that_comes_before_the_first_sweep(lose_database, model, open_pull):
    labelled, asked, pushed = open_pull(body=""), open_pull({"a.py": "a = 1\n"}), open_pull(BAD)
    closed = open_pull({"c.py": "c = 1\n"})
    ally = lose_database(labelled, asked, pushed, closed)
    paid = len(model.requests)
    labelled.label("bug")
    asked.comment("/ally review")
    closed.close()
    ally.settle()
    assert conclusion(closed) == "success"
    assert (conclusion(labelled), len(labelled.comments)) == ("success", 1)
    assert said(asked, f"pullrequestreview-{reports(asked)[0].id}")
    assert len(model.requests) == paid

    pushed.push({"more.py": "value = 2\n"})
    ally.settle()
    assert [reviewed_head(it) for it in standing(pushed)] == [pushed.head]
    assert len(pushed.review_comments) == 1

    asked.comment("/ally retry")
    ally.settle()
    assert [f"Reviewed head: {asked.head}" in it.body for it in reports(asked)] == [False, True]


def test_no_verdict_outlives_its_base_or_its_head(github, lose_database, model, open_pull):
    retargeted = open_pull(settings="review: {event: verdict}")
    pushed = open_pull({"a.py": "a = 1\n"})
    retargeted.repo.commit("release", {"notes.txt": "x\n"})
    ally = lose_database()
    with unannounced(github):
        retargeted.retarget("release")
        pushed.convert_to_draft()
        pushed.push(BAD)
    paid = len(model.requests)
    sweep(ally)
    assert len(model.requests) > paid
    assert [bool(verdict(it)) for it in reports(retargeted)] == [False, True]
    assert [it.state for it in pushed.reviews] == ["DISMISSED"]


def test_a_reminder_is_still_settled(reviewer, lose_database, model, open_pull):
    model.fail(401)
    pr = open_pull(settings="sweep: {remind_after: 0s}")
    reviewer.settle()
    sweep(reviewer)
    model.reset()
    sweep(lose_database())
    assert [it.body.startswith("**Settled.**") for it in pr.comments] == [True]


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
