"""Dismissing, overriding, remembering and asking."""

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
    pr.comment(f"@ally dismiss {finding} the host injects this name")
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
    pr.reply(pr.review_comments[0], "Dismiss: the host injects it.")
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
    pr.comment(f"/ally track {finding} #12")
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


def test_an_override_does_not_pass_a_head_that_was_pushed_after_it(ally, github, blocked):
    pr, _ = blocked()
    github.webhooks.hold()
    pr.comment("/ally override I have read it")
    pr.push({"other.py": "print(unseen)\n"})
    pr.updated_at += 5
    github.webhooks.release()
    ally.settle()
    assert conclusion(pr) == "failure"
    assert "head moved" in replies(pr)[0].body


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
