"""One head, one report, whatever goes wrong."""

import pytest

from tests.support.server import until
from tests.support.thread import CHECK, conclusion, replies, reports, reviewed_head, standing

BROKEN = {"new.py": "print(missing)\n"}


def test_one_delivery_twice_gives_one_report(reviewer, github, model, open_pull):
    pr = open_pull()
    opened = github.webhooks.last("pull_request", "opened")
    github.webhooks.redeliver(opened)
    reviewer.settle()
    github.webhooks.redeliver(opened)
    reviewer.settle()
    assert (len(pr.reviews), len(model.requests)) == (1, 1)


def test_five_requests_at_once_give_one_report(reviewer, github, model, open_pull):
    pr = open_pull(draft=True)
    github.webhooks.parallel = 5
    asks = [pr.comment(f"@ally please review exact head {pr.head}") for _ in range(5)]
    reviewer.settle()
    assert (len(pr.reviews), len(model.requests)) == (1, 1)
    assert all(ask.reactions == ["eyes"] for ask in asks)
    assert len(replies(pr)) <= 1


def test_a_push_during_a_review_stops_it_and_leaves_no_report(reviewer, model, open_pull):
    model.hang(times=1)
    pr = open_pull()
    model.wait_for(1)
    until(lambda: pr.check(CHECK))
    old = pr.head
    pr.push({"new.py": "value = 2\n"})
    reviewer.settle()
    assert [reviewed_head(it) for it in pr.reviews] == [pr.head]
    assert model.in_flight == 0
    assert pr.check(CHECK, old).conclusion == "cancelled"


def test_a_push_whose_delivery_is_lost_is_noticed_before_posting(
    reviewer, github, model, open_pull
):
    model.hold()
    pr = open_pull()
    model.wait_for(1)
    with github.webhooks.dropped():
        pr.push({"new.py": "value = 2\n"})
    model.release()
    reviewer.settle()
    assert [reviewed_head(it) for it in pr.reviews] == [pr.head]


def test_a_report_that_lands_late_points_to_the_current_one(ally, github, open_pull):
    in_flight = github.gate("POST", r"/reviews$", after_write=True)
    pr = open_pull(BROKEN)
    assert in_flight.reached.wait(30)
    pr.push({"new.py": "print(missing)\nvalue = 2\n"})
    ally.settle()
    in_flight.release()
    late, current = reports(pr)
    assert standing(pr) == [current]
    assert f"pullrequestreview-{current.id}" in late.body
    assert len(pr.review_comments) == 1


@pytest.mark.parametrize("path", [r"/reviews$", r"/check-runs$", r"/comments$"])
def test_a_502_after_a_write_makes_no_duplicate(ally, github, open_pull, path):
    github.fail("POST", path, 502, times=2, after_write=True)
    pr = open_pull(BROKEN, body="")
    ally.settle()
    assert (len(pr.reviews), len(pr.review_comments), len(pr.comments)) == (1, 1, 1)
    assert len(pr.repo.check_runs[pr.head]) == 2
    assert conclusion(pr) == "failure"


def test_a_post_is_found_by_a_later_attempt_without_a_second_reading(
    reviewer, github, model, open_pull
):
    github.fail("POST", r"/reviews$", 502, after_write=True)
    github.fail("GET", r"/reviews$", 502, times=4)
    pr = open_pull()
    reviewer.settle()
    assert (len(pr.reviews), len(model.requests), conclusion(pr)) == (1, 1, "success")


def test_a_copied_marker_is_not_taken_for_allys_post(ally, github, open_pull):
    in_flight = github.gate("POST", r"/reviews$", after_write=True)
    pr = open_pull()
    assert in_flight.reached.wait(30)
    copy = pr.review(pr.reviews[0].body, by="maintainer")
    in_flight.release()
    ally.settle()
    pr.push(BROKEN)
    ally.settle()
    assert copy.edits == 0


@pytest.mark.parametrize("body_survives", [False, True])
def test_a_rejected_anchor_never_loses_the_review(ally, github, open_pull, body_survives):
    github.body_survives_bad_anchor = body_survives
    before_posting = github.gate("POST", r"/reviews$")
    pr = open_pull(BROKEN)
    assert before_posting.reached.wait(30)
    pr.base_sha = pr.head
    before_posting.release()
    ally.settle()
    (report,) = pr.reviews
    assert "`new.py:1`" in report.body
    assert (pr.review_comments, conclusion(pr)) == ([], "failure")


def test_a_token_that_expires_in_mid_review_is_replaced(reviewer, github, model, open_pull):
    model.hold()
    pr = open_pull()
    model.wait_for(1)
    github.expire_tokens()
    model.release()
    reviewer.settle()
    assert (len(pr.reviews), len(model.requests), conclusion(pr)) == (1, 1, "success")


def test_an_acknowledged_review_survives_kill_9(spawn_ally, model, open_pull):
    # With so long a lease, only seeing that the first process is dead can bring the review.
    variables = model.env | {"ALLY_LEASE": "3600"}
    first = spawn_ally(**variables)
    model.hang(times=1)
    pr = open_pull()
    model.wait_for(1)
    first.kill()
    spawn_ally(**variables).settle()
    assert (len(pr.reviews), conclusion(pr)) == (1, "success")


@pytest.mark.parametrize(("status", "code"), [(500, "MODEL_UNAVAILABLE"), (401, "MODEL_REFUSED")])
def test_a_failing_model_never_passes(reviewer, model, open_pull, status, code):
    model.fail(status, retry_after=0)
    pr = open_pull()
    reviewer.settle()
    assert conclusion(pr) == "action_required"
    assert code in pr.check(CHECK).summary
    assert not any("Approve" in review.body for review in pr.reviews)
    model.reset()
    pr.comment("/ally retry")
    reviewer.settle()
    assert (len(standing(pr)), conclusion(pr)) == (1, "success")


def test_someone_who_asked_hears_of_a_failure_once(reviewer, model, open_pull):
    model.fail(500, retry_after=0)
    pr = open_pull(draft=True)
    pr.comment("/ally review")
    reviewer.settle()
    (told,) = replies(pr)
    assert "MODEL_UNAVAILABLE" in told.body
    model.reset()
    pr.comment("/ally retry")
    reviewer.settle()
    assert replies(pr) == [told]
    assert "now has" in told.body


def test_a_report_too_long_for_github_counts_the_rest(ally, open_pull):
    pr = open_pull({"new.py": "".join(f"print(missing_{n})\n" for n in range(900))})
    ally.settle()
    (report,) = pr.reviews
    assert "### Important Issues (900)" in report.body
    assert (len(pr.review_comments), conclusion(pr)) == (50, "failure")


def test_a_finding_that_landed_late_is_still_followed(reviewer, github, model, open_pull):
    model.finds("divide")
    in_flight = github.gate("POST", r"/reviews$", after_write=True)
    pr = open_pull({"new.py": "divide = 8 / 0\n"})
    assert in_flight.reached.wait(30)
    model.reset()
    pr.push({"other.py": "value = 1\n"})
    reviewer.settle()
    in_flight.release()
    assert conclusion(pr) == "failure"
    pr.reply(pr.review_comments[0], "/ally dismiss it is meant")
    reviewer.settle()
    assert conclusion(pr) == "success"
    assert "Dismissed" in pr.review_comments[0].body


def test_a_comment_that_was_deleted_does_not_return_to_say_all_is_well(ally, open_pull):
    pr = open_pull(body="")
    ally.settle()
    replies(pr)[0].delete("maintainer")
    pr.edit(body="Adds a value.")
    ally.settle()
    assert replies(pr) == []
