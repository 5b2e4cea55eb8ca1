"""Replies, resolved threads, reactions and approvals, none of which names Ally."""

from app.commands.unaddressed import read_reply
from app.github.models import Account, Comment
from tests.support.server import until
from tests.support.thread import conclusion, finding_id, replies, reports, standing, verdict

ANSWERED = [
    "Why is this critical?",
    "why does this block",
    "How would I fix that?\r\n",
    "Thanks. What about `None`?",
    "Will fix. Should I use a lock here?",
    "Can you explain?",
    "> It fails.\n\nDoes it?",
    "これはなぜ重大ですか？",
    "This is wrong, because count is never zero.",
    "False positive: the caller holds the lock.",
    "Thanks, but the value cannot be null there.",
    "That's INTENTIONAL.",
    "Fair point, but it cannot happen here.",
    "How can we fix it?",
    "Not a bug, the list is sorted above.",
    "The caller already checks this.",
    "No, `count` is a fixed size.",
    "I don't think this applies.",
    "This is wrong, because the caller will handle None.",
    "This is wrong, since that is already done in `load`.",
    "False positive: the framework will update it.",
    "Thanks. This is a false positive.",
    "I never call it with None.",
    "Yes, that is intentional.",
]
IGNORED = [
    "",
    "Thanks!",
    "thanks, will fix",
    "Will fix, ok?",
    "👍",
    "?",
    "Done.",
    "No problem!",
    "Sorry, that was not intentional.",
    "It can never be empty, but I'll fix it anyway.",
    "Fixed in 9f2c41d, it can never be zero now.",
    "Good catch, my check was wrong.",
    "You're right, I always forget that.",
    "Already fixed.",
    "Thanks, I never noticed that.",
    "Thanks! I always forget this.",
    "Thanks, didn't think of that.",
    "Thanks, I did not see that.",
    "Thanks, already on it.",
    "Yep, that's wrong.",
    "Thanks, that was wrong.",
    "Will fix, because it is wrong.",
    "That is wrong, so we will fix it.",
    "I'll look at it tomorrow.",
    "@maintainer is this wrong?",
    "Why did we do it this way, @lead?",
    "Can you fix this before Friday?",
    "wdyt?",
    "> Why is this wrong?\n\nThanks",
    "See https://example.com/page?id=3",
    "```\nwhy = a ? b : c?\n```",
    "Dismiss handler is the culprit, will fix tomorrow",
]


def test_only_a_question_or_an_objection_wants_an_answer():
    def wants(body):
        author = Account(id=1, login="author")
        return read_reply(Comment(id=2, body=body, author=author, html_url="", in_reply_to_id=1))

    assert [body for body in ANSWERED if not wants(body)] == []
    assert [body for body in IGNORED if wants(body)] == []


def said_in(thread):
    return [it.body for it in thread.comments[1:] if it.user is it.github.app.bot]


def test_a_plain_reply_is_answered_and_talk_costs_nothing(reviewer, model, open_pull):
    model.finds("divide")
    model.finds("modulo", message="The remainder is lost.")
    pr = open_pull({"a.py": "count = 4\ndivide = 8 / count\n", "b.py": "modulo = 8 % 3\n"})
    reviewer.settle()
    first, second = sorted(pr.threads, key=lambda thread: thread.path)
    own = pr.review("", comments=[{"path": "a.py", "line": 1, "body": "Rename it."}]).comments[0]
    calls = len(model.requests)
    quiet = [
        pr.reply(second.comments[0], "Why is this a problem?", by="passer-by"),
        pr.reply(second.comments[0], "This is wrong. Why block?", by="agent[bot]"),
        pr.reply(second.comments[0], "Thanks, will fix.", by="author"),
        pr.reply(second.comments[0], "Why not do it today?", by="maintainer"),
        pr.reply(second.comments[0], "That is impossible, I am away.", by="author"),
        pr.reply(own, "Why?", by="author"),
        pr.reply(first.comments[0], "Why is this a problem?", by="agent[bot]"),
    ]
    reviewer.settle()
    assert (len(model.requests), pr.comments) == (calls, [])
    assert [said_in(it) for it in pr.threads] == [[], [], []]
    assert not any(it.reactions for it in quiet)

    model.answers("It can divide by zero.", "divide = 8")
    asked = pr.reply(first.comments[0], "Why is this a problem?", by="author")
    reviewer.settle()
    asked.edit("Why is this a problem here?")
    reviewer.settle()
    (answer,) = said_in(first)
    assert "It can divide by zero." in answer
    assert (len(model.asked("answer")), asked.reactions) == (1, ["eyes"])

    for cited, still_open in (("count > 0", 2), ("count = 4", 1)):
        model.answers("You are right.", cited, withdraw=True)
        pr.reply(first.comments[0], "This is wrong, because count is never zero.", by="author")
        reviewer.settle()
        assert verdict(standing(pr)[0])["important"] == still_open
    assert first.comments[0].body.startswith("**Withdrawn.**")


