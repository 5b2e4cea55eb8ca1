import pytest

from app.github.errors import GitHubError
from app.github.models import Comment, Pull, Review
from tests.support.clients import api_for

INLINE = [{"path": "a.py", "line": 1, "side": "RIGHT", "body": "Why two?"}]


async def nothing():
    return None


def survives_storage(value):
    return type(value).model_validate_json(value.model_dump_json()) == value


async def test_a_pull_reads_the_same_from_rest_a_listing_and_a_webhook(api, repo):
    pr = repo.open_pull(body=None, labels=["hotfix"], draft=True, fork=True)
    fetched = await api.pull(pr.number)

    assert (fetched.body, fetched.labels, fetched.draft) == ("", ("hotfix",), True)
    assert (fetched.head_sha, fetched.base_ref, fetched.open) == (pr.head, "main", True)
    assert fetched.head_repo_id not in (None, fetched.repository.id)
    assert Pull.from_api(repo.last_event[1]["pull_request"]) == fetched
    uncounted = {"comments": None, "review_comments": None}
    assert await api.open_pulls() == [fetched.model_copy(update=uncounted)]
    assert survives_storage(fetched)


async def test_a_deleted_fork_and_a_deleted_author(api, pr):
    data = await api.client.get(f"{api.url}/pulls/{pr.number}")
    pull = Pull.from_api(data | {"user": None, "head": data["head"] | {"repo": None}})
    assert (pull.head_repo_id, pull.author.login) == (None, "ghost")


async def test_files_and_merging(api, pr):
    pr.push({"b.py": "y = 1\n"})
    files = await api.pull_files(pr.number)
    assert [(file.path, file.status) for file in files] == [("a.py", "modified"), ("b.py", "added")]
    pr.squash_merge()
    merged = await api.pull(pr.number)
    assert (merged.open, merged.merged) == (False, True)


async def test_permissions_and_issues(github, api, repo, pr):
    github.user("outsider")
    logins = ["maintainer", "author", "outsider", "dependabot[bot]"]
    assert [await api.permission(login) for login in logins] == ["admin", "write", "none", "none"]
    issue = await api.issue(repo.open_issue("Slow start").number)
    assert (issue.title, issue.open, issue.is_pull) == ("Slow start", True, False)
    assert (await api.issue(pr.number)).is_pull
    assert await api.issue(99) is None


async def test_files_on_the_default_branch(api, pr):
    assert [entry.name for entry in await api.list_directory("")] == ["a.py", "docs"]
    [entry] = await api.list_directory("docs")
    file = await api.read_file(entry.path)
    assert (file.sha, file.content) == (entry.sha, "é\n".encode())
    assert (await api.read_file("a.py")).content == b"x = 1\n"
    for path in ("gone", "docs", "../pulls/1"):
        assert await api.read_file(path) is None
    assert await api.list_directory("a.py") is None


async def test_comments_and_reactions(github, api, repo, pr):
    asked = pr.comment("/ally review")
    comment = Comment.from_api(repo.last_event[1]["comment"])
    await api.react(comment)
    assert asked.reactions == ["eyes"]
    asked.delete()
    await api.react(comment)

    made = await api.create_comment(pr.number, "one", find=nothing)
    edited = await api.edit_comment(made.id, "two")
    assert await api.comments(pr.number) == [edited]
    assert (edited.body, edited.author.is_bot, survives_storage(edited)) == ("two", True, True)


async def test_reviews_and_their_comments(api, pr):
    review = await api.create_review(
        pr.number, pr.head, "Report", "REQUEST_CHANGES", INLINE, find=nothing
    )
    [inline] = await api.review_comments(pr.number)
    assert (inline.path, inline.line, inline.review_id) == ("a.py", 1, review.id)

    reply = await api.reply(pr.number, inline.id, "Because.", find=nothing)
    await api.react(reply, "+1")
    await api.edit_review_comment(inline.id, "Fixed.")
    await api.edit_review(pr.number, review.id, "Superseded")
    await api.dismiss_review(pr.number, review.id, "Stale")

    assert reply.in_reply_to_id == inline.id
    assert [(c.body, c.reactions) for c in pr.review_comments] == [
        ("Fixed.", []),
        ("Because.", ["+1"]),
    ]
    stored = (await api.reviews(pr.number))[0]
    assert (stored.body, stored.state) == ("Superseded", "DISMISSED")
    raw = (await api.client.get(f"{api.url}/pulls/{pr.number}/reviews"))[0]
    assert Review.from_api(raw | {"state": "dismissed"}) == stored


async def test_a_bad_anchor_is_a_permanent_error_with_githubs_reason(api, pr):
    outside = [INLINE[0] | {"line": 50}]
    with pytest.raises(GitHubError, match=r"(?i)line") as refused:
        await api.create_review(pr.number, pr.head, "Report", "COMMENT", outside, find=nothing)
    assert (refused.value.status, refused.value.transient) == (422, False)


async def test_requesting_reviewers(api, pr):
    await api.request_reviewers(pr.number, ["@maintainer"])
    assert (await api.pull(pr.number)).requested_reviewers == ("maintainer",)


async def test_check_runs(github, api, pr):
    old = await api.create_check("Ally review", pr.head, find=nothing, conclusion=None)
    old = await api.update_check(old.id, conclusion="failure")
    new = await api.create_check("Ally review", pr.head, find=nothing, external_id="7")
    await api.create_check("Ally description", pr.head, find=nothing)

    assert await api.checks(pr.head, "Ally review") == [new, old]
    assert (old.status, new.status) == ("completed", "queued")
    assert (new.external_id, new.app_id, survives_storage(new)) == ("7", github.app.id, True)


async def test_threads_resolve_only_with_the_optional_permission(github, connect, api, repo, pr):
    pr.review("Notes", comments=INLINE * 101)
    threads = await api.threads(pr.number)
    assert [thread.comment_id for thread in threads] == [c.id for c in pr.review_comments]
    with pytest.raises(GitHubError) as refused:
        await api.resolve_thread(threads[0].id)
    assert refused.value.status == 403

    github.app.permissions["contents"] = "write"
    api = await api_for(connect(), repo)
    await api.resolve_thread(threads[0].id)
    assert (await api.threads(pr.number))[0].resolved
    await api.unresolve_thread(threads[0].id)
    assert not (await api.threads(pr.number))[0].resolved


async def test_the_merge_queue_in_order(api, repo, pr):
    assert await api.merge_queue("main") == []
    groups = [repo.open_pull().enqueue(), pr.enqueue()]
    assert [(e.number, e.head_sha, e.group_sha) for e in await api.merge_queue("main")] == [
        (group.pull.number, group.pull.head, group.head) for group in groups
    ]
