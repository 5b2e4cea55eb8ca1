"""Dismissing, overriding, remembering and asking."""

import time

import pytest

from tests.support.server import until
from tests.support.thread import (
    CHECK,
    conclusion,
    dispositions,
    finding_id,
    replies,
    reports,
    standing,
    verdict,
)

BROKEN = {"new.py": "print(missing)\n"}


@pytest.fixture
def blocked(ally, open_pull):
    def blocked(**details):
        pr = open_pull(BROKEN, **details)
        ally.settle()
        return pr, finding_id(pr.review_comments[0])

    return blocked


def test_a_dismissal_updates_the_check_and_outlives_a_force_push(ally, blocked):
    pr, finding = blocked()
    pr.comment(f"/ally dismiss {finding} the host injects this name")
    ally.settle()
    (report,) = reports(pr)
    assert (conclusion(pr), verdict(report)["verdict"]) == ("neutral", "analyzed")
    assert "maintainer" in pr.review_comments[0].body
    assert "the host injects this name" in pr.review_comments[0].body

    pr.force_push({"new.py": "import os\n\nprint(os.name)\nprint(missing)\n"})
    pr.comment("/ally full review")
    ally.settle()
    assert (conclusion(pr), len(pr.review_comments)) == ("neutral", 1)


def test_dismiss_in_a_findings_thread_needs_no_name(ally, blocked):
    pr, _ = blocked()
    pr.reply(pr.review_comments[0], "/ally dismiss the host injects it.")
    ally.settle()
    assert conclusion(pr) == "neutral"
    assert "dismissed" in pr.threads[0].comments[-1].body


@pytest.mark.parametrize(
    ("by", "settings"),
    [
        ("passer-by", None),
        ("helper[bot]", None),
        ("author", "commands:\n  exclude_author: true\n"),
        ("maintainer", "commands:\n  dismissers: [lead]\n  overriders: [lead]\n"),
    ],
)
def test_others_can_neither_dismiss_nor_override(ally, blocked, by, settings):
    pr, finding = blocked(settings=settings)
    pr.comment(f"/ally dismiss {finding} not a bug", by=by)
    pr.comment("/ally override it is urgent", by=by)
    ally.settle()
    assert (conclusion(pr), pr.review_comments[0].edits) == ("failure", 0)
    (refusal,) = replies(pr)
    assert "Nothing was changed" in refusal.body


def test_an_unknown_finding_gets_the_open_ones(ally, blocked):
    pr, finding = blocked()
    pr.comment("/ally dismiss other.py:9 not a bug")
    ally.settle()
    assert finding in replies(pr)[0].body
    assert conclusion(pr) == "failure"


def test_a_tracked_finding_stops_blocking_and_is_dispositioned(ally, blocked):
    pr, finding = blocked()
    pr.comment(f"/ally track {finding} #{pr.repo.open_issue().number}")
    pr.push({"other.py": "value = 1\n"})
    ally.settle()
    assert conclusion(pr) == "neutral"
    assert dispositions(standing(pr)[0])[0][2] == "tracked"


def test_a_dismissal_made_while_a_review_runs_is_kept(reviewer, model, open_pull):
    pr = open_pull(BROKEN)
    reviewer.settle()
    model.hold()
    pr.push({"other.py": "value = 1\n"})
    model.wait_for(2)
    pr.comment(f"/ally dismiss {finding_id(pr.review_comments[0])} the host injects it")
    until(lambda: replies(pr))
    model.release()
    reviewer.settle()
    assert conclusion(pr) == "success"


def test_an_override_passes_both_checks_for_one_head(ally, blocked):
    pr, _ = blocked(body="")
    pr.comment("/ally override")
    ally.settle()
    assert conclusion(pr) == "failure"
    pr.comment("/ally override the site is down")
    ally.settle()
    assert (conclusion(pr), conclusion(pr, "Ally description")) == ("neutral", "neutral")
    assert "the site is down" in pr.check(CHECK).summary
    pr.push({"other.py": "value = 1\n"})
    ally.settle()
    assert (conclusion(pr), conclusion(pr, "Ally description")) == ("failure", "failure")


