import time
from unittest import mock

import pytest

from app.github.transport import Limits
from app.sweep.run import MAX_REMINDERS
from tests.support.server import until
from tests.support.sweep import post_sweep, said, sweep
from tests.support.thread import conclusion, replies, reports

SETTINGS = "sweep: {remind_after: 0s, reviewers: [maintainer, author, stranger]}"


def test_an_outage_leaves_one_reminder_that_is_then_settled(start_ally, model, open_pull):
    reviewer = start_ally(**model.env, ALLY_RETRY_DELAY=0.0001)
    model.fail(503, retry_after=0)
    pr = open_pull(settings=SETTINGS)
    reviewer.settle()
    for _ in range(5):
        assert sweep(reviewer)["retried"] == 1
    (reminder,) = replies(pr)
    assert f"Head `{pr.head[:7]}` has been awaiting review for " in reminder.body
    assert "MODEL_UNAVAILABLE" in reminder.body
    assert reminder.edits
    assert pr.review_requests == ["maintainer"]

    model.reset()
    sweep(reviewer)
    until(lambda: "Settled" in reminder.body)
    assert conclusion(pr) == "success"
    assert f"pullrequestreview-{reports(pr)[0].id}" in reminder.body
    assert (replies(pr), pr.review_requests) == ([reminder], ["maintainer"])


def test_retries_back_off(start_ally, model, open_pull):
    model.fail(503, retry_after=0)
    first = start_ally(**model.env)
    pr = open_pull()
    first.settle()
    first.stop()
    asked, patient = len(model.requests), start_ally(**model.env, ALLY_RETRY_DELAY=100)
    assert sweep(patient) == {"retried": 1}
    assert sweep(patient) == {}
    assert (len(model.requests), pr.check("Ally review").title) == (asked, "Waiting to try again")


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda pr: pr.push({"new.py": "value = 2\n"}), "replaced by a later push"),
        (lambda pr: pr.close(), "is closed"),
        (lambda pr: pr.comment("/ally override The model is down."), "passed by a maintainer"),
    ],
)
def test_a_reminder_is_settled_with_no_sweep(reviewer, model, open_pull, act, words):
    model.fail(401)
    pr = open_pull(settings=SETTINGS)
    reviewer.settle()
    assert sweep(reviewer) == {"reminded": 1}
    (reminder,) = said(pr, "MODEL_REFUSED")
    act(pr)
    reviewer.settle()
    assert words in reminder.body


def test_no_review_is_requested_once_the_wait_is_over(github, start_ally, model, open_pull):
    ally = start_ally(**model.env, ALLY_RETRY_DELAY=0.0001)
    model.fail(401)
    pr = open_pull(settings=SETTINGS)
    ally.settle()
    outage = github.fail("POST", r"/requested_reviewers$", 408, times=None)
    with mock.patch.object(Limits, "back_off", mock.AsyncMock()):
        sweep(ally)
    model.reset()
    pr.comment("/ally retry")
    ally.settle()
    outage.clear()
    assert (sweep(ally), pr.review_requests) == ({"retried": 1}, [])


def test_heads_that_wait_for_a_person_get_no_reminder(reviewer, open_pull):
    reviewed, paused = open_pull(settings=SETTINGS), open_pull({"a.py": "a = 1\n"})
    open_pull({"b.py": "b = 1\n"}, draft=True)
    open_pull({"c.py": "c = 1\n"}, fork=True)
    paused.comment("/ally pause")
    reviewer.settle()
    paused.push({"a.py": "a = 2\n"})
    reviewer.settle()
    assert sweep(reviewer) == {}
    assert not reviewed.review_requests


def test_one_sweep_reminds_only_so_many_of_a_backlog(github, start_ally, model, open_pull):
    ally = start_ally(**model.env, ALLY_CONCURRENCY=1)
    model.hang()
    settings = "sweep: {remind_after: 0s}"
    pulls = [open_pull({f"m{n}.py": "a = 1\n"}, settings=settings) for n in range(23)]
    until(lambda: all(pr.check("Ally review") for pr in pulls))
    model.wait_for(1)
    assert post_sweep(ally)["reminded"] == MAX_REMINDERS
    until(lambda: all(said(pr, "awaiting review") for pr in pulls[:5]))
    assert said(pulls[0], "is running")
    assert said(pulls[1], "in the queue")
    assert post_sweep(ally)["reminded"] == 23 - MAX_REMINDERS


def test_people_are_reminded_once_for_each_request_if_the_repository_asks(ally, open_pull):
    pr = open_pull(settings="sweep: {remind_humans_after: 1h}")
    pr.repo.grant("colleague", "write")
    pr.repo.teams.add("core")
    pr.request_review("maintainer", "colleague", teams=["core"])
    pr.created_at -= 86_400
    for event in pr.history:
        event.created_at -= 0 if event.name == "colleague" else 7200
    ally.settle()
    assert sweep(ally) == {"reminded": 1}
    assert sweep(ally) == {}
    (reminder,) = replies(pr)
    assert "@maintainer: your review was requested 2.0h ago" in reminder.body
    assert ("@org/core" in reminder.body, "colleague" in reminder.body) == (True, False)

    pr.repo.commit("main", {".github/ally.yml": None})
    pr.history[1].created_at -= 7200
    pr.updated_at = time.time() + 1
    assert sweep(ally) == {}
