"""Sweeping as an outside scheduler would."""

import json
from contextlib import contextmanager

from tests.support.server import ADMIN_TOKEN

BEARER = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
_ALWAYS = ("repositories", "pulls", "seconds")


def post_sweep(server):
    status, text = server.request("POST", "/sweep", b"", BEARER)
    assert status == 200, text
    return json.loads(text)


def sweep(server):
    """Sweep, wait for the work that it queued, and give the counts that are not zero."""
    counts = post_sweep(server)
    server.settle()
    return {name: count for name, count in counts.items() if count and name not in _ALWAYS}


@contextmanager
def unannounced(github):
    """What happens inside makes no delivery, not even a failed one that could be recovered."""
    url, github.webhook_url = github.webhook_url, None
    try:
        yield
    finally:
        github.webhook_url = url


def writes(github, since=0):
    """The requests that changed something. A token and a GraphQL query are POSTs that do not."""
    return [
        request
        for request in github.requests[since:]
        if request.method != "GET" and not request.path.endswith(("/access_tokens", "/graphql"))
    ]


def said(pr, words):
    return [it for it in pr.comments_by(pr.github.app.bot) if words in it.body]
