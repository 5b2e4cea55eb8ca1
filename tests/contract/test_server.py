"""All that the running server sends and receives fits GitHub's published description."""

from tests.contract.conformance import assert_conforms, assert_deliveries_conform
from tests.support.server import ADMIN_TOKEN
from tests.support.thread import conclusion


def test_a_pull_requests_whole_life_conforms(github, start_ally, model):
    exchanges = github.record()
    github.app.permissions["contents"] = "write"
    ally = start_ally(**model.env)
    model.finds("first = 1", end_line=2, quote="first = 1\nsecond = 2")
    repo = github.create_repo(files={".github/ally.yml": "review:\n  event: verdict\n"})
    pr = repo.open_pull({"a.py": "first = 1\nsecond = 2\nprint(missing)\n"}, fork=True)
    steps = (
        lambda: pr.comment("/ally review"),
        lambda: pr.edit(body=f"Fixes #{repo.open_issue().number}"),
        lambda: pr.reply(pr.review_comments[-1], "/ally dismiss it is meant"),
        lambda: pr.push({"a.py": "first = 1\nsecond = 2\n"}),
        lambda: pr.rerun_check("Ally review"),
        lambda: ally.request("POST", "/sweep", headers={"Authorization": f"Bearer {ADMIN_TOKEN}"}),
    )
    for step in steps:
        ally.settle()
        step()
    ally.settle()
    assert conclusion(pr) == "success"
    assert_conforms(exchanges)
    assert_deliveries_conform(github.webhooks.deliveries)
