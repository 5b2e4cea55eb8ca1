"""A group is judged on what its commit holds, not only on its members' own verdicts."""

from tests.support.sweep import unannounced
from tests.support.thread import conclusion, finding_id

REVIEW = "Ally review"
LIBRARY = {"prices.py": "def total(items):\n    return sum(items)\n"}
NEW_PARAMETER = {"prices.py": "def total(items, tax):\n    return sum(items) + tax\n"}
OLD_CALL = {"cart.py": "from prices import total\n\nAMOUNT = total([1, 2])\n"}


def ever_passed(group):
    runs = [run for run in group.pull.repo.check_runs[group.head] if run.name == REVIEW]
    return any(state[1] in ("success", "neutral") for run in runs for state in run.history)


def test_the_analyzers_run_on_the_groups_commit(reviewer, open_pull):
    settings = "review:\n  exempt:\n    authors: ['dependabot[bot]']\n"
    signature = open_pull(NEW_PARAMETER, base_files=LIBRARY, settings=settings)
    dismissed = open_pull({"old.py": "print(injected)\n"})
    overridden = open_pull({"urgent.py": "print(missing)\n"})
    exempt = open_pull({"bumped.py": "print(unknown)\n"}, author="dependabot[bot]")
    caller = open_pull(OLD_CALL)
    reviewer.settle()
    dismissed.comment(f"/ally dismiss {finding_id(dismissed.review_comments[0])} It is injected.")
    overridden.comment("/ally override It is urgent.")
    signature.repo.commit("main", {"notes.txt": "Main has moved on.\n"})
    reviewer.settle()
    assert (conclusion(signature), conclusion(caller)) == ("success", "success")

    queue = [pr.enqueue() for pr in (signature, dismissed, overridden, exempt, caller)]
    reviewer.settle()
    assert [conclusion(it) for it in queue[:4]] == ["success", "success", "neutral", "neutral"]
    check = queue[4].check(REVIEW)
    assert (check.conclusion, ever_passed(queue[4])) == ("failure", False)
    assert f"#{caller.number}: `cart.py:3`" in check.summary
    assert "tax" in check.summary

    rebuilt = queue[0].dequeue()
    reviewer.settle()
    assert conclusion(rebuilt[-1]) == "neutral"


def test_a_verdict_from_before_the_base_dropped_a_commit_passes_no_group(
    github, reviewer, model, open_pull
):
    model.finds("broken")
    repo = open_pull(draft=True).repo
    before = repo.head
    repo.commit("main", {"bad.py": "broken = 1\n"})
    pr = open_pull({"a.py": "a = 1\n"})
    reviewer.settle()
    assert conclusion(pr) == "success"
    with unannounced(github):
        repo.set_branch("main", before)
    group = pr.enqueue()
    reviewer.settle()
    assert (conclusion(pr), conclusion(group), ever_passed(group)) == ("failure", "failure", False)


def test_a_member_ahead_may_lessen_a_change_but_not_add_to_it(reviewer, open_pull):
    parent = open_pull({"parent.py": "a = 1\n"})
    child = open_pull({"child.py": "b = 1\n"}, head=parent.head)
    reviewer.settle()
    queue = [parent.enqueue(), child.enqueue()]
    reviewer.settle()
    assert [conclusion(it) for it in queue] == ["success", "success"]

    queue[1].dequeue(), queue[0].dequeue()
    parent.squash_merge()
    child.push({"child.py": "b = 2\n"})
    revert = open_pull({"parent.py": None})
    reviewer.settle()
    queue = [revert.enqueue(), child.enqueue()]
    reviewer.settle()
    assert [conclusion(it) for it in (child, *queue)] == ["success", "success", "in_progress"]
    assert "more than was reviewed" in queue[1].check(REVIEW).summary


def test_a_group_that_cannot_be_fetched_passes_only_by_override(github, reviewer, open_pull):
    pr = open_pull()
    reviewer.settle()
    github.fail("GET", r"/info/refs", 500, times=None)
    group = pr.enqueue()
    reviewer.settle()
    assert conclusion(group) == "failure"
    assert "could not be analyzed" in group.check(REVIEW).title
    pr.comment("/ally override Git is down.")
    reviewer.settle()
    assert conclusion(group) == "neutral"


def test_a_members_dismissed_repeats_do_not_hide_one_that_the_merge_adds(reviewer, open_pull):
    def code(first, second, uses=""):
        gap = "\n" * 8
        return {"a.py": f"def f({first}):{gap}    print({second})\n{gap}def g():\n    pass\n{uses}"}

    member = open_pull(code("rate", "rate", "    print(rate)\n" * 4), base_files=code("rate", "1"))
    ahead = open_pull(code("", "1"))
    reviewer.settle()
    member.comment(f"/ally dismiss {finding_id(member.review_comments[0])} It is injected.")
    reviewer.settle()
    assert (conclusion(ahead), conclusion(member)) == ("success", "success")
    queue = [ahead.enqueue(), member.enqueue()]
    reviewer.settle()
    assert [conclusion(it) for it in queue] == ["success", "failure"]
    assert "`a.py:9`" in queue[1].check(REVIEW).summary