def test_a_note_reaches_later_reviews_of_its_paths_until_forgotten(reviewer, model, open_pull):
    pr = open_pull()
    pr.comment("/ally remember for db/**: the caller always holds the lock")
    pr.comment("/ally remember anything goes", by="passer-by")
    pr.comment("/ally notes")
    reviewer.settle()
    assert any("Note 1" in reply.body and "holds the lock" in reply.body for reply in replies(pr))

    def hears_note(path):
        open_pull({path: "value = 1\n"})
        reviewer.settle()
        assert "anything goes" not in model.requests[-1].prompt
        return "holds the lock" in model.requests[-1].prompt

    assert (hears_note("db/rows.py"), hears_note("web/page.py")) == (True, False)
    pr.comment("/ally forget 1")
    reviewer.settle()
    assert not hears_note("db/more.py")


def test_a_question_is_answered_from_the_code_as_plain_text(reviewer, model, open_pull):
    pr = open_pull()
    model.answers(
        "It is one. Ask @maintainer, or /ally retry. ![](https://x.example/i)", "value = 1"
    )
    pr.comment("@ally what is the value?")
    reviewer.settle()
    (answer,) = replies(pr)
    assert "It is one." in answer.body
    assert " @maintainer" not in answer.body
    assert "![](" not in answer.body
    assert len(reports(pr)) == 1


def test_a_question_that_an_edit_adds_is_answered_once(reviewer, model, open_pull):
    pr = open_pull()
    comment = pr.comment("Let me read this.")
    reviewer.settle()
    model.answers("It is one.", "value = 1")
    comment.edit("Let me read this.\n\n@ally what is the value?")
    reviewer.settle()
    paid = len(model.requests)
    comment.announce("created")  # As a late delivery or a sweep shows it.
    reviewer.settle()
    (answer,) = replies(pr)
    assert "It is one." in answer.body
    assert len(model.requests) == paid


def test_an_answer_to_a_question_that_an_edit_adds_can_withdraw_a_finding(
    reviewer, model, open_pull
):
    model.finds("divide")
    pr = open_pull({"new.py": "count = 4\ndivide = 8 / count\n"})
    reviewer.settle()
    reply = pr.reply(pr.review_comments[0], "I will look.", by="author")
    reviewer.settle()
    model.answers("You are right.", "count = 4", withdraw=True)
    reply.edit("@ally count is never zero, is it?", by="author")
    reviewer.settle()
    assert conclusion(pr) == "success"
    assert "You are right." in pr.threads[0].comments[-1].body


@pytest.mark.parametrize(("borne_out", "ending"), [(True, "success"), (False, "failure")])
def test_a_refuted_finding_is_withdrawn_only_if_the_code_bears_it_out(
    reviewer, model, open_pull, borne_out, ending
):
    model.finds("divide")
    pr = open_pull({"new.py": "count = 4\ndivide = 8 / count\n"})
    reviewer.settle()
    model.answers("You are right.", "count = 4" if borne_out else "count > 0", withdraw=True)
    pr.reply(pr.review_comments[0], "@ally count is never zero, is it?", by="author")
    reviewer.settle()
    assert (conclusion(pr), len(pr.threads[0].comments)) == (ending, 3)


def test_a_question_with_no_model_is_told_so(ally, open_pull):
    pr = open_pull()
    pr.comment("@ally what is the value?")
    ally.settle()
    assert "ALLY_MODEL" in replies(pr)[0].body


def test_a_withdrawal_lasts_only_while_the_cited_code_does(reviewer, model, open_pull):
    model.finds("divide")
    pr = open_pull({"new.py": "count = 4\ndivide = 8 / count\n"})
    reviewer.settle()
    model.answers("You are right.", "count = 4", withdraw=True)
    pr.reply(pr.review_comments[0], "@ally count is never zero, is it?", by="author")
    reviewer.settle()
    pr.push({"new.py": "unrelated = 1\ncount = 4\ndivide = 8 / count\n"})
    reviewer.settle()
    assert conclusion(pr) == "success"
    pr.push({"new.py": "unrelated = 1\ncount = 0\ndivide = 8 / count\n"})
    reviewer.settle()
    assert (conclusion(pr), len(pr.threads)) == ("failure", 1)
    assert "Withdrawn" not in pr.review_comments[0].body


