"""Every endpoint and webhook of the fake, against GitHub's descriptions."""

import functools
import json
from types import SimpleNamespace
from urllib.parse import urlencode

import graphql
import pytest
from yarl import URL

from tests.contract import published
from tests.contract.conformance import assert_conforms, assert_deliveries_conform
from tests.support.github import Symlink
from tests.support.github.api import ROUTES
from tests.support.github.api import graphql as fake_graphql
from tests.support.github.api.routing import find_route

ANCHOR = {"path": "a.txt", "line": 5, "body": "Here."}
BUTTON = {"label": "Retry", "description": "Review again", "identifier": "retry"}


def tour_app(github, repo, api, as_app):
    github.webhook_url = github.url + "/nobody-listens"
    with github.webhooks.dropped():
        repo.open_pull()
    delivery = as_app("GET", "/app/hook/deliveries?per_page=5").json[0]["id"]
    installation = f"/app/installations/{repo.installation.id}"
    for path in ["/app", "/app/installations", installation, "installation", "/app/hook/config"]:
        as_app("GET", path)
    as_app("PATCH", "/app/hook/config", {"secret": github.app.webhook_secret})
    github.webhook_url = None
    as_app("GET", f"/app/hook/deliveries/{delivery}")
    as_app("POST", f"/app/hook/deliveries/{delivery}/attempts")
    as_app("POST", f"{installation}/access_tokens", {"repository_ids": [repo.id]})
    api("GET", "/installation/repositories")
    api("GET", "/rate_limit")

    manifest = {"url": "https://example.test", "redirect_url": "https://example.test/done"}
    manifest["default_permissions"] = github.app.permissions
    form = urlencode({"manifest": json.dumps(manifest)}).encode()
    code = URL(api("POST", f"{github.url}/settings/apps/new", form).headers["Location"]).query[
        "code"
    ]
    api("POST", f"/app-manifests/{code}/conversions", token=None)


def tour_code(repo, pr, api):
    repo.commit("main", {"dangling": Symlink("nowhere"), "big.bin": bytes(2**20 + 1)})
    pr.push({"docs/guide.md": None, "guide.md": "# Guide\n", "image.png": b"\0\1"})
    blob = api("GET", "contents/a.txt?ref=main").json["sha"]
    api("GET", "/repos/org/widgets")
    for path in [
        "contents", "contents/docs", "contents/dangling", "contents/big.bin", "contents/absent",
        f"git/blobs/{blob}", "git/trees/main?recursive=1", "git/ref/heads/main", "branches",
        "branches/main", "languages", f"commits/{pr.head}", f"commits/{pr.head}/pulls",
        f"compare/main...{pr.head}", "collaborators/author/permission", "pulls?state=all",
        "pulls/1", "pulls/1/files", "pulls/1/commits", "git/matching-refs/heads/ma",
        "commits?path=README.md",
    ]:  # fmt: skip
        api("GET", path)


def tour_conversation(repo, api):
    repo.teams.add("core")
    repo.github.teams["org/core"] = {"maintainer": "active"}
    api("GET", "/orgs/org/teams/core")
    api("GET", "/orgs/org/teams/core/memberships/maintainer")
    api(
        "POST",
        "pulls/1/requested_reviewers",
        {"reviewers": ["maintainer"], "team_reviewers": ["core"]},
    )
    api("GET", "pulls/1/requested_reviewers")
    api("DELETE", "pulls/1/requested_reviewers", {"reviewers": ["maintainer"]})
    api("PUT", "issues/1/labels", {"labels": ["large"]})
    comment = api("POST", "issues/1/comments", {"body": "Hello."}).json["id"]
    api("POST", "issues/1/comments", {"body": " "})
    for path in ["1", "1/events", "1/timeline", "1/labels", "1/comments", "comments"]:
        api("GET", f"issues/{path}")
    api("GET", f"issues/{repo.open_issue().number}")
    tour_comment(api, f"issues/comments/{comment}")


