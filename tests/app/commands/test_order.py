"""Commands about a finding take effect as if they had come in the order of writing."""

import time
from functools import partial
from itertools import count

import pytest

from app.jobs import queue
from tests.support.thread import conclusion, finding_id, replies

BROKEN = {"new.py": "print(injected)\n"}


@pytest.fixture
def delay(github):
    """Posts a comment whose job fails. Gives the function that retries it."""

    def post(ally, pr, body):
        refusal = github.fail("GET", r"/maintainer/permission$", 403, times=None)
        pr.comment(body)
        ally.settle()
        refusal.clear()

        def retry():
            (failed,) = ally.database.read_now(queue.find, states=["failed"])
            ally.jobs("retry", str(failed.id))
            ally.settle()

        return retry

    return post


def test_a_command_counts_from_the_edit_that_added_it(ally, open_pull):
    pr = open_pull(BROKEN)
    ally.settle()
    doubt = pr.comment("Let me check who defines this.")
    time.sleep(1)  # GitHub's times are in whole seconds.
    pr.comment("/ally dismiss new.py:1 the host injects it\n/ally pause")
    ally.settle()

    doubt.edit("Nobody does.\n\n/ally reopen new.py:1\n/ally resume")
    ally.settle()

    assert conclusion(pr) == "failure"
    assert "A later comment" not in replies(pr)[-1].body
    pr.push({"new.py": "print(1)\n"})
    ally.settle()
    assert conclusion(pr) == "neutral"


def test_a_late_dismissal_of_a_group_does_not_undo_the_reopening_of_a_repeat(
    ally, open_pull, delay
):
    pr = open_pull({"new.py": "".join(f"print(injected, {n})\n" for n in range(4))})
    ally.settle()
    (group,) = map(finding_id, pr.review_comments)
    retry = delay(ally, pr, f"/ally dismiss {group} the host injects it")
    pr.comment("/ally reopen new.py:3")
    ally.settle()

    retry()

    assert conclusion(pr) == "failure"


@pytest.mark.parametrize("unusable", ["dismiss new.py:1", "track new.py:1 #999"])
def test_a_command_that_could_settle_nothing_does_not_outdate_a_reopening(
    ally, open_pull, delay, unusable
):
    pr = open_pull(BROKEN)
    ally.settle()
    pr.comment("/ally dismiss new.py:1 the host injects it")
    ally.settle()
    retry = delay(ally, pr, "/ally reopen new.py:1")
    pr.comment(f"/ally {unusable}")
    ally.settle()

    retry()

    assert conclusion(pr) == "failure"


def test_no_reply_withdraws_a_finding_whose_reopening_overtook_its_dismissal(
    reviewer, model, open_pull, delay
):
    model.finds("divide")
    pr = open_pull({"a.py": "count = 4\ndivide = 8 / count\n"})
    reviewer.settle()
    (comment,) = pr.review_comments
    retry = delay(reviewer, pr, "/ally dismiss a.py:2 it is never zero")
    pr.comment("/ally reopen a.py:2")
    reviewer.settle()
    retry()

    model.answers("You are right.", "count = 4", withdraw=True)
    pr.reply(comment, "This is wrong, because count is never zero.", by="author")
    reviewer.settle()

    assert conclusion(pr) == "failure"
    assert f"/ally dismiss {finding_id(comment)} <reason>" in pr.threads[0].comments[-1].body


def test_a_dismissal_that_is_retried_after_a_push_settles_no_other_finding(ally, open_pull, delay):
    pr = open_pull(BROKEN)
    ally.settle()
    retry = delay(ally, pr, "/ally dismiss new.py:1 the host injects it")
    time.sleep(1)  # GitHub's times are in whole seconds.
    pr.push({"new.py": "print(mistyped)\n"})
    ally.settle()

    retry()

    assert conclusion(pr) == "failure"
    assert f"is now `{finding_id(pr.review_comments[-1])}`" in replies(pr)[-1].body


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("dismiss new.py:1 the host injects it", "reopen new.py:1", "failure"),
        ("reopen new.py:1", "dismiss new.py:1 the host injects it", "neutral"),
    ],
)
def test_a_retried_command_does_not_undo_a_later_one(ally, open_pull, delay, early, late, expected):
    pr = open_pull(BROKEN)
    ally.settle()
    retry = delay(ally, pr, f"/ally {early}")
    pr.comment(f"/ally {late}")
    ally.settle()

    retry()

    assert conclusion(pr) == expected
    assert "A later comment" in replies(pr)[-1].body


def test_commands_of_one_second_go_by_their_ids_or_leave_the_finding_open(ally, github, open_pull):
    pr = open_pull(BROKEN)
    ally.settle()
    in_thread = partial(pr.reply, pr.review_comments[0])
    dismiss, reopen = "/ally dismiss new.py:1 the host injects it", "/ally reopen new.py:1"
    seconds = count(int(time.time()))

    def deliver(*comments):
        second = next(seconds)
        for comment in comments:
            comment.created_at = second
            comment.announce("created")
        ally.settle()
        return conclusion(pr)

    def write(say, body):
        with github.webhooks.dropped():
            return say(body)

    first, second = write(pr.comment, dismiss), write(pr.comment, reopen)
    outcomes = [deliver(second, first)]
    first, second = write(in_thread, reopen), write(in_thread, dismiss)
    outcomes += [deliver(second, first)]
    # The conversation and the threads number their comments separately.
    outcomes += [deliver(write(pr.comment, reopen), write(in_thread, dismiss))]
    first, second = write(pr.comment, reopen), write(in_thread, dismiss)
    outcomes += [deliver(second, first)]
    assert outcomes == ["failure", "neutral", "failure", "failure"]


def test_each_edit_that_adds_a_command_runs_it(ally, open_pull):
    pr = open_pull(BROKEN)
    ally.settle()
    comment = pr.comment("Let me check who defines this.")
    dismiss, reopen = "/ally dismiss new.py:1 the host injects it", "/ally reopen new.py:1"
    outcomes = []
    for bodies in ([dismiss], ["Or does it?", reopen], [f"{reopen}\n/ally override it is urgent"]):
        for body in bodies:
            comment.edit(body)
        ally.settle()
        outcomes.append(conclusion(pr))
    assert outcomes == ["neutral", "failure", "neutral"]
    assert "it is urgent" in pr.check("Ally review").summary


def test_rewording_a_command_neither_repeats_it_nor_stops_an_added_one(ally, open_pull):
    pr = open_pull(BROKEN)
    ally.settle()
    dismiss = "/ally dismiss new.py:1 the host injects it"
    comment = pr.comment(dismiss)
    ally.settle()
    # The added words lengthen the reason.
    comment.edit(f"{dismiss}\nNo, it does not.\n/ally reopen new.py:1\n/ally hlep")
    ally.settle()
    outcomes = [conclusion(pr)]
    time.sleep(1)  # GitHub's times are in whole seconds.
    comment.edit(f"{dismiss}\nNo, it doesn't.\n/ally reopen new.py:1\n/ally help")
    ally.settle()
    assert [*outcomes, conclusion(pr)] == ["failure", "failure"]


def test_a_command_that_an_edit_adds_after_thousands_of_others_is_taken(ally, open_pull):
    pr = open_pull(BROKEN)
    body = "".join(f"/ally forget {number}\n" for number in range(3600))
    with pr.github.webhooks.dropped():
        comment = pr.comment(body)
    ally.settle()
    comment.edit(f"{body}/ally override it is urgent")
    ally.settle()
    assert conclusion(pr) == "neutral"
