"""A commit has one check, however many pull requests it is the head of."""

from tests.support.thread import CHECK, conclusion, finding_id


def test_a_fork_with_the_same_change_shares_its_verdict(reviewer, model, open_pull):
    model.finds("danger")
    ours = open_pull({"new.py": "danger = 1\n"})
    reviewer.settle()
    asked = len(model.requests)
    ours.repo.open_pull(head=ours.head, fork=True, body="")
    reviewer.settle()
    assert conclusion(ours) == "failure"
    ours.comment(f"/ally dismiss {finding_id(ours.review_comments[0])} only a name")
    reviewer.settle()
    assert (conclusion(ours), conclusion(ours, "Ally description")) == ("success", "success")
    assert len(model.requests) == asked
    ours.close()
    reviewer.settle()
    assert conclusion(ours) not in ("success", "neutral", "skipped")


def test_an_override_passes_the_change_in_every_pull_request(ally, open_pull):
    ours = open_pull({"new.py": "print(missing)\n"})
    ours.repo.open_pull(head=ours.head, body="The same commit.")
    ours.comment("/ally override the name is injected")
    ally.settle()
    assert conclusion(ours) == "neutral"


def test_another_change_holds_the_check_and_is_named(reviewer, open_pull):
    parent = open_pull({"parent.py": "value = 1\n"})
    ours = open_pull({"child.py": "value = 2\n"}, base=parent.branch)
    theirs = ours.repo.open_pull(head=ours.head, fork=True, body="Both changes.")
    reviewer.settle()
    check = ours.check(CHECK)
    assert (check.conclusion, check.title.split(":")[0]) == (None, f"Held by #{theirs.number}")
    assert "`/ally override REASON` there, or close it" in check.summary
    theirs.comment("/ally override both parts were reviewed")
    reviewer.settle()
    assert conclusion(ours) == "neutral"
