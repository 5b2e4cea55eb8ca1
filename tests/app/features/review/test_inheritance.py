"""A blocking finding follows its code into another pull request."""

import pytest
from pydantic import ValidationError
from sqlalchemy import text

from app.jobs import queue
from app.store.tables import jobs
from tests.app.features.installations.test_expiry import expire_after
from tests.support.server import until
from tests.support.thread import CHECK, conclusion, dispositions, finding_id, standing

CODE = "def pay(order):\n    total = order.total\n    broken = total * 2\n    return broken\n"
BAD = {"pay.py": CODE}
OPEN = [("still-present", "pay.py:3")]


def priors(pr):
    return [it[2:] for it in dispositions(standing(pr)[0])]


@pytest.fixture
def block(reviewer, model, open_pull):
    """Opens a pull request that is blocked. From then on the model is silent."""

    def block(files=BAD, needle="broken =", mark="+", **details):
        model.finds(needle, mark=mark)
        pr = open_pull(files, **details)
        reviewer.settle()
        assert conclusion(pr) == "failure"
        model.reset()
        return pr

    return block


def test_it_follows_the_same_work_and_nothing_else(reviewer, block, open_pull):
    later = open_pull({"other.py": "other = 1\n"})
    first = block()
    child = open_pull({"child.py": "child = 1\n"}, base=first.branch)
    first.close()
    same = first.repo.open_pull(head=first.head, body=first.body)
    reviewer.settle()
    assert (conclusion(same), priors(same)) == ("failure", OPEN)
    assert dispositions(standing(same)[0])[0][0] == first.head[:7]

    reworded = open_pull({"pay.py": CODE.replace("broken", "fine")}, head=first.head)
    first.repo.commit("main", {"notes.txt": "The base moves on.\n"})
    squashed = open_pull(BAD | {"more.py": "more = 1\n"})
    renamed = open_pull({"billing.py": CODE})
    later.push(BAD)
    unrelated = open_pull({"pay.py": "def refund(total):\n    broken = total * 2\n    return -1\n"})
    reviewer.settle()
    for pr in (reworded, squashed, later):
        assert (conclusion(pr), priors(pr)) == ("failure", OPEN)
    assert priors(renamed) == [("still-present", "billing.py:3")]
    for pr in (child, unrelated):
        assert (conclusion(pr), priors(pr)) == ("success", [])

    squashed.push({"more.py": "more = 2\n"})
    later.comment(f"/ally dismiss {finding_id(first.review_comments[0])} It is meant.")
    reviewer.settle()
    assert (priors(squashed), conclusion(later)) == (OPEN, "success")


def test_a_finding_on_a_removed_line_follows_too(reviewer, block, open_pull):
    guarded = "def run(user):\n    require(user)\n    start()\n" + "\n" * 9 + "LIMIT = 1\n"
    unguarded = guarded.replace("    require(user)\n", "")
    base = {"run.py": "def require(user): ...\ndef start(): ...\n" + guarded}
    both = base["run.py"].replace(guarded, unguarded).replace("= 1", "= 2")
    block({"run.py": both}, "    require(user)", "-", base_files=base).close()
    removal = open_pull({"run.py": both.replace("= 2", "= 1")})
    rest = open_pull({"run.py": base["run.py"].replace("= 1", "= 2")})
    reviewer.settle()
    assert (conclusion(removal), conclusion(rest)) == ("failure", "success")


def test_a_fix_counts_only_where_it_is(reviewer, model, block, open_pull):
    first = block()
    before = first.head
    model.rules("fixed", "mended")
    first.push({"pay.py": CODE.replace("broken", "mended")})
    reviewer.settle()
    assert conclusion(first) == "success"
    first.close()
    model.reset()
    unfixed = first.repo.open_pull(head=before, body=first.body)
    reviewer.settle()
    assert conclusion(unfixed) == "failure"
    fixed = open_pull({"more.py": "more = 1\n"}, head=first.head)
    reviewer.settle()
    assert conclusion(fixed) == "success"


def test_a_dismissal_gives_no_pass_that_a_maintainer_did_not(reviewer, model, block, open_pull):
    first = block()
    first.repo.commit("release", {"notes.txt": "x\n"})
    first.repo.grant("colleague", "write")
    first.comment(f"/ally dismiss {finding_id(first.review_comments[0])} Nothing calls it.")
    reviewer.settle()
    first.close()
    model.finds("broken =")
    same = open_pull(BAD, author="colleague", message="The same change")
    continued = open_pull({"more.py": "more = 1\n"}, head=first.head)
    reviewer.settle()
    assert (conclusion(same), conclusion(continued)) == ("success", "success")

    model.reset()
    elsewhere = open_pull(BAD, base="release")
    first.repo.grant("third", "write")
    caller = open_pull({"call.py": "import pay\n\npay.pay(1)\n"}, head=first.head, author="third")
    reviewer.settle()
    for pr in (elsewhere, caller):
        assert (conclusion(pr), priors(pr)) == ("failure", OPEN)


def test_it_outlasts_the_reviews_that_expire(start_ally, database_env, model, open_pull):
    ally = start_ally(**model.env, **database_env)
    model.finds("broken =")
    first = open_pull(BAD)
    ally.settle()
    first.close()
    ally.settle()
    expire_after(ally, days=15)
    model.reset()
    second = open_pull(BAD | {"more.py": "more = 1\n"})
    ally.settle()
    assert (conclusion(second), priors(second)) == ("failure", OPEN)
    second.close()
    first.reopen()
    ally.settle()
    assert conclusion(first) == "failure"


def test_an_override_stays_behind_and_merged_work_hands_on_nothing(reviewer, block, open_pull):
    first = block()
    first.comment("/ally override It is urgent.")
    second = open_pull({"more.py": "more = 1\n"}, head=first.head)
    reviewer.settle()
    assert (conclusion(first), conclusion(second)) == ("neutral", "failure")
    first.squash_merge()
    restacked = open_pull({"next.py": "following = 1\n"}, head=first.head)
    reviewer.settle()
    assert (conclusion(restacked), priors(restacked)) == ("success", [])


def test_a_second_try_inherits_from_each_of_the_others(reviewer, model, block, open_pull):
    other = {"other.py": "wrong = 1\n"}
    block()
    block({"unrelated.py": "faulty = 1\n"}, "faulty =")
    block(other, "wrong =")
    model.fail(503)
    pr = open_pull(BAD | other)
    until(lambda: reviewer.database.read_now(queue.find, jobs.c.failures > 0))
    model.reset()
    for job in reviewer.database.read_now(queue.find, jobs.c.failures > 0):
        reviewer.database.write_now(queue.run_now, job.id)
    reviewer.settle()
    assert conclusion(pr) == "failure"
    assert sorted(priors(pr)) == [("still-present", "other.py:1"), *OPEN]


@pytest.mark.parametrize(
    ("settings", "shown"), [(None, "action_required"), ("review: {exempt: {labels: [a]}}", None)]
)
def test_a_ledger_that_cannot_be_read_gives_no_pass(
    reviewer, block, open_pull, caplog, settings, shown
):
    first = block(settings=settings)
    damage = text("UPDATE pulls SET ledger = replace(ledger, 'first_head', 'damaged')")
    reviewer.database.write_now(lambda it: it.execute(damage))
    pr = open_pull({"more.py": "more = 1\n"}, head=first.head, labels=["a"])
    reviewer.settle()
    assert (pr.check(CHECK) and conclusion(pr)) == shown
    assert {it.exc_info[0] for it in caplog.records if it.exc_info} == {ValidationError}
    caplog.clear()
