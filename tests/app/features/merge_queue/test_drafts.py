"""Mergify's queue draft is a merge group."""

from tests.support.github.merge_queue import open_queue_draft
from tests.support.sweep import sweep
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
