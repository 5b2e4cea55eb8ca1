"""GitHub sometimes refuses a request that it grants a moment later."""

import json

import pytest

from app.jobs import queue
from app.jobs.job import DEFAULT_TRIES
from app.store.tables import jobs
from tests.support.browser import Visitor
from tests.support.server import until
from tests.support.thread import conclusion, finding_id, replies, reports


@pytest.fixture
def draft(ally, open_pull):
    pr = open_pull(draft=True)
    ally.settle()
    return pr


@pytest.mark.parametrize(
    ("method", "path", "statuses"),
    [
        ("GET", r"/pulls/1$", [403]),
        ("GET", r"/pulls/1$", [502, 502, 502, 404]),
        ("GET", r"/permission$", [403]),
        ("POST", r"/reviews$", [404]),
    ],
)
def test_a_request_outlasts_one_refusal(ally, github, draft, method, path, statuses):
    faults = [github.fail(method, path, status) for status in statuses]
    draft.comment("/ally review")
    ally.settle()
    assert all(fault.hits for fault in faults)
    assert len(reports(draft)) == 1


def test_a_refused_token_is_asked_for_again(github, start_ally, open_pull):
    refusal = github.fail("POST", r"/access_tokens$", 404, times=None)
    ally, pr = start_ally(), open_pull()
    until(lambda: ally.database.read_now(queue.find, jobs.c.failures > 0))
    refusal.clear()
    ally.settle()
    assert len(reports(pr)) == 1


def test_one_404_does_not_make_a_maintainer_a_stranger(ally, github, draft):
    draft.repo.grant("second", "write")
    refusal = github.fail("GET", r"/second/permission$", 404)
    draft.comment("/ally review", by="second")
    ally.settle()
    assert (refusal.hits, len(reports(draft))) == (1, 1)


def test_one_404_does_not_hide_the_issue_that_tracks_a_finding(reviewer, github, model, open_pull):
    model.finds("value")
    pr = open_pull()
    reviewer.settle()
    issue = pr.repo.open_issue("Mend it")
    refusal = github.fail("GET", rf"/issues/{issue.number}$", 404)
    pr.comment(f"/ally track {finding_id(pr.review_comments[0])} #{issue.number}")
    reviewer.settle()
    assert (refusal.hits, conclusion(pr)) == (1, "success")


@pytest.mark.parametrize("path", [r"/widgets/contents/\.github$", r"/ally\.yml$"])
def test_one_404_does_not_lift_the_limits_in_the_settings(ally, github, open_pull, path):
    pr = open_pull(settings="commands: {overriders: [first]}", draft=True)
    ally.settle()
    github.webhooks.hold()
    pr.repo.commit("main", {".github/ally.yml": "commands: {overriders: [second]}"})
    github.webhooks.held.clear()
    refusal = github.fail("GET", path, 404)
    pr.comment("/ally override It is urgent.")
    github.webhooks.release()
    ally.settle()
    assert (refusal.hits, conclusion(pr)) == (1, "queued")


def test_nor_does_one_404_after_a_restart(start_ally, github, open_pull):
    first = start_ally()
    pr = open_pull(settings="commands: {overriders: [first]}", draft=True)
    first.settle()
    first.stop()
    second = start_ally()
    refusal = github.fail("GET", r"/widgets/contents/\.github$", 404)
    pr.comment("/ally override It is urgent.")
    second.settle()
    assert (refusal.hits, conclusion(pr)) == (1, "queued")


def test_a_reply_outlasts_one_refusal(ally, github, draft):
    github.fail("POST", r"/issues/1/comments$", 404)
    draft.comment("/ally help")
    ally.settle()
    assert len(replies(draft)) == 1


def test_a_refusal_that_lasts_is_shown_to_the_operator_who_can_retry(ally, github, draft):
    refusal = github.fail("GET", r"/pulls/1$", 403, times=None, message="Not accessible")
    draft.comment("/ally review")
    ally.settle()
    assert 1 < refusal.hits < DEFAULT_TRIES and not reports(draft)

    refusal.clear()
    operator = Visitor(ally.url).sign_in()
    page = operator.get("/queue")
    assert "GitHub answered 403: Not accessible" in page.text
    (failed,) = json.loads(ally.jobs("--state", "failed", "--format", "json"))
    retry = f"/jobs/{failed['id']}/retry"
    assert page.tags("form", action=retry)
    operator.post(retry)
    ally.settle()
    assert len(reports(draft)) == 1