def tour_comment(api, path):
    reaction = api("POST", f"{path}/reactions", {"content": "eyes"}).json["id"]
    api("GET", f"{path}/reactions")
    api("DELETE", f"{path}/reactions/{reaction}")
    api("GET", path)
    api("PATCH", path, {"body": "Edited."})
    api("DELETE", path)


def tour_reviews(pr, api):
    span = ANCHOR | {"start_line": 3, "start_side": "RIGHT", "side": "RIGHT"}
    fields = {"body": "No.", "event": "REQUEST_CHANGES", "comments": [ANCHOR, span]}
    review = "pulls/1/reviews/{id}".format_map(api("POST", "pulls/1/reviews", fields).json)
    api("POST", "pulls/1/reviews", fields | {"comments": [ANCHOR | {"line": 15}]})
    api("PUT", review, {"body": "Not yet."})
    api("PUT", f"{review}/dismissals", {"message": "Fixed."})
    first = api("POST", "pulls/1/comments", ANCHOR | {"commit_id": pr.head}).json["id"]
    answer = api("POST", f"pulls/1/comments/{first}/replies", {"body": "Why?"}).json["id"]
    for path in [
        review,
        f"{review}/comments",
        "pulls/1/reviews",
        "pulls/1/comments",
        "pulls/comments",
    ]:
        api("GET", path)
    tour_comment(api, f"pulls/comments/{answer}")
    query = '{ repository(owner: "org", name: "widgets") { pullRequest(number: 1) { number } } }'
    api("POST", "/graphql", {"query": query})


def tour_checks(pr, api):
    run = api("POST", "check-runs", {"name": "Lint", "head_sha": pr.head}).json["id"]
    done = {"conclusion": "failure", "output": {"title": "No", "summary": ""}, "actions": [BUTTON]}
    api("PATCH", f"check-runs/{run}", done)
    api("GET", f"check-runs/{run}")
    note = {"path": "a.py", "start_line": 1, "end_line": 1, "annotation_level": "failure"}
    output = {"title": "Failed", "summary": "", "annotations": [note | {"message": "No."}]}
    api("PATCH", f"check-runs/{run}", {"output": output})
    assert api("GET", f"check-runs/{run}/annotations").json
    api("GET", f"commits/{pr.head}/check-runs?check_name=Lint")
    workflow = pr.github.actions_token(pr.repo)
    api("POST", f"statuses/{pr.head}", {"state": "pending", "context": "Lint"}, token=workflow)
    api("GET", f"commits/{pr.head}/statuses", token=workflow)
    pr.repo.ruleset_checks = pr.repo.protected_checks = {"Lint": pr.github.app.id, "Build": None}
    api("GET", "rules/branches/main")
    api("GET", "branches/main")


def tour_authoring(github, repo, api):
    as_author = functools.partial(api, token=github.user_token("author", "write"))
    as_author("GET", f"/repos/{repo.full_name}")
    as_author("POST", "git/refs", {"ref": "refs/heads/topic", "sha": repo.head})
    file = {"message": "Add", "content": "YQo=", "branch": "topic"}
    blob = as_author("PUT", "contents/new.txt", file).json["content"]["sha"]
    as_author("PUT", "contents/new.txt", file | {"content": "Ygo=", "sha": blob})
    pull = as_author("POST", "pulls", {"title": "Add", "head": "org:topic", "base": "main"}).json
    as_author("PATCH", f"pulls/{pull['number']}", {"body": "Adds.", "state": "closed"})
    as_author("DELETE", "git/refs/heads/topic")
    as_author("POST", "forks", {"default_branch_only": True})


def test_every_endpoint_answers_as_described(github, repo, pr, api, as_app):
    exchanges = github.record()
    tour_code(repo, pr, api)
    tour_conversation(repo, api)
    tour_reviews(pr, api)
    tour_checks(pr, api)
    tour_app(github, repo, api, as_app)
    tour_authoring(github, repo, api)

    assert_conforms(exchanges)
    served = {
        find_route(ROUTES, SimpleNamespace(request=exchange.request), exchange.raw_path)[0].handler
        for exchange in exchanges
        if exchange.request.status < 300
    }
    assert [route.template for route in ROUTES if route.handler not in served] == []


