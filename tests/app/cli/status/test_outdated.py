"""Results that once held, and work that has stopped."""

import time

from tests.support.github.shapes import timestamp
from tests.support.status import Running, environment, look
from tests.support.thread import BODY, CHECK

CLEAN, BROKEN = {"a.py": "A = 1\n"}, {"a.py": "print(missing)\n"}


def test_a_merged_pull_request_does_not_speak_for_later_work_on_its_branch(server, clone, github):
    pr = server.repo.open_pull(CLEAN, body=BODY)
    server.work()
    checkout, env = clone(pr), environment(github)
    pr.squash_merge()
    server.work()
    assert Running([], env, checkout.path).end().code == 0
    checkout.commit(BROKEN)
    checkout.push()
    ended = Running(["--wait"], env, checkout.path).end()
    assert (ended.code, ended.out) == (2, "") and "has no open pull request" in ended.err


def test_a_pass_ends_with_the_label_that_gave_it(server):
    settings = "review: {exempt: {labels: [skip]}}\ndescription: {exempt: {labels: [brief]}}\n"
    server.repo.commit("main", {".github/ally.yml": settings})
    pr = server.repo.open_pull(BROKEN, body="")
    for label in ("Skip", "brief", "other"):
        pr.label(label)
    server.work()
    pr.unlabel("other")
    assert look(pr).code == 0
    for label in ("Skip", "brief"):
        pr.unlabel(label)
        assert look(pr).step == (3, "ally", "wait")
        pr.label(label)


def test_a_run_that_died_in_mid_review_is_not_awaited_for_ever(action):
    pr = action.repo.open_pull(CLEAN, body=BODY)
    action.work()
    pr.updated_at -= 3 * 3600
    statuses = pr.repo.statuses[pr.head, CHECK]
    statuses[:] = [it for it in statuses if it["state"] == "pending"]
    statuses[-1]["updated_at"] = timestamp(time.time() - 20 * 60)
    assert look(pr).step == (3, "ally", "wait")
    statuses[-1]["updated_at"] = timestamp(time.time() - 2 * 3600)
    assert look(pr).step == (3, "maintainer", "request_review")


def test_a_request_for_a_new_review_is_awaited_however_it_is_spaced(server):
    pr = server.repo.open_pull(CLEAN, body=BODY.replace("\n", "\r\n") + " \r\n")
    for body in ("/ally full review", "\ufeff\r\n /Ally  retry\r\n"):
        server.work()
        assert look(pr).code == 0
        pr.comment(body)
        assert look(pr).step == (3, "ally", "wait")
    server.work()
    assert look(pr).code == 0
