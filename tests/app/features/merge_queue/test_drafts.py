"""Mergify's queue draft is a merge group."""

from contextlib import nullcontext

import pytest

from app.store import tables
from tests.support.github.merge_queue import open_queue_draft
from tests.support.sweep import sweep, unannounced
from tests.support.thread import CHECK, conclusion, finding_id

DESCRIPTION = "Ally description"


def test_a_queue_draft_has_its_members_results(reviewer, model, open_pull):
    model.finds("broken")
    clear = open_pull({"a.py": "a = 1\n"}, settings="review:\n  drafts: true\n")
    blocked = open_pull({"bad.py": "broken = 1\n"})
    reviewer.settle()
    paid = len(model.requests)
    alone, both = open_queue_draft([clear]), open_queue_draft([clear, blocked])
    reviewer.settle()
    assert (conclusion(alone), conclusion(alone, DESCRIPTION)) == ("success", "success")
    assert (conclusion(both), f"#{blocked.number}" in both.check(CHECK).title) == ("failure", True)
    assert (len(model.requests), alone.comments, alone.reviews) == (paid, [], [])
    assert sweep(reviewer) == {}

    blocked.comment(f"/ally dismiss {finding_id(blocked.review_comments[0])} It is meant.")
    reviewer.settle()
    assert conclusion(both) == "success"


def test_nothing_else_passes_as_a_queue_draft(reviewer, open_pull):
    pr = open_pull({"a.py": "a = 1\n"})
    reviewer.settle()
    imitation, pushed_to, edited = (
        open_queue_draft([pr], author) for author in ("author", "mergify[bot]", "mergify[bot]")
    )
    reviewer.settle()
    unread, git = {"unread.py": "unread = 1\n"}, pr.repo.git
    pushed_to.push(unread)
    merge = git.show(edited.head)
    edited.force_push(to=git.commit(merge.parents, unread, merge.message, "author", merge.tree))
    reviewer.settle()
    assert conclusion(imitation) == "queued"
    for draft in (pushed_to, edited):
        assert conclusion(draft) == "failure"
        assert "not only clean merges" in draft.check(CHECK).summary

    pushed_to.ready()
    reviewer.settle()
    assert (conclusion(pushed_to), len(pushed_to.reviews)) == ("success", 1)


def test_a_merged_member_passes_only_if_the_base_has_its_work(reviewer, model, open_pull):
    model.finds("broken")
    reverted = open_pull({"bad.py": "broken = 1\n"})
    repo = reverted.repo
    repo.set_branch("side", repo.head)
    aside = open_pull({"aside.py": "broken = 2\n"}, base="side")
    first, second = open_pull({"a.py": "a = 1\n"}), open_pull({"b.py": "b = 1\n"})
    reviewer.settle()
    reverted.squash_merge()
    repo.commit("main", {"bad.py": None})
    reviewer.settle()
    again, elsewhere = open_queue_draft([reverted]), open_queue_draft([aside])
    reviewer.settle()
    aside.merge()
    with unannounced(repo.github):
        behind = open_queue_draft([first, second])
    first.squash_merge()
    reviewer.settle()
    sweep(reviewer)
    assert [conclusion(it) for it in (again, elsewhere, behind)] == [
        "failure",
        "failure",
        "success",
    ]

    reopened = repo.open_pull(head=reverted.head, branch="again")
    reviewer.settle()
    draft = open_queue_draft([reopened, second])
    reviewer.settle()
    assert (conclusion(draft), f"#{reopened.number}" in draft.check(CHECK).title) == (
        "failure",
        True,
    )


def test_a_blocker_in_the_drafts_own_review_counts(reviewer, model, open_pull):
    pr = open_pull({"bad.py": "broken = 1\n"})
    reviewer.settle()
    draft = open_queue_draft([pr])
    reviewer.settle()
    model.finds("broken")
    draft.comment("/ally full review")
    reviewer.settle()
    assert (len(draft.review_comments), conclusion(draft)) == (1, "failure")


def test_a_draft_keeps_its_group_for_as_long_as_it_is_open(reviewer, open_pull):
    pr = open_pull()
    reviewer.settle()
    first = open_queue_draft([pr])
    reviewer.settle()
    draft = pr.repo.open_pull(
        head=first.head, branch=f"{first.branch}0", author="mergify[bot]", draft=True
    )
    reviewer.settle()
    first.close()
    reviewer.settle()
    assert conclusion(draft) == "success"

    aged = tables.merge_groups.update().values(deadline=0)
    reviewer.database.write_now(lambda connection: connection.execute(aged))
    sweep(reviewer)
    pr.comment("/ally override It is urgent.")
    reviewer.settle()
    assert conclusion(draft) == "neutral"

    runs = len(pr.repo.check_runs[draft.head])
    draft.ready()
    reviewer.settle()
    assert (conclusion(draft), len(pr.repo.check_runs[draft.head])) == ("neutral", runs)


def test_an_override_passes_a_draft_until_its_next_push(ally, open_pull):
    draft = open_queue_draft([open_pull()])
    draft.push({"unread.py": "unread = 1\n"})
    ally.settle()
    assert conclusion(draft) == "failure"
    draft.comment("/ally override It is urgent.", by="maintainer")
    ally.settle()
    assert (conclusion(draft), conclusion(draft, DESCRIPTION)) == ("neutral", "neutral")
    draft.push({"unread.py": "unread = 2\n"})
    ally.settle()
    assert conclusion(draft) == "failure"


def test_an_exempt_member_brings_no_other_branch_with_it(ally, open_pull):
    side = open_pull({"bad.py": "broken = 1\n"}, settings="review:\n  exempt: {labels: [chore]}\n")
    member = open_pull({"a.py": "a = 1\n"}, base=side.branch, labels=["chore"])
    ally.settle()
    draft = open_queue_draft([member])
    ally.settle()
    assert (conclusion(member), conclusion(draft)) == ("skipped", "failure")


@pytest.mark.parametrize("announced", [True, False])
def test_a_draft_fails_once_its_base_drops_a_commit_that_it_holds(ally, open_pull, announced):
    pr = open_pull()
    repo, before = pr.repo, pr.repo.head
    repo.commit("main", {"unread.py": "unread = 1\n"})
    draft = open_queue_draft([pr])
    ally.settle()
    runs = len(repo.check_runs[draft.head])
    repo.commit("main", {"other.py": "other = 1\n"})
    ally.settle()
    assert (conclusion(draft), len(repo.check_runs[draft.head])) == ("neutral", runs)

    with nullcontext() if announced else unannounced(repo.github):
        repo.set_branch("main", before)
    ally.settle() if announced else sweep(ally)
    assert conclusion(draft) == "failure"


def test_a_draft_fails_once_its_base_reverts_a_merged_member(ally, open_pull):
    first, second = open_pull({"a.py": "a = 1\n"}), open_pull({"b.py": "b = 1\n"})
    draft = open_queue_draft([first, second])
    ally.settle()
    first.squash_merge()
    ally.settle()
    assert conclusion(draft) == "neutral"
    first.repo.commit("main", {"a.py": None})
    ally.settle()
    assert conclusion(draft) == "failure"