def test_every_webhook_is_as_described(github, repo, pr, api):
    github.app.events += ["pull_request_review", "repository"]
    tour_conversation(repo, api)
    tour_reviews(pr, api)
    tour_checks(pr, api)
    pr.threads[0].resolve()
    pr.rerun_check("Lint")
    pr.check("Lint").press("retry")
    pr.rerun_all_checks()
    pr.push({"b.txt": "b\n"})
    pr.edit(title="Better", body="Longer.")
    pr.convert_to_draft()
    pr.ready()
    repo.commit("release", {"c.txt": "c\n"})
    pr.retarget("release")
    pr.close()
    pr.reopen()
    pr.enqueue().dequeue()
    pr.squash_merge()
    repo.open_pull(fork=True).comment("From a bot.", by="agent[bot]")
    repo.rename("gadgets")
    repo.transfer("other")
    extra = github.create_repo("other/extra", installed=False)
    extra.install()
    extra.delete()
    repo.installation.suspend()
    repo.installation.unsuspend()
    repo.installation.uninstall()

    assert_deliveries_conform(github.webhooks.deliveries)
    actions = {}
    for delivery in github.webhooks.deliveries:
        actions.setdefault(delivery.event, set()).add(delivery.action)
    assert actions == {
        "check_run": {"rerequested", "requested_action"},
        "check_suite": {"rerequested"},
        "installation": {"created", "suspend", "unsuspend", "deleted"},
        "installation_repositories": {"added", "removed"},
        "issue_comment": {"created", "edited", "deleted"},
        "merge_group": {"checks_requested", "destroyed"},
        "pull_request": {
            "opened", "synchronize", "edited", "closed", "reopened", "labeled", "unlabeled",
            "converted_to_draft", "ready_for_review", "review_requested", "review_request_removed",
        },
        "pull_request_review": {"submitted", "edited", "dismissed"},
        "pull_request_review_comment": {"created", "edited", "deleted"},
        "pull_request_review_thread": {"resolved"},
        "push": {None},
        "repository": {"renamed", "transferred", "deleted"},
    }  # fmt: skip


def signatures(schema, names):
    """Each type, field and argument, with its type."""
    for name in names:
        kind = schema.type_map[name]
        yield name, type(kind).__name__
        for field_name, field in getattr(kind, "fields", {}).items():
            yield name, field_name, str(field.type)
            for argument_name, argument in getattr(field, "args", {}).items():
                yield name, field_name, argument_name, str(argument.type)


def test_the_graphql_schema_is_a_subset_of_githubs():
    ours = graphql.build_schema(fake_graphql.SCHEMA.read_text())
    theirs = set(signatures(published.graphql_schema(), ours.type_map))
    assert set(signatures(ours, ours.type_map)) - theirs == set()


@pytest.mark.parametrize(
    ("method", "path", "data", "problem"),
    [
        ("GET", "pulls/1/verdicts", None, "no such endpoint"),
        ("GET", "pulls?order=desc", None, "unknown query parameter order"),
        ("GET", "pulls?state=merged", None, "'merged' is not one of"),
        ("POST", "issues/1/comments", None, "needs a body"),
        ("POST", "pulls/1/reviews", {"body": "x", "commit": "y"}, "unknown field 'commit'"),
        ("POST", "/graphql", {"query": "{ viewer { nickname } }"}, "Cannot query field"),
        ("POST", "/graphql", {"query": "query($id: ID!) { node(id: $id) { id } }"}, r"\$id"),
    ],
)
def test_a_wrong_request_is_caught(github, pr, api, method, path, data, problem):
    exchanges = github.record()
    api(method, path, data)
    with pytest.raises(AssertionError, match=problem):
        assert_conforms(exchanges)


def test_a_wrong_answer_is_caught(github, pr, api):
    exchanges = github.record()
    api("GET", "pulls/1")
    exchanges[0].response["head"]["oid"] = exchanges[0].response["head"].pop("sha")
    with pytest.raises(AssertionError, match=r"(?s)unknown field 'oid'.*'sha' is a required"):
        assert_conforms(exchanges)
