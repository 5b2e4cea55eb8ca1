"""The queue as a pull request's author meets it."""

import pytest

from app.admin import operations
from app.jobs import listing, queue
from app.pulls.checks import positions
from app.store.records import PullRef
from tests.support.server import until
from tests.support.thread import CHECK, conclusion, reports, reviewed_head, standing


def title(pr):
    return check.title if (check := pr.check(CHECK)) else ""


def review_job(ally, pr):
    states = ("waiting", "running", "failed", "cancelled", "done")
    listed = ally.database.read_now(listing.list_jobs, states=states, queue_name="reviews")
    return max((job for job in listed if job.number == pr.number), key=lambda job: job.id)


def line_up(model, open_pull, count, **details):
    """The first is being read, and the rest wait."""
    model.hold()
    prs = [open_pull({f"f{n}.py": f"number = {n}\n"}, **details) for n in range(count)]
    model.wait_for(1)
    until(lambda: all("position" in title(pr) for pr in prs[1:]))
    return prs


def test_keepalives_do_not_hide_a_stall_and_finished_lenses_are_paid_once(
    start_ally, model, open_pull
):
    ally = start_ally(**model.env, ALLY_STALL_TIMEOUT=3)
    model.hang(keepalives=True, times=1, when=lambda asked: asked.lenses == ["structure"])
    pr = open_pull(settings="review:\n  effort: thorough\n")
    ally.settle()
    asked = [lens for request in model.asked("review") for lens in request.lenses]
    assert (asked.count("structure"), asked.count("code")) == (2, 1)
    assert (conclusion(pr), len(reports(pr))) == ("success", 1)


def test_the_last_stall_names_its_code_on_the_check(start_ally, model, open_pull):
    ally = start_ally(**model.env, ALLY_STALL_TIMEOUT=0.4)
    model.hang(keepalives=True)
    pr = open_pull()
    ally.settle()
    assert (conclusion(pr), reports(pr)) == ("action_required", [])
    assert "STALLED" in title(pr)


def test_a_gate_timeout_shows_on_the_check_and_can_be_retried(
    start_ally, model, open_pull, database_env
):
    ally = start_ally(**model.env, **database_env, ALLY_CONCURRENCY=1, ALLY_GATE_TIMEOUT=2)
    model.hold()
    first = open_pull()
    model.wait_for(1)
    second = open_pull({"other.py": "other = 1\n"})
    until(lambda: "GATE_TIMEOUT" in title(second))
    assert conclusion(second) == "action_required"
    model.release()
    ally.settle()
    ally.database.write_now(operations.retry, review_job(ally, second).id)
    ally.settle()
    assert [(conclusion(pr), len(reports(pr))) for pr in (first, second)] == [("success", 1)] * 2


def test_a_priority_label_goes_first_even_when_added_later(start_ally, model, open_pull):
    ally = start_ally(**model.env, ALLY_CONCURRENCY=1)
    prs = line_up(model, open_pull, 3, settings="review:\n  priority_labels: [hotfix]\n")
    prs[2].label("HotFix")
    until(lambda: "position 1" in title(prs[2]))
    model.release()
    ally.settle()
    assert ["f2.py" in asked.prompt for asked in model.requests] == [False, True, False]


def test_a_burst_of_pushes_costs_one_review(reviewer, model, open_pull):
    model.hold()
    pr = open_pull()
    model.wait_for(1)
    for number in range(5):
        pr.push({"new.py": f"value = {number + 2}\n"})
    until(lambda: model.in_flight == 0)
    model.release()
    reviewer.settle()
    assert len(model.requests) == 2
    assert [reviewed_head(report) for report in reports(pr)] == [pr.head]


def test_positions_follow_the_line_at_little_cost(start_ally, model, open_pull):
    ally = start_ally(**model.env, ALLY_CONCURRENCY=1)
    prs = line_up(model, open_pull, 7)
    writes = [len(pr.check(CHECK).history) for pr in prs]
    model.release(1)
    model.wait_for(2)
    ally.database.write_now(queue.enqueue_once, positions.JOB_TYPE.name, PullRef())
    until(lambda: "position 1, about" in title(prs[2]) and "position 2, about" in title(prs[3]))
    # Moving from sixth to fifth is no news.
    assert len(prs[6].check(CHECK).history) == writes[6]


def test_raising_the_limit_starts_those_who_wait(start_ally, model, open_pull):
    ally = start_ally(**model.env, ALLY_CONCURRENCY=1)
    line_up(model, open_pull, 3)
    ally.database.write_now(operations.set_limit, 3)
    until(lambda: model.in_flight == 3)


def test_an_operators_cancel_and_retry_reach_the_check(start_ally, model, open_pull):
    ally = start_ally(**model.env, ALLY_CONCURRENCY=1)
    prs = line_up(model, open_pull, 2)
    cancelled = [review_job(ally, pr).id for pr in prs]
    for job_id in reversed(cancelled):
        ally.database.write_now(operations.cancel, job_id)
    ally.settle()
    assert [conclusion(pr) for pr in prs] == ["action_required"] * 2
    assert all("CANCELLED" in title(pr) for pr in prs)
    model.release()
    ally.database.write_now(operations.retry, cancelled[1])
    prs[0].push({"f0.py": "number = 10\n"})
    ally.settle()
    assert [(conclusion(pr), len(reports(pr))) for pr in prs] == [("success", 1)] * 2
    for job_id in cancelled:
        with pytest.raises(operations.RefusedError, match="has replaced it"):
            ally.database.write_now(operations.retry, job_id)


def test_an_incomplete_review_can_be_retried_and_a_complete_one_cannot(reviewer, model, open_pull):
    model.fail(401)
    pr = open_pull()
    reviewer.settle()
    incomplete = review_job(reviewer, pr)
    assert (incomplete.state, conclusion(pr)) == ("done", "action_required")
    model.reset()
    again = reviewer.database.write_now(operations.retry, incomplete.id)
    reviewer.settle()
    assert (conclusion(pr), len(standing(pr))) == ("success", 1)
    with pytest.raises(operations.RefusedError, match="nothing to retry"):
        reviewer.database.write_now(operations.retry, again.id)


def test_a_spent_rate_limit_is_waited_out(start_ally, github, model, open_pull):
    ally = start_ally(**model.env, ALLY_STALL_TIMEOUT=2)
    model.hold()
    pr = open_pull()
    model.wait_for(1)
    github.limits.exhaust(seconds=3)
    model.release()
    ally.settle()
    assert any(request.status == 403 for request in github.requests)
    assert (conclusion(pr), review_job(ally, pr).attempt) == ("success", 1)
