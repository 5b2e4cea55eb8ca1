import hmac
import http.client
import json

import pytest

from app.deliveries import DELIVERY_JOB
from app.jobs import queue

PAYLOAD = json.dumps({"action": "unheard-of"}).encode()


def headers(github, body, **changes):
    signature = hmac.new(github.app.webhook_secret.encode(), body, "sha256").hexdigest()
    usual = {
        "Content-Type": "application/json",
        "X-GitHub-Event": "pull_request",
        "X-GitHub-Delivery": "1",
        "X-Hub-Signature-256": f"sha256={signature}",
    }
    changed = usual | {name.replace("_", "-"): value for name, value in changes.items()}
    return {name: value for name, value in changed.items() if value is not None}


def test_each_kind_of_bad_request_gets_its_status(ally, github):
    def status(body, **changes):
        return ally.request("POST", "/webhook", body, headers(github, body, **changes))[0]

    sha1 = "sha1=" + hmac.new(github.app.webhook_secret.encode(), PAYLOAD, "sha1").hexdigest()
    assert status(PAYLOAD) == 202
    for signature in ("sha256=" + "0" * 64, "sha256=é", "", None):
        assert status(PAYLOAD, X_Hub_Signature_256=signature, X_Hub_Signature=sha1) == 401
    for body in (b"{", b"", b"[]", b"\xff", b"[" * 100_000, b'{"installation": {"id": "one"}}'):
        assert status(body) == 400
    assert status(PAYLOAD, X_GitHub_Delivery=None) == 400
    assert status(PAYLOAD, X_GitHub_Event=None) == 400


@pytest.mark.parametrize(("size", "status"), [(25 * 1024**2, 202), (25 * 1024**2 + 1, 413)])
def test_a_body_may_be_25_megabytes_and_no_more(ally, github, size, status):
    body = PAYLOAD.ljust(size)
    connection = http.client.HTTPConnection(ally.url.removeprefix("http://"))
    connection.request("POST", "/webhook", body, headers(github, body))
    assert connection.getresponse().status == status
    connection.close()


def test_an_echo_or_a_push_to_no_base_costs_no_job(ally, github):
    def handled():
        ally.settle()
        return ally.database.read_now(queue.count, types=[DELIVERY_JOB])

    repo = github.create_repo("org/widgets", files={"a.py": "x = 1\n"})
    pr = repo.open_pull(files={"a.py": "x = 2\n"})
    before, sent = handled(), len(github.webhooks.deliveries)
    pr.push({"a.py": "x = y\n"})
    assert handled() == before + 1
    events = {it.event for it in github.webhooks.deliveries[sent:]}
    assert {"push", "pull_request_review", "pull_request_review_comment"} <= events
    pr.comment(pr.reviews[0].body, by="maintainer")
    assert handled() == before + 2
    repo.commit("main", {"b.py": "z = 1\n"})
    assert handled() == before + 3


def test_health_answers_before_set_up_and_readiness_after(start_ally):
    bare = start_ally(ALLY_APP_ID=None, ALLY_PRIVATE_KEY=None)
    assert [bare.request("GET", path)[0] for path in ("/healthz", "/readyz")] == [200, 503]
    assert bare.request("POST", "/webhook", PAYLOAD)[0] == 503
    bare.stop()
    assert start_ally().request("GET", "/readyz")[0] == 200