def test_a_resolved_thread_or_a_thumbs_down_gets_one_hint(ally, open_pull):
    pr = open_pull({f"{name}.py": f"print({name}_missing)\n" for name in "abcd"})
    ally.settle()
    resolved, disliked, fixed, disputed = sorted(pr.threads, key=lambda thread: thread.path)
    resolved.resolve("author")
    ally.settle()
    (hint,) = said_in(resolved)
    assert f"/ally dismiss {finding_id(resolved.comments[0])} <reason>" in hint

    resolved.resolve("author")
    for thread in (resolved, disliked):
        thread.comments[0].react("-1", by="author")
    pr.push({"c.py": "print(1)\n"})
    fixed.resolve("author")
    pr.reply(disputed.comments[0], "False positive.", by="author")
    ally.settle()
    assert [len(said_in(it)) for it in (resolved, disliked, fixed)] == [1, 1, 0]
    pr.reply(disputed.comments[0], "It really is a false positive.", by="author")
    ally.settle()
    assert (len(said_in(disputed)), pr.comments, conclusion(pr)) == (1, [], "failure")


def test_a_maintainer_reopens_a_finding(reviewer, model, open_pull):
    model.finds("danger")
    pr = open_pull({"new.py": "danger = 1\n"}, settings="review: {event: verdict}\n")
    reviewer.settle()
    comment = pr.review_comments[0]
    finding = finding_id(comment)
    pr.comment(f"/ally dismiss {finding} It is meant.")
    pr.push({"other.py": "value = 1\n"})
    pr.comment(f"/ally reopen {finding}", by="agent[bot]")
    pr.comment("/ally reopen")
    reviewer.settle()
    assert (conclusion(pr), reports(pr)[-1].state) == ("success", "APPROVED")
    assert any(f"can be reopened:\n\n- `{finding}`" in it.body for it in replies(pr))

    model.reset()
    calls = len(model.requests)
    pr.comment(f"/ally reopen {finding}")
    reviewer.settle()
    (report,) = standing(pr)
    assert (conclusion(pr), report.state) == ("failure", "CHANGES_REQUESTED")
    assert [it.kind for it in model.requests[calls:]] == ["rule"]  # Did the push fix it?
    assert "APPROVED" not in {it.state for it in pr.reviews}
    assert "Settled Findings" not in report.body
    assert (pr.review_comments, "Dismissed" in comment.body) == ([comment], False)

    # A review that began while it was dismissed must not pass it.
    pr.comment(f"/ally dismiss {finding} It is meant.")
    reviewer.settle()
    model.hold()
    calls = len(model.requests)
    pr.push({"other.py": "value = 2\n"})
    model.wait_for(calls + 1)
    pr.reply(comment, "/ally reopen")
    until(lambda: said_in(pr.threads[0]))
    model.release()
    reviewer.settle()
    assert conclusion(pr) == "failure"


def test_only_a_writers_approval_starts_an_outsiders_review(reviewer, model, open_pull):
    pr = open_pull({"new.py": "print(missing)\n"}, author="outsider", fork=True)
    pr.repo.grant("reader", "read")
    reviewer.settle()
    for by in ("reader", "passer-by", "agent[bot]"):
        pr.review("", by=by, event="APPROVE")
    pr.review("Looks odd.", event="REQUEST_CHANGES")
    pr.reply(pr.review_comments[0], "Why is this a problem?", by="maintainer")
    pr.reply(pr.review_comments[0], "This is wrong. Why?", by="outsider")
    reviewer.settle()
    assert (model.requests, pr.comments, said_in(pr.threads[0])) == ([], [], [])
    pr.review("", event="APPROVE")
    reviewer.settle()
    assert len(model.asked("review")) == 1
    assert "AWAITING_MAINTAINER" not in standing(pr)[0].body


def test_an_unknown_verb_is_called_unknown_and_can_be_corrected(reviewer, model, open_pull):
    pr = open_pull(draft=True)
    typo = pr.comment("/ally reveiw please")
    pr.comment("/ally frobnicate")
    reviewer.settle()
    near, far = sorted((it.body for it in replies(pr)), reverse=True)
    assert "`reveiw` is not a command" in near and "\n/ally review\n" in near
    assert "`frobnicate` is not a command" in far and "\n/ally help\n" in far
    assert (model.requests, typo.reactions) == ([], [])
    typo.edit("/ally review please")
    reviewer.settle()
    assert conclusion(pr) == "success"


def test_an_approval_that_also_pauses_gives_an_outsider_no_model(reviewer, model, open_pull):
    pr = open_pull(author="outsider", fork=True)
    pr.review("/ally pause", event="APPROVE")
    reviewer.settle()
    pr.comment("/ally review", by="outsider")
    reviewer.settle()
    assert model.requests == []
