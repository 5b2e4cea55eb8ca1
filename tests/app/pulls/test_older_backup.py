"""A database that is restored from a backup lacks what happened since, and cannot tell."""

import re
import shutil
import time

import pytest

from tests.app.pulls.test_recovery import BAD, assert_cannot_be_withdrawn
from tests.support.server import until
from tests.support.sweep import sweep, unannounced
from tests.support.thread import conclusion, reports, standing


@pytest.fixture
def back_up(reviewer, start_ally, model, tmp_path):
    """Gives the server that carries on, and the function that goes back to the backup."""
    model.finds("broken")

    def make():
        reviewer.settle()
        reviewer.stop()
        shutil.copytree(tmp_path / "data", tmp_path / "backup")
        ally = start_ally(**model.env)

        def restore(pr):
            ally.settle()
            ally.stop()
            pr.created_at -= 1
            return start_ally(**model.env, ALLY_DATA_DIR=tmp_path / "backup")

        return ally, restore

    return make


def test_reopening_an_open_finding_still_bars_its_withdrawal(back_up, model, open_pull):
    pr = open_pull(BAD)
    _, restore = back_up()
    pr.comment("/ally reopen bad.py:1")
    assert_cannot_be_withdrawn(restore(pr), model, pr)


@pytest.mark.parametrize("posted", [True, False])
def test_a_dismissal_stays_undone(github, reviewer, back_up, model, open_pull, posted):
    pr = open_pull(BAD)
    reviewer.settle()
    pr.comment("/ally dismiss bad.py:1 it is never run")
    _, restore = back_up()
    refusal = None if posted else github.fail("POST", r"/reviews$", 403, times=None)
    pr.comment("/ally reopen bad.py:1")
    ally = restore(pr)
    if refusal:
        refusal.clear()

    model.reset()
    pr.push({"other.py": "value = 1\n"})
    ally.settle()
    assert conclusion(pr) == "failure"


@pytest.mark.parametrize("opened_before", [True, False])
def test_a_later_finding_stays_open(back_up, model, open_pull, opened_before):
    pr = open_pull()
    _, restore = back_up()
    if opened_before:
        pr.push(BAD)
    else:
        time.sleep(2)  # It must still be younger than the records when `restore` backdates it.
        pr = open_pull(BAD)
    ally = restore(pr)
    assert conclusion(pr) == "failure"

    model.reset()
    pr.push({"other.py": "value = 1\n"})
    ally.settle()
    assert conclusion(pr) == "failure"


def test_a_later_finding_on_the_same_head_voids_its_verdict(github, back_up, model, open_pull):
    pr = open_pull({"late.py": "missed = 1\n"})
    _, restore = back_up()
    model.finds("missed")
    pr.comment("/ally full review")
    ally = restore(pr)
    assert conclusion(pr) == "failure"

    model.reset()
    with unannounced(github):
        pr.label("bug")
    sweep(ally)
    pr.close()
    ally.settle()
    pr.reopen()
    ally.settle()
    assert conclusion(pr) == "failure"
    pr.push({"other.py": "value = 1\n"})
    ally.settle()
    assert conclusion(pr) == "failure"


def test_a_restart_undoes_no_dismissal_and_repeats_no_review(
    github, reviewer, start_ally, model, open_pull
):
    model.finds("broken")
    pr = open_pull(BAD)
    reviewer.settle()
    pr.comment("/ally reopen bad.py:1")
    reviewer.settle()
    refusal = github.fail("PUT", r"/reviews/\d+$", 403, times=None)
    pr.comment("/ally dismiss bad.py:1 it is never run")
    reviewer.settle()
    reviewer.stop()
    refusal.clear()
    pr.created_at -= 1
    ally, paid = start_ally(**model.env), len(model.requests)
    pr.label("bug")
    ally.settle()
    assert (conclusion(pr), len(reports(pr)), len(model.requests)) == ("success", 1, paid)

    before = len(github.requests)
    pr.label("urgent")
    ally.settle()
    assert not [it for it in github.requests[before:] if it.path.endswith("/reviews")]


