"""A database that is restored from a backup lacks what happened since, and cannot tell."""

import shutil
import time

import pytest

from tests.app.pulls.test_recovery import BAD, assert_cannot_be_withdrawn
from tests.support.sweep import sweep, unannounced
from tests.support.thread import conclusion, reports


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
