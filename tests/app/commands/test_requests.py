"""Asking for a review in a comment."""

import json
from pathlib import Path

from tests.support.thread import CHECK, conclusion, replies, reports, reviewed_head, standing

CASES = Path(__file__).parents[2] / "cases" / "mentions.jsonl"


def test_each_example_comment_is_taken_or_left_as_labelled(ally, open_pull):
    pr = open_pull()
    cases = [json.loads(line) for line in CASES.read_text("utf-8").splitlines()]
    comments = [pr.comment(case["body"]) for case in cases]
    ally.settle()
    for case, comment in zip(cases, comments, strict=True):
        expected = case["expect"]
        assert bool(comment.reactions) == (expected["action"] != "none"), case["id"]
        if expected["sha"]:
            assert any(expected["sha"] in reply.body for reply in replies(pr)), case["id"]


def test_a_request_for_a_reviewed_head_is_answered_once_with_a_link(reviewer, model, open_pull):
    pr = open_pull()
    reviewer.settle()
    for _ in range(2):
        pr.comment("@ally re-review at head")
    reviewer.settle()
    (reply,) = replies(pr)
    assert f"pullrequestreview-{pr.reviews[0].id}" in reply.body
    assert (len(pr.reviews), len(model.requests)) == (1, 1)


def test_new_focus_supersedes_the_report_and_is_answered(reviewer, model, open_pull):
    pr = open_pull()
    reviewer.settle()
    model.answers("It is a constant, so it cannot.", "value = 1", question="Can it overflow?")
    for _ in range(2):
        pr.comment("@ally review. Focus: can the value overflow?")
        reviewer.settle()
    assert len(reports(pr)) == 2
    (report,) = standing(pr)
    assert "It is a constant" in report.body


def test_focus_survives_a_push_that_overtakes_its_review(reviewer, model, open_pull):
    model.hang(times=1)
    pr = open_pull(draft=True)
    pr.comment("@ally review, focusing on whether the value can overflow")
    pr.ready()
    model.wait_for(1)
    pr.push({"new.py": "value = 2\n"})
    reviewer.settle()
    assert "overflow" in model.asked("focus")[-1].prompt
    assert "value = 2" in model.asked("focus")[-1].prompt


def test_a_sha_from_elsewhere_gets_the_current_head(ally, open_pull):
    pr = open_pull(draft=True)
    pr.comment(f"@ally review {pr.repo.head}")
    ally.settle()
    assert pr.head in replies(pr)[0].body
    assert pr.reviews == []


def test_an_earlier_commit_is_labelled_and_never_touches_the_heads_check(ally, open_pull):
    pr = open_pull({"new.py": "print(missing)\n"}, draft=True)
    earlier = pr.head
    pr.push({"new.py": "print(1)\n"})
    pr.ready()
    ally.settle()
    writes = list(pr.check(CHECK).history)
    for _ in range(2):
        pr.comment(f"@ally review {earlier[:8]}")
        ally.settle()
    current, old = standing(pr)
    assert (reviewed_head(current), reviewed_head(old)) == (pr.head, earlier)
    assert "Not current" in old.body
    assert (pr.check(CHECK).history, pr.review_comments) == (writes, [])
    pr.push({"other.py": "value = 1\n"})
    ally.settle()
    assert "Prior Findings" not in current.body


def test_the_apps_own_account_can_ask_but_its_output_cannot(ally, github, open_pull):
    pr = open_pull(draft=True)
    pr.comment("/ally help")
    ally.settle()
    assert (len(replies(pr)), pr.reviews) == (1, [])
    pr.comment("@ally-review please review", by=github.app.bot)
    ally.settle()
    assert len(pr.reviews) == 1


def test_bots_get_three_paid_requests_a_head_and_no_conversation(reviewer, model, open_pull):
    pr = open_pull()
    reviewer.settle()
    for _ in range(6):
        pr.comment("/ally retry", by="helper[bot]")
        pr.comment("/ally help", by="helper[bot]")
        reviewer.settle()
    assert (len(model.requests), len(replies(pr))) == (4, 2)
    pr.comment("/ally retry")
    reviewer.settle()
    assert len(model.requests) == 5