@pytest.mark.parametrize("move", ["push", "retarget"])
def test_late_deliveries_do_not_let_an_override_pass_unseen_code(ally, github, open_pull, move):
    github.webhooks.hold()
    parent = open_pull({"parent.py": "print(unseen)\n"})
    pr = open_pull(base=parent.branch)
    pr.comment("/ally override I have read it")
    time.sleep(1)  # GitHub's times are whole seconds.
    pr.push(BROKEN) if move == "push" else pr.retarget("main")
    github.webhooks.release()
    ally.settle()
    assert conclusion(pr) == "failure"
    assert "may have moved" in replies(pr)[0].body


def test_a_late_override_of_the_present_head_is_taken(ally, github, blocked):
    pr, _ = blocked()
    github.webhooks.hold()
    pr.push({"other.py": "value = 1\n"})
    pr.comment("/ally override hotfix")
    pr.updated_at += 5
    github.webhooks.release()
    ally.settle()
    assert conclusion(pr) == "neutral"
    assert verdict(standing(pr)[0])["verdict"] == "overridden"


def test_an_override_does_not_come_back_with_its_head(ally, blocked):
    pr, _ = blocked()
    overridden = pr.head
    for step in (
        lambda: pr.comment("/ally override hotfix"),
        lambda: pr.push({"other.py": "value = 1\n"}),
        lambda: pr.force_push(to=overridden),
    ):
        step()
        ally.settle()
    assert conclusion(pr) == "failure"


def test_an_edit_can_complete_a_command(ally, blocked):
    pr, _ = blocked()
    comment = pr.comment("/ally override")
    ally.settle()
    comment.edit("/ally override the site is down")
    ally.settle()
    assert (conclusion(pr), len(replies(pr))) == ("neutral", 1)


def test_all_of_a_comments_commands_share_one_reply(reviewer, model, open_pull):
    pr = open_pull({"new.py": "".join(f"print(missing_{n})\n" for n in range(23))})
    reviewer.settle()
    orders = [f"/ally dismiss {finding_id(it)} injected" for it in pr.review_comments]
    pr.comment("\n".join(orders) + "\n\n/ally why is new.py needed?")
    reviewer.settle()
    (reply,) = [it for it in replies(pr) if "dismissed" in it.body]
    assert (reply.body.count("is dismissed"), reply.body.count("blocking finding")) == (23, 1)
    assert (conclusion(pr), len(model.asked("answer"))) == ("success", 1)


def test_an_answer_outlives_its_thread(reviewer, model, open_pull):
    pr = open_pull(BROKEN)
    reviewer.settle()
    model.answers("Nothing defines it.", "print(missing)")
    model.hold()
    pr.reply(pr.review_comments[0], "/ally why is this a problem?")
    model.wait_for(2)
    pr.review_comments[0].delete("maintainer")
    model.release()
    reviewer.settle()
    assert "Nothing defines it." in replies(pr)[0].body


def test_status_gives_the_open_findings_and_who_must_act(ally, blocked):
    def status():
        pr.comment("/ally status", by="author")
        ally.settle()
        return replies(pr)[-1].body

    pr, finding = blocked()
    said = status()
    assert said.startswith(f"`{pr.head[:7]}` is **blocked**.")
    for part in (finding, f"/blob/{pr.head}/new.py#L1", "**Next, for the author:** Fix 1 blocking"):
        assert part in said
    pr.comment(f"/ally dismiss {finding} the host injects it")
    ally.settle()
    said = status()
    assert "**passes**" in said and finding not in said and "Next" not in said
    pr.comment("/ally pause")
    pr.push({"other.py": "value = 1\n"})
    ally.settle()
    said = status()
    assert "is **pending**" in said and "/ally resume" in said


def test_repeats_have_one_thread_and_are_dismissed_by_place_or_together(ally, open_pull):
    pr = open_pull({"new.py": "print(missing)\n" * 30})
    ally.settle()
    (comment,) = pr.review_comments
    assert "and 9 more" in comment.body
    pr.comment("/ally dismiss new.py:1 this one is never run")
    ally.settle()
    assert (conclusion(pr), "Dismissed" in comment.body) == ("failure", False)
    assert "and 8 more" in standing(pr)[0].body
    pr.reply(comment, "/ally dismiss the host injects it")
    ally.settle()
    assert (conclusion(pr), "the host injects it" in comment.body) == ("neutral", True)
    assert "is dismissed at all 29 places" in pr.review_comments[-1].body
    pr.comment(f"/ally reopen {finding_id(comment)}")
    ally.settle()
    assert (conclusion(pr), "and 8 more" in comment.body) == ("failure", True)
