"""A commit has one check, however many pull requests it is the head of."""

from tests.support.sweep import unannounced
from tests.support.thread import BODY, CHECK, conclusion, finding_id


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


def test_a_shared_verdict_passes_the_queue_and_a_pause_hides_no_blocker(reviewer, model, open_pull):
    ours = open_pull({"new.py": "danger = 1\n"})
    theirs = ours.repo.open_pull(head=ours.head, fork=True, body=BODY)
    reviewer.settle()
    group = theirs.enqueue()
    reviewer.settle()
    assert conclusion(group) == "success"
    group.dequeue()

    model.finds("danger")
    for command in ("full review", "pause"):
        theirs.comment(f"/ally {command}")
        reviewer.settle()
        assert conclusion(ours) == "failure"


def test_an_override_of_what_the_change_was_passes_no_other(ally, github, open_pull):
    repo = open_pull(draft=True).repo
    clean = repo.head
    repo.commit("main", {"dropped.py": "print(missing)\n"})
    first = open_pull({"own.py": "value = 1\n"})
    first.comment("/ally override a one-line hotfix")
    ally.settle()
    with unannounced(github):
        repo.set_branch("main", clean)
    second = repo.open_pull(head=first.head, body=BODY)
    ally.settle()
    assert conclusion(second) == "failure"


def test_a_waiting_one_shares_a_verdict_only_while_its_change_is_the_same(ally, open_pull):
    repo = open_pull(draft=True).repo
    clean = repo.head
    stack = repo.set_branch("stack", repo.commit("main", {"unread.py": "value = 1\n"}))
    repo.commit("main", {"read.py": "value = 2\n"})
    paused = open_pull({"own.py": "value = 3\n"})
    repo.open_pull(head=paused.head, base="stack", body=BODY)
    ally.settle()
    paused.comment("/ally pause")
    ally.settle()
    for tip, expected in ((stack, "neutral"), (clean, "queued")):
        repo.set_branch("main", tip)
        ally.settle()
        assert conclusion(paused) == expected
