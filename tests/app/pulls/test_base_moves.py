"""A verdict belongs to what merging would change."""

import pytest

from app.jobs import queue
from tests.support.server import until
from tests.support.sweep import sweep, unannounced
from tests.support.thread import CHECK, conclusion, standing, verdict


@pytest.fixture
def on_a_dangerous_base(reviewer, model, open_pull):
    """A clear pull request, and a way to make merging it bring in a defect."""
    model.finds("danger")
    repo = open_pull(draft=True).repo
    clean = repo.head
    repo.commit("main", {"dropped.py": "danger = 1\n"})
    pr = open_pull({"own.py": "value = 1\n"})
    reviewer.settle()
    assert conclusion(pr) == "success"
    return pr, lambda: repo.set_branch("main", clean)


def test_a_base_that_drops_a_commit_brings_a_review(reviewer, on_a_dangerous_base):
    pr, drop = on_a_dangerous_base
    drop()
    reviewer.settle()
    assert conclusion(pr) == "failure"
    assert [verdict(it)["verdict"] for it in standing(pr)] == ["blocked"]


@pytest.mark.parametrize("way", ["sweep", "request", "reopening"])
def test_it_is_noticed_with_no_push_event_too(reviewer, github, on_a_dangerous_base, way):
    pr, drop = on_a_dangerous_base
    if way == "reopening":
        pr.close()
    sweep(reviewer)
    with unannounced(github):
        drop()
    ask = {"sweep": lambda: sweep(reviewer), "request": lambda: pr.comment("/ally review")}
    ask.get(way, pr.reopen)()
    reviewer.settle()
    assert conclusion(pr) == "failure"


def test_an_ordinary_advance_changes_nothing(reviewer, model, open_pull):
    lines = [f"line_{number} = {number}\n" for number in range(20)]
    base = {"long.py": "".join(lines)}
    pr = open_pull({"long.py": "".join(["first = 0\n", *lines])}, base_files=base)
    reviewer.settle()
    runs = list(pr.repo.check_runs[pr.head])
    pr.repo.commit("main", {"long.py": "".join([*lines, "last = 0\n"]), "other.py": "x = 1\n"})
    reviewer.settle()
    assert sweep(reviewer) == {}
    assert (len(model.requests), pr.reviews[0].edits) == (1, 0)
    assert pr.repo.check_runs[pr.head] == runs


def test_a_parent_that_is_merged_and_reverted_is_read_in_its_child(reviewer, model, open_pull):
    model.finds("danger")
    parent = open_pull({"parent.py": "danger = 1\n"}, draft=True)
    child = open_pull({"child.py": "value = 1\n"}, base=parent.branch)
    parent.squash_merge(delete_branch=True)
    reviewer.settle()
    assert conclusion(child) == "success"
    child.repo.commit("main", {"parent.py": None}, "Revert the parent")
    reviewer.settle()
    assert conclusion(child) == "failure"


def test_an_override_ends_with_the_change_that_it_was_given_for(ally, open_pull):
    repo = open_pull(draft=True).repo
    clean = repo.head
    repo.commit("main", {"dropped.py": "value = 1\n"})
    pr = open_pull(settings="review:\n  auto: false\n", draft=True)
    pr.comment("/ally override a one-line hotfix")
    ally.settle()
    assert conclusion(pr) == "neutral"
    repo.set_branch("main", clean)
    ally.settle()
    assert conclusion(pr) == "queued"


def test_a_base_rewritten_in_mid_review_never_shows_green(reviewer, model, open_pull):
    model.finds("danger")
    repo = open_pull(draft=True).repo
    clean = repo.head
    repo.commit("main", {"dropped.py": "danger = 1\n"})
    reviewer.settle()  # Or this push's comparison could be taken for the rewrite's.
    model.hold()
    pr = open_pull({"own.py": "value = 1\n"})
    model.wait_for(1)
    repo.set_branch("main", clean)
    until(lambda: "compare" in reviewer.jobs("--state", "done"))
    model.release()
    reviewer.settle()
    assert [verdict(it)["verdict"] for it in pr.reviews] == ["blocked"]
    assert conclusion(pr) == "failure"


def test_a_base_rewritten_during_the_early_fetch_is_noticed(reviewer, github, model, monkeypatch):
    # On a busy machine too, the review must join the fetch that the delivery began.
    monkeypatch.setattr("app.services._HANDOVER_SECONDS", 60)
    model.finds("danger")
    repo = github.create_repo()
    clean = repo.head
    repo.commit("main", {"dropped.py": "danger = 1\n"})
    reviewer.settle()
    reading = github.gate("GET", "/pulls/1$")
    fetching = github.gate("POST", "/git-upload-pack$")
    pr = repo.open_pull({"own.py": "value = 1\n"})
    assert fetching.reached.wait(60)

    repo.set_branch("main", clean)
    github.webhooks.settle()
    reading.release()
    until(lambda: pr.check(CHECK) and conclusion(pr) == "in_progress")
    fetching.release()
    reviewer.settle()
    assert conclusion(pr) == "failure"


def test_a_base_rewritten_while_an_override_is_read_ends_it(ally, github, open_pull):
    repo = open_pull(draft=True).repo
    clean = repo.head
    repo.commit("main", {"dropped.py": "value = 1\n"})
    pr = open_pull(draft=True)
    ally.settle()
    fetching = github.gate("POST", "/git-upload-pack$")
    pr.comment("/ally override a one-line hotfix")
    assert fetching.reached.wait(60)

    repo.set_branch("main", clean)
    github.webhooks.settle()
    until(lambda: not ally.database.read_now(_has_untried_push))
    fetching.release()
    ally.settle()
    assert conclusion(pr) == "queued"


def _has_untried_push(connection):
    pushes = queue.find(connection, unfinished=True, types=["delivery"], has_pull=False)
    return any(it.attempt < 2 for it in pushes)


def test_a_slow_delivery_keeps_no_other_pull_request_green(github, on_a_dangerous_base, open_pull):
    pr, drop = on_a_dangerous_base
    reading = github.gate("GET", f"/pulls/{pr.number + 1}$", times=None)
    open_pull(draft=True)
    assert reading.reached.wait(60)
    drop()
    until(lambda: conclusion(pr) == "failure")
    reading.release()


def test_a_merge_that_is_heard_before_its_closing_takes_nothing_back(reviewer, model, open_pull):
    pr = open_pull()
    reviewer.settle()
    pr.repo.set_branch("main", pr.head)
    reviewer.settle()
    pr.close()
    reviewer.settle()
    assert (conclusion(pr), len(model.requests)) == ("success", 1)
    assert [verdict(it)["verdict"] for it in standing(pr)] == ["clear"]


def test_a_blocker_that_a_base_hid_for_a_while_comes_back(reviewer, model, open_pull):
    model.finds("danger")
    pr = open_pull({"new.py": "danger = 1\n"})
    pr.repo.set_branch("scratch", pr.head)
    pr.push({"other.py": "value = 1\n"})
    reviewer.settle()
    model.reset()
    for base, expected in (("scratch", "success"), ("main", "failure")):
        pr.retarget(base)
        reviewer.settle()
        assert conclusion(pr) == expected
