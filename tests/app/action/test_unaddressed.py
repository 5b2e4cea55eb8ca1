"""What people say without naming Ally, where GitHub starts no run for some of it."""

from tests.app.action.pulls import FAULT, open_pull


def test_a_plain_reply_is_answered_and_a_resolved_thread_is_noticed_later(action, repo, model):
    model.finds(FAULT)
    model.answers("An empty cart divides by zero.", evidence="def mean")
    pr = open_pull(repo)
    action()
    (thread,) = pr.threads
    pr.reply(thread.comments[0], "Why is this a problem?", by="author")
    action()
    assert "An empty cart divides by zero." in thread.comments[-1].body
    thread.resolve("author")
    for number in range(2):
        pr.push({"other.py": f"LIMIT = {number}\n"})
        assert action().outputs["verdict"] == "blocked"
        assert ["still blocks" in it.body for it in thread.comments[2:]] == [False, True]
    assert len(model.asked("answer")) == 1
    assert sum("Consolidated PR Review" in it.body for it in pr.reviews) == 1


def test_the_next_run_takes_a_writers_approval_of_a_fork(action, repo, model):
    pr = repo.open_pull({"new.py": "value = 1\n"}, author="outsider", fork=True, body="Adds one.")
    action()
    for by, verdict in (("passer-by", "pending"), ("maintainer", "clear")):
        assert model.requests == []
        pr.review("", by=by, event="APPROVE")
        pr.label(by)
        assert action().outputs["verdict"] == verdict