def test_an_edit_counts_only_when_its_author_adds_a_command(ally, open_pull):
    pr = open_pull(draft=True)
    typo = pr.comment("@aly review")
    typo.edit("@ally review this", by="author")
    ally.settle()
    assert pr.reviews == []
    typo.edit("@aly review")
    typo.edit("@ally review")
    ally.settle()
    typo.edit("@ally retry")
    ally.settle()
    assert len(pr.reviews) == 1


def test_pause_holds_later_heads_until_resume(ally, open_pull):
    pr = open_pull()
    ally.settle()
    pr.comment("/ally pause", by="author")
    pr.push({"new.py": "print(missing)\n"})
    ally.settle()
    assert (len(pr.reviews), conclusion(pr)) == (1, "queued")
    pr.comment("/ally resume", by="author")
    ally.settle()
    assert conclusion(pr) == "failure"


def test_config_shows_what_is_in_force(ally, open_pull):
    pr = open_pull(settings="review:\n  effort: thorough\n")
    pr.comment("@ally config")
    ally.settle()
    assert "effort: thorough" in replies(pr)[0].body


def test_a_comment_on_an_issue_is_ignored(ally, open_pull):
    issue = open_pull().repo.open_issue()
    issue.comment("/ally review")
    ally.settle()
    assert (len(issue.comments), issue.comments[0].reactions) == (1, [])


def test_a_command_in_a_reviews_summary_is_carried_out(ally, open_pull):
    pr = open_pull(draft=True)
    pr.review("Looks fine so far.\n\n/ally review")
    ally.settle()
    assert len(reports(pr)) == 1


def test_a_push_does_not_undo_a_request_on_a_draft(reviewer, model, open_pull):
    model.hang(times=1)
    pr = open_pull(draft=True)
    pr.comment("/ally review")
    model.wait_for(1)
    pr.push({"new.py": "value = 2\n"})
    reviewer.settle()
    assert [reviewed_head(it) for it in reports(pr)] == [pr.head]
    pr.push({"new.py": "value = 3\n"})
    reviewer.settle()
    assert conclusion(pr) == "queued"


def test_a_request_waits_for_the_description_to_pass(ally, open_pull):
    pr = open_pull(body="", settings="review: {auto: false}\ndescription: {gate_review: true}\n")
    pr.comment("/ally review", by="helper[bot]")
    ally.settle()
    assert reports(pr) == []
    pr.edit(body="Adds a value.")
    ally.settle()
    assert len(reports(pr)) == 1


def test_a_request_is_not_answered_with_a_report_made_under_other_rules(ally, open_pull):
    pr = open_pull({"new.py": "print(missing)\n"}, settings="review:\n  block_on: never\n")
    ally.settle()
    pr.repo.commit("main", {".github/ally.yml": None})
    pr.comment("/ally review")
    ally.settle()
    assert conclusion(pr) == "failure"


def test_a_request_after_a_model_is_turned_on_reaches_it(start_ally, model, open_pull):
    before = start_ally()
    pr = open_pull()
    before.settle()
    before.stop()
    after = start_ally(**model.env)
    pr.comment("/ally review")
    after.settle()
    assert conclusion(pr) == "success"


def test_asking_again_past_a_cap_adds_no_report(start_ally, model, open_pull):
    ally = start_ally(**model.env, ALLY_CAP_PULL_REQUEST_TOKENS=1000)
    pr = open_pull()
    for _ in range(3):
        ally.settle()
        pr.comment("/ally review")
    ally.settle()
    assert (len(reports(pr)), len(replies(pr))) == (1, 1)


def test_a_pause_that_is_retried_does_not_undo_a_later_resume(start_ally, github, open_pull):
    ally = start_ally(ALLY_RETRY_DELAY=1)
    pr = open_pull()
    ally.settle()
    github.fail("GET", r"/permission$", 502, times=4)
    pr.comment("/ally pause")
    pr.comment("/ally resume")
    ally.settle()
    pr.push({"new.py": "value = 2\n"})
    ally.settle()
    assert conclusion(pr) == "neutral"
