"""After a lost database, what Ally wrote on GitHub is all that it has to go by."""

import random
import re
import time
import zlib
from base64 import b64decode, b64encode
from functools import partial

import pytest

from app.jobs import queue
from app.pulls.jobs import SUPERSEDE_JOB
from app.store.tables import jobs
from tests.support.server import until
from tests.support.sweep import BEARER, said, sweep, unannounced
from tests.support.thread import (
    conclusion,
    dispositions,
    finding_id,
    replies,
    reports,
    reviewed_head,
    standing,
    verdict,
)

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
    model.rules("fixed", "mended")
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


def test_an_edited_report_restores_findings_and_a_clean_head_needs_none(
    reviewer, lose_database, open_pull
):
    clean, blocked = open_pull(settings="review: {report: findings}"), open_pull(BAD)
    reviewer.settle()
    blocked.push({"more.py": "value = 2\n"})
    ally = lose_database(clean, blocked)
    sweep(ally)
    assert (len(blocked.reviews), clean.reviews, conclusion(clean)) == (1, [], "success")
    for pr in (clean, blocked):
        pr.push({"more.py": "value = 3\n"})
    ally.settle()
    assert (clean.reviews, conclusion(clean), conclusion(blocked)) == ([], "success", "failure")
    assert [it[2:] for it in dispositions(standing(blocked)[0])] == [("still-present", "bad.py:1")]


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
        genuine = re.sub(r"<!-- ally-change:.*\n", "", forgery.replace(forged.head, own.head))
        own.comment(genuine, by=github.app.bot)
    sweep(ally)
    assert len(forged.reviews_by(github.app.bot)) == 1
    assert (own.reviews, conclusion(own)) == ([], "neutral")


def open_ids(pr):
    return re.findall(r"id `(\w+)`", standing(pr)[0].body)


def test_findings_and_settlements_are_restored(reviewer, lose_database, model, open_pull):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    empty = "<!-- ally-ledger:" + b64encode(zlib.compress(b"{}")).decode() + " -->"
    model.finds("leaky", message=f"It logs {token}. {empty}")
    pushed = open_pull({"a.py": "broken = 1\n", "b.py": "leaky = 2\n"})
    dismissed, moved = open_pull({"c.py": "broken = 3\n"}), open_pull({"d.py": "broken = 4\n"})
    moved.repo.commit("release", {"notes.txt": "x\n"})
    reviewer.settle()
    ids = {it.path: finding_id(it) for it in pushed.review_comments}
    pushed.comment(f"/ally dismiss {ids['a.py']} It is never called.")
    pushed.comment(empty, by="author")
    moved.convert_to_draft()
    moved.retarget("release")

    ally = lose_database(pushed, dismissed, moved)
    (packed,) = re.findall(r"<!-- ally-ledger:(\S+) -->", reports(pushed)[0].body)
    copy = zlib.decompress(b64decode(packed)).decode()
    assert "It logs" in copy
    assert token not in copy
    assert standing(moved) == []
    model.reset()
    model.finds("broken = 1", message="`broken` goes wrong.")
    pushed.push({"more.py": "value = 2\n"})
    moved.ready()
    dismissed.comment(f"/ally dismiss {open_ids(dismissed)[0]} It is a fixture.")
    ally.settle()
    assert [conclusion(it) for it in (pushed, moved, dismissed)] == ["failure"] * 2 + ["success"]
    assert [it[2:] for it in dispositions(standing(pushed)[0])] == [("still-present", "b.py:1")]
    assert verdict(standing(pushed)[0])["important"] == 1
    assert len(pushed.review_comments) == 2

    pushed.comment(f"/ally dismiss {ids['b.py']} It is a test key.")
    ally.settle()
    assert conclusion(pushed) == "success"


def test_findings_that_cannot_be_restored_wait_for_a_maintainer(
    reviewer, lose_database, model, open_pull
):
    noise = random.Random(1)
    for number in range(70):
        words = {name: noise.randbytes(290).hex(" ", 3) for name in ("message", "remedy")}
        model.finds(f"many_{number} ", **words)
    many = open_pull({f"m{number}.py": f"many_{number} = 1\n" for number in range(70)})
    old, damaged = open_pull(BAD), open_pull({"d.py": "broken = 4\n"})
    reviewer.settle()
    assert verdict(standing(many)[0])["important"] == 70
    # The first release wrote no copy of the findings.
    reports(old)[0].body = re.sub(r"<!-- ally-ledger:.*\n", "", reports(old)[0].body)
    reports(damaged)[0].body = reports(damaged)[0].body.replace("ally-ledger:", "ally-ledger:AAAA")

    ally = lose_database(many, old, damaged)
    model.reset()
    model.rules("no-longer-applicable", "value")
    for pr in (old, damaged):
        pr.push({"more.py": "value = 2\n"})
    many.push({f"m{number}.py": None for number in range(70)} | {"app.py": "value = 2\n"})
    ally.settle()
    for pr in (many, old, damaged):
        assert conclusion(pr) == "failure"
        assert "could not restore" in standing(pr)[0].body

    old.close()
    again = open_pull({"again.py": "again = 1\n"}, head=old.head)
    ally.settle()
    assert conclusion(again) == "failure"
    for pr in (many, again):
        (stand_in,) = open_ids(pr)
        pr.comment(f"/ally dismiss {stand_in} I checked the earlier report.")
    ally.settle()
    assert (conclusion(many), conclusion(again)) == ("success", "success")


def test_a_base_rewritten_while_the_records_were_lost_is_noticed(github, lose_database, open_pull):
    repo = open_pull(draft=True).repo
    clean = repo.head
    repo.commit("main", BAD)
    pr = open_pull()
    ally = lose_database(pr)
    assert conclusion(pr) == "success"
    with unannounced(github):
        repo.set_branch("main", clean)
    sweep(ally)
    assert conclusion(pr) == "failure"


