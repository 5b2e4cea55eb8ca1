"""The rules of GitHub's API that no description expresses, as the fake enforces them."""

import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from yarl import URL

OUTPUT = {"title": "Done", "summary": "Fine."}


def review(api, *anchors, **fields):
    comments = [{"path": "a.txt", "body": "Here."} | anchor for anchor in anchors]
    return api(
        "POST",
        "pulls/1/reviews",
        {"body": "Report", "event": "COMMENT", "comments": comments} | fields,
    )


def test_an_anchor_must_lie_in_one_hunk(pr, api):
    for anchor in [
        {"line": 1}, {"line": 9}, {"line": 30, "start_line": 5}, {"line": 5, "start_line": 5},
        {"line": 1, "path": "docs/guide.md"},
    ]:  # fmt: skip
        assert review(api, {"line": 5}, anchor).status == 422, anchor
    assert pr.reviews == pr.review_comments == []

    anchors = [{"line": 2}, {"line": 33, "start_line": 27}, {"line": 5, "side": "LEFT"}]
    assert review(api, *anchors).status == 200
    assert [comment.line for comment in pr.reviews[0].comments] == [2, 33, 5]


def test_the_body_can_survive_a_bad_anchor(github, pr, api):
    github.body_survives_bad_anchor = True
    assert review(api, {"line": 15}).status == 422
    assert [(each.body, each.comments) for each in pr.reviews] == [("Report", [])]


def test_a_thread_follows_its_line_until_the_line_changes(pr, api):
    review(api, {"line": 5}, {"line": 30})
    text = api(
        "GET", f"contents/a.txt?ref={pr.head}", headers={"Accept": "application/vnd.github.raw"}
    ).body
    pr.push({"a.txt": b"new\n" + text.replace(b"thirty", b"30")})
    moved, outdated = api("GET", "pulls/1/comments").json
    assert (moved["line"], moved["commit_id"]) == (6, pr.head)
    assert (outdated["line"], outdated["original_line"]) == (None, 30)


def test_refusals(github, repo, pr, api):
    assert review(api, body="x" * 65_537).status == 422
    assert review(api, commit_id=repo.head).status == 422
    assert api("POST", "issues/1/comments", {"body": "x" * 65_537}).status == 422
    assert api("POST", "issues/1/comments", {"body": "é" * 65_536}).status == 201
    for login in [github.app.bot.login, "author", "outsider"]:
        assert api("POST", "pulls/1/requested_reviewers", {"reviewers": [login]}).status == 422
    repo.open_pull(author=github.app.bot.login)
    assert api("POST", "pulls/2/reviews", {"event": "APPROVE"}).status == 422
    assert api("POST", "pulls/1/reviews", {"event": "APPROVE"}).status == 200


def test_the_issues_and_pull_requests_permissions_do_not_stand_in_for_each_other(github, pr, api):
    comment = f"issues/comments/{pr.comment('Hello.').id}"
    pr.repo.private = True
    for method, path, data, needed, other in [
        ("POST", "issues/1/comments", {"body": "Hi."}, "pull_requests", "issues"),
        ("PATCH", comment, {"body": "Hi."}, "pull_requests", "issues"),
        ("POST", f"{comment}/reactions", {"content": "eyes"}, "pull_requests", "issues"),
        ("GET", f"{comment}/reactions", None, "issues", "pull_requests"),
        ("GET", "issues/1", None, "issues", "pull_requests"),
    ]:
        for name in (needed, other):
            token = github.issue_token(pr.repo.installation, {name: "write"}).text
            status = api(method, path, data, token=token).status
            assert status in ((200, 201) if name == needed else (403,)), (method, path, name)


def test_a_status_has_room_for_140_characters_and_no_emoji(github, repo, pr, api):
    token = github.actions_token(repo)
    for description, status in [("界" * 140, 201), ("x" * 141, 422), ("🐛", 422)]:
        fields = {"state": "success", "description": description}
        assert api("POST", f"statuses/{pr.head}", fields, token=token).status == status


def test_check_runs(repo, pr, api):
    def create(**fields):
        return api("POST", "check-runs", {"name": "Lint", "head_sha": pr.head} | fields)

    assert create(head_sha="0" * 40).status == 422
    assert create(status="completed").status == 422
    assert create(output=OUTPUT | {"summary": "é" * 32_768}).status == 422
    run = create(conclusion="success", output=OUTPUT).json
    assert [pull["number"] for pull in run["pull_requests"]] == [1]

    reopened = api("PATCH", f"check-runs/{run['id']}", {"status": "in_progress"})
    assert (reopened.status, pr.check("Lint").status) == (200, "completed")
    create()
    assert pr.check("Lint").status == "queued"
    listed = [
        api("GET", f"commits/{pr.head}/check-runs?filter={f}").json for f in ("latest", "all")
    ]
    assert [each["total_count"] for each in listed] == [1, 2]
    assert create(head_sha=repo.open_pull(fork=True).head).json["pull_requests"] == []