def test_a_review_that_the_sweep_retries_knows_later_findings(back_up, model, open_pull):
    model.fail(503, times=None)
    pr = open_pull(BAD)
    ally, restore = back_up()
    assert conclusion(pr) == "action_required"
    model.reset()
    model.finds("broken")
    pr.comment("/ally retry")
    time.sleep(1)  # A start is dated in whole seconds.
    ally = restore(pr)
    assert conclusion(pr) == "failure"

    model.reset()
    sweep(ally)
    assert conclusion(pr) == "failure"


@pytest.mark.parametrize(("found", "expected"), [("broken", "failure"), ("nothing", "success")])
def test_a_review_that_was_unfinished_knows_what_it_went_on_to_post(
    reviewer, start_ally, model, open_pull, tmp_path, found, expected
):
    model.hold()
    pr = open_pull(BAD)
    until(lambda: model.requests)
    reviewer.stop()
    shutil.copytree(tmp_path / "data", tmp_path / "backup")
    model.release()
    model.finds(found)
    ally = start_ally(**model.env)
    ally.settle()
    ally.stop()
    assert conclusion(pr) == expected

    model.reset()
    time.sleep(1)
    start_ally(**model.env, ALLY_DATA_DIR=tmp_path / "backup").settle()
    assert conclusion(pr) == expected
    assert standing(pr) == reports(pr)[-1:]


@pytest.mark.parametrize("severity", ["important", "suggestion"])
def test_a_restart_while_posting_repeats_no_report(
    github, reviewer, start_ally, model, open_pull, severity
):
    model.finds("broken", severity)
    model.finds("leaky", message="It logs a password.")
    pr = open_pull({"a.py": "leaky = 1\n"}, settings="review: {inline_suggestions: true}")
    reviewer.settle()
    posting = github.gate("POST", r"/reviews$", after_write=True)
    pr.push(BAD)
    assert posting.reached.wait(30)
    reviewer.stop()
    posting.release()

    time.sleep(1)
    start_ally(**model.env).settle()
    earlier, later = reports(pr)
    assert standing(pr) == [later]
    assert "goes wrong" not in earlier.body
    assert (conclusion(pr), len(pr.review_comments)) == ("failure", 2)


def test_a_second_server_repeats_nothing_that_the_first_is_posting(
    github, spawn_ally, model, open_pull
):
    model.finds("broken")
    first = spawn_ally(**model.env)
    posting = github.gate("POST", r"/reviews$", after_write=True)
    pr = open_pull(BAD)
    assert posting.reached.wait(30)
    time.sleep(1)
    second = spawn_ally(**model.env)
    paid = len(model.requests)
    first.process.terminate()
    first.process.wait()
    pr.label("bug")
    posting.release()
    second.settle()
    assert (conclusion(pr), len(reports(pr)), len(pr.review_comments)) == ("failure", 1, 1)
    assert (standing(pr), len(model.requests)) == (reports(pr), paid)


def test_a_restart_keeps_every_decision_and_its_sweep_reads_no_posts(
    github, reviewer, start_ally, model, open_pull
):
    model.finds("broken")
    model.rules("fixed", "mended")
    prs = [open_pull({f"{name}.py": f"broken = '{name}'\n"}) for name in "abcd"]
    dismissed, overridden, paused, fixed = prs
    reviewer.settle()
    dismissed.comment("/ally dismiss a.py:1 it is never run")
    overridden.comment("/ally override It is urgent.")
    paused.comment("/ally pause")
    fixed.push({"d.py": "mended = 1\n"})
    reviewer.settle()
    paused.push({"more.py": "value = 1\n"})
    reviewer.settle()
    sweep(reviewer)
    reviewer.stop()

    def shown():
        posts = ([it.body for it in (*pr.reviews, *pr.comments, *pr.review_comments)] for pr in prs)
        return [conclusion(pr) for pr in prs], list(posts), len(model.requests)

    before, sent = shown(), len(github.requests)
    assert before[0] == ["success", "neutral", "queued", "success"]
    time.sleep(1)
    ally = start_ally(**model.env)
    sweep(ally)
    assert not [it for it in github.requests[sent:] if re.search(r"/(pulls|issues)/\d", it.path)]
    for pr in prs:
        pr.label("bug")
    ally.settle()
    assert shown() == before