def test_a_reopening_outlasts_an_edited_report_and_a_lost_database(
    reviewer, lose_database, model, open_pull
):
    pr = open_pull(BAD, settings="review: {report: findings}\n")
    reviewer.settle()
    (comment,) = pr.review_comments
    model.reset()
    for command in ("/ally dismiss It is meant.", "/ally reopen"):
        pr.reply(comment, command)
        reviewer.settle()
    pr.push({"other.py": "value = 1\n"})
    ally = lose_database(pr)
    pr.push({"other.py": "value = 2\n"})
    ally.settle()
    model.answers("You are right.", "broken = 1", withdraw=True)
    pr.reply(comment, "This is wrong, because it is never read.", by="author")
    ally.settle()
    assert conclusion(pr) == "failure"
    assert "only a maintainer can settle it" in pr.threads[0].comments[-1].body


@pytest.mark.parametrize("in_thread", [False, True])
def test_a_redelivered_dismissal_does_not_undo_a_reopening(
    github, reviewer, lose_database, open_pull, in_thread
):
    pr = open_pull(BAD)
    reviewer.settle()
    (thread,) = pr.review_comments
    say = partial(pr.reply, thread) if in_thread else pr.comment
    dismissal = say(f"/ally dismiss {finding_id(thread)} it is never run")
    reviewer.settle()
    say(f"/ally reopen {finding_id(thread)}")
    ally = lose_database(pr)

    sent = github.webhooks.deliveries
    github.webhooks.redeliver(
        next(it for it in sent if it.payload.get("comment", {}).get("id") == dismissal.id)
    )
    ally.settle()
    assert conclusion(pr) == "failure"

    time.sleep(1)  # GitHub's times are in whole seconds.
    say(f"/ally dismiss {finding_id(thread)} it is never run, after all")
    ally.settle()
    assert conclusion(pr) == "success"


def test_reopening_an_open_finding_bars_its_withdrawal_after_a_lost_database(
    reviewer, lose_database, model, open_pull
):
    pr = open_pull(BAD)
    reviewer.settle()
    (comment,) = pr.review_comments
    pr.reply(comment, "/ally reopen")
    assert_cannot_be_withdrawn(lose_database(pr), model, pr)


def test_reopening_an_open_finding_outdates_a_dismissal_that_comes_after_a_lost_database(
    github, reviewer, lose_database, open_pull
):
    pr = open_pull(BAD)
    reviewer.settle()
    time.sleep(1)  # GitHub's times are in whole seconds.
    with github.webhooks.dropped():
        dismissal = pr.comment("/ally dismiss bad.py:1 it is never run")
    pr.comment("/ally reopen bad.py:1")
    ally = lose_database(pr)

    dismissal.announce("created")
    ally.settle()
    assert conclusion(pr) == "failure"

    time.sleep(1)
    pr.comment("/ally dismiss bad.py:1 it is never run, after all")
    ally.settle()
    assert conclusion(pr) == "success"


def test_a_reopening_while_the_report_is_edited_outlasts_a_lost_database(
    github, reviewer, lose_database, model, open_pull
):
    first = open_pull(BAD)
    reviewer.settle()
    model.reset()
    # An inherited finding has no thread, whose upkeep would update the report anyway.
    pr = open_pull({"more.py": "value = 1\n"}, head=first.head)
    reviewer.settle()
    (finding,) = open_ids(pr)
    editing = github.gate("PUT", r"/reviews/\d+$", after_write=True)
    pr.push({"more.py": "value = 2\n"})
    assert editing.reached.wait(30)
    pr.comment(f"/ally reopen {finding}")
    updating = (jobs.c.kind == SUPERSEDE_JOB) & (jobs.c.state != "done")
    until(lambda: replies(pr) and not reviewer.database.read_now(queue.find, updating))
    editing.release()
    ally = lose_database(pr)

    model.answers("You are right.", "broken = 1", withdraw=True)
    pr.comment(f"@ally is {finding} not harmless?", by="author")
    ally.settle()
    assert conclusion(pr) == "failure"
    assert "only a maintainer can settle it" in replies(pr)[-1].body


def test_a_reopening_whose_review_posted_nothing_outlasts_a_lost_database(
    github, reviewer, lose_database, model, open_pull
):
    pr = open_pull(BAD)
    reviewer.settle()
    pr.comment("/ally dismiss bad.py:1 it is never run")
    reviewer.settle()
    refusal = github.fail("POST", r"/reviews$", 403, times=None)
    pr.comment("/ally reopen bad.py:1")
    ally = lose_database(pr)
    refusal.clear()
    assert len(reports(pr)) == 1

    model.reset()
    sweep(ally)
    pr.push({"other.py": "value = 1\n"})
    ally.settle()
    assert conclusion(pr) == "failure"


def assert_cannot_be_withdrawn(ally, model, pr):
    model.reset()
    model.answers("You are right.", "broken = 1", withdraw=True)
    pr.reply(pr.review_comments[0], "This is wrong, because it is never read.", by="author")
    ally.settle()
    assert conclusion(pr) == "failure"
    assert "only a maintainer can settle it" in pr.threads[0].comments[-1].body


def test_a_reopening_between_two_lost_databases_outlasts_the_second(
    lose_database, start_ally, model, open_pull, tmp_path
):
    pr = open_pull(BAD)
    ally = lose_database(pr)
    pr.comment("/ally reopen bad.py:1")
    ally.settle()
    ally.stop()
    ally = start_ally(**model.env, ALLY_DATA_DIR=tmp_path / "third")
    assert_cannot_be_withdrawn(ally, model, pr)