def test_a_token_reaches_only_what_it_was_given(github, repo, pr, api, as_app):
    github.create_repo("other/secret")
    github.create_repo("other/open", private=False, installed=False)
    assert api("GET", "/repos/other/secret").status == 404
    assert api("GET", "/repos/other/open/contents/README.md").status == 200
    assert api("GET", "/app").status == as_app("GET", "pulls/1").status == 401
    assert api("POST", f"issues/{repo.open_issue().number}/comments", {"body": "Hi"}).status == 403

    mint = f"/app/installations/{repo.installation.id}/access_tokens"
    assert as_app("POST", mint, {"permissions": {"contents": "write"}}).status == 422
    narrow = as_app("POST", mint, {"permissions": {"checks": "read"}}).json["token"]
    assert api("GET", "contents/a.txt", token=narrow).status == 403

    for read_only, status in [(True, 403), (False, 201)]:
        token = github.actions_token(repo, read_only)
        assert api("POST", "issues/1/comments", {"body": "Hi"}, token=token).status == status
    assert [comment.author for comment in pr.comments] == ["github-actions[bot]"]

    github.expire_tokens()
    assert api("GET", "pulls/1").status == 401


def test_resolving_a_thread_takes_write_access_to_contents(pr, api):
    review(api, {"line": 5})
    thread = f"PRRT_{pr.review_comments[0].id}"
    mutation = (
        "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"
    )
    answer = api("POST", "/graphql", {"query": mutation, "variables": {"id": thread}})
    assert [error["type"] for error in answer.json["errors"]] == ["FORBIDDEN"]
    assert not pr.threads[0].resolved


def test_pages_and_etags(github, repo, api):
    repo.add_pulls(150)
    first = api("GET", "pulls?per_page=100")
    second = api("GET", first.headers["Link"].partition('>; rel="next"')[0].lstrip("<"))
    assert [pull["number"] for pull in first.json + second.json] == list(range(150, 0, -1))
    assert "next" not in second.headers["Link"]

    known = {"If-None-Match": first.headers["ETag"]}
    again = api("GET", "pulls?per_page=100", headers=known)
    assert (again.status, again.headers["x-ratelimit-remaining"]) == (304, "4998")
    assert [request.charged for request in github.requests] == [True, True, False]
    assert (
        api("GET", "pulls?per_page=100", headers=known, token=repo.installation.token()).status
        == 200
    )


def test_a_renamed_repository_redirects(repo, pr, api):
    repo.rename("gadgets")
    moved = api("GET", "pulls?state=all")
    assert moved.status == 301
    assert api("GET", moved.headers["Location"]).json[0]["base"]["repo"]["name"] == "gadgets"


def test_rate_limits(github, pr, api):
    github.limits.creations = {60: 2}
    answers = [api("POST", "issues/1/comments", {"body": "Hi"}) for _ in range(3)]
    assert [answer.status for answer in answers] == [201, 201, 403]
    assert int(answers[2].headers["Retry-After"]) > 0

    github.limits.throttle(seconds=600, status=429)
    assert api("GET", "pulls/1").status == 429
    github.limits.exhaust(seconds=600)
    spent = api("GET", "pulls/1")
    assert (spent.status, spent.headers["x-ratelimit-remaining"]) == (403, "0")
    assert int(spent.headers["x-ratelimit-reset"]) > time.time()


def test_a_failure_strikes_before_or_after_the_write(github, pr, api):
    github.fail("POST", "/comments$", 500)
    github.fail("POST", "/comments$", 502, after_write=True)
    statuses = [api("POST", "issues/1/comments", {"body": body}).status for body in "abc"]
    assert statuses == [500, 502, 201]
    assert [comment.body for comment in pr.comments] == ["b", "c"]

    github.fail("GET", "/pulls/1$", status=0)
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        api("GET", "pulls/1")


def test_a_gate_holds_one_request_and_no_other(github, pr, api):
    gate = github.gate("POST", "/comments$")
    with ThreadPoolExecutor() as pool:
        posting = pool.submit(api, "POST", "issues/1/comments", {"body": "Late"})
        assert gate.reached.wait(30)
        listed = api("GET", "issues/1/comments").json
        gate.release()
    assert (listed, posting.result().status) == ([], 201)


def test_random_faults_repeat_with_their_seed(github, api):
    def statuses():
        github.faults.clear()
        github.faults.at_random(seed=7, rate=0.5)
        return [api("GET", "languages").status for _ in range(20)]

    first = statuses()
    assert first == statuses()
    assert {200, 502} <= set(first)


def test_an_app_is_created_from_a_manifest_and_installed(github, api):
    manifest = {
        "name": "Ally for Org",
        "url": "https://example.test",
        "redirect_url": "https://example.test/created",
        "setup_url": "https://example.test/installed",
    }
    form = urlencode({"manifest": json.dumps(manifest)}).encode()
    page = api("POST", f"{github.url}/organizations/org/settings/apps/new?state=abc", form)
    back = URL(page.headers["Location"])
    assert (back.path, back.query["state"]) == ("/created", "abc")

    conversion = f"/app-manifests/{back.query['code']}/conversions"
    app = api("POST", conversion, token=None).json
    assert (app["slug"], app["owner"]["login"]) == ("ally-for-org", "org")
    assert api("POST", conversion, token=None).status == 404

    repo = github.create_repo("new/widgets", installed=False)
    done = URL(api("GET", f"{app['html_url']}/installations/new").headers["Location"])
    assert (done.path, done.query["installation_id"]) == ("/installed", str(repo.installation.id))
    assert github.webhooks.last("installation").action == "created"
