"""Which events bring a review."""

import pytest

from tests.support.server import until
from tests.support.thread import CHECK, conclusion, replies, reports, reviewed_head, standing


def test_an_opened_pull_request_gets_one_report_and_a_check(reviewer, open_pull):
    pr = open_pull()
    reviewer.settle()
    (report,) = pr.reviews
    assert (reviewed_head(report), report.commit_id, report.state) == (
        pr.head,
        pr.head,
        "COMMENTED",
    )
    assert "Approve this exact head" in report.body
    assert conclusion(pr) == "success"
    assert pr.comments == []


def test_a_new_defect_blocks_at_its_line_and_an_old_one_is_not_reported(ally, open_pull):
    old = "def run():\n    return old_mistake\n"
    pr = open_pull({"app.py": old + "\n\nprint(new_mistake)\n"}, base_files={"app.py": old})
    ally.settle()
    (comment,) = pr.review_comments
    assert (comment.path, comment.line) == ("app.py", 5)
    assert "old_mistake" not in pr.reviews[0].body
    assert conclusion(pr) == "failure"


def test_without_a_model_the_check_is_neutral_and_the_report_says_why(ally, open_pull):
    pr = open_pull()
    ally.settle()
    assert conclusion(pr) == "neutral"
    assert "ALLY_MODEL" in pr.reviews[0].body
    assert "Approve" not in pr.reviews[0].body


@pytest.mark.parametrize("release", [lambda pr: pr.ready(), lambda pr: pr.comment("/ally review")])
def test_a_draft_waits_until_it_is_ready_or_asked_for(ally, open_pull, release):
    pr = open_pull(draft=True)
    ally.settle()
    assert (pr.reviews, conclusion(pr)) == ([], "queued")
    assert "draft" in pr.check(CHECK).title
    release(pr)
    ally.settle()
    assert (len(pr.reviews), conclusion(pr)) == (1, "neutral")


def test_closing_cancels_and_reopening_reviews(reviewer, model, open_pull):
    model.hold()
    pr = open_pull()
    model.wait_for(1)
    pr.close()
    reviewer.settle()
    until(lambda: model.in_flight == 0)
    assert pr.reviews == []
    assert all(run.status == "completed" for run in pr.repo.check_runs[pr.head])
    model.release()
    pr.reopen()
    reviewer.settle()
    assert (len(pr.reviews), conclusion(pr)) == (1, "success")


def test_reopening_a_reviewed_head_posts_nothing(reviewer, model, open_pull):
    pr = open_pull()
    reviewer.settle()
    pr.close()
    reviewer.settle()
    pr.reopen()
    reviewer.settle()
    assert (len(pr.reviews), pr.reviews[0].edits, pr.comments) == (1, 0, [])
    assert (len(model.requests), conclusion(pr)) == (1, "success")


def test_a_new_base_resets_the_check(reviewer, model, open_pull):
    model.finds("danger")
    parent = open_pull({"parent.py": "danger = 1\n"})
    child = open_pull({"child.py": "value = 1\n"}, base=parent.branch)
    reviewer.settle()
    assert conclusion(child) == "success"
    model.hold()
    child.retarget("main")
    until(lambda: conclusion(child) == "in_progress")
    model.release()
    reviewer.settle()
    assert conclusion(child) == "failure"


def test_a_head_pushed_back_to_an_earlier_one_is_judged_again(ally, open_pull):
    pr = open_pull({"new.py": "print(missing)\n"})
    ally.settle()
    broken = pr.head
    pr.push({"new.py": "print(1)\n"})
    ally.settle()
    pr.force_push(to=broken)
    ally.settle()
    assert [reviewed_head(it) for it in standing(pr)] == [broken]
    assert (conclusion(pr), len(pr.review_comments)) == ("failure", 1)


def test_late_deliveries_do_not_bring_back_an_old_head(ally, github, open_pull):
    github.webhooks.hold()
    pr = open_pull()
    pr.push({"new.py": "value = 2\n"})
    pr.push({"new.py": "value = 3\n"})
    github.webhooks.release(reverse=True)
    ally.settle()
    assert [reviewed_head(it) for it in reports(pr)] == [pr.head]


def test_the_rerun_button_reads_the_head_again_even_on_a_fork(reviewer, model, open_pull, github):
    pr = open_pull(fork=True, author="author")
    reviewer.settle()
    pr.rerun_check(CHECK)
    reviewer.settle()
    assert (len(model.requests), len(reports(pr)), len(standing(pr))) == (2, 2, 1)


def test_a_review_request_to_an_alias_counts_as_asking(ally, open_pull):
    pr = open_pull(settings="review:\n  auto: false\n  request_aliases: [Review-Account]\n")
    for login in ("review-account", "colleague"):
        pr.repo.grant(login, "write")
    pr.request_review("colleague")
    ally.settle()
    assert (pr.reviews, conclusion(pr)) == ([], "queued")
    pr.request_review("review-account")
    ally.settle()
    assert len(pr.reviews) == 1


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ("exempt: {labels: [No-Review]}", "no-review"),
        ("exempt: {authors: [author]}", "author"),
        ("exempt: {base_branches: ['ma*']}", "main"),
        ("ignore: ['*.py']", "ignored"),
    ],
)
def test_an_exempt_pull_request_is_skipped_with_the_reason(ally, open_pull, settings, reason):
    pr = open_pull(settings=f"review:\n  {settings}\n", labels=["no-review"])
    ally.settle()
    assert (pr.reviews, replies(pr), conclusion(pr)) == ([], [], "skipped")
    assert reason in pr.check(CHECK).summary


def test_removing_the_exempting_label_brings_the_review(ally, open_pull):
    settings = "review:\n  exempt: {labels: [skip]}\n"
    pr = open_pull({"new.py": "print(missing)\n"}, settings=settings, labels=["skip"])
    ally.settle()
    pr.unlabel("skip")
    ally.settle()
    assert conclusion(pr) == "failure"


def test_a_commit_shows_the_worst_verdict_of_the_pull_requests_that_share_it(ally, open_pull):
    parent = open_pull({"parent.py": "print(missing)\n"})
    clean = open_pull({"child.py": "value = 1\n"}, base=parent.branch)
    ally.settle()
    assert conclusion(clean) == "neutral"
    whole = clean.repo.open_pull(head=clean.head, body="Both changes.")
    ally.settle()
    assert conclusion(clean) == "failure"
    whole.close()
    ally.settle()
    assert conclusion(clean) == "neutral"
