"""Every call that Ally's client can make, against GitHub's descriptions."""

import inspect

import aiohttp

from app.github import ci
from app.github.app import GitHubApp
from app.github.conversation import read_conversation
from app.github.models import Repository
from app.github.repository import RepositoryApi
from tests.contract.conformance import assert_conforms


class Watched:
    """Notes which methods are used."""

    def __init__(self, target):
        self.target = target
        self.used = set()

    def __getattr__(self, name):
        self.used.add(name)
        return getattr(self.target, name)


async def nothing():
    return None


async def use_reading(api, pr):
    assert (await api.pull(1)).head_sha == pr.head
    assert [pull.number for pull in await api.open_pulls()] == [1]
    assert [pull.number for pull in await api.latest_pulls()] == [1]
    assert await api.branch_tip(pr.branch) == pr.head
    assert [file.path for file in await api.pull_files(1)] == ["a.txt"]
    assert (await api.issue(1)).is_pull
    assert await api.permission("author") == "write"
    assert await api.permission("agent[bot]") == "none"
    assert await api.can_write("author")
    assert not await api.can_write("agent[bot]")
    assert [entry.name for entry in await api.list_directory("")] == ["a.txt", "docs"]
    assert (await api.read_file("docs/guide.md")).content == b"# Guide\n"
    fork = await api.before_last_change("a.txt", pr.head)
    assert fork == pr.repo.resolve("main")
    assert await api.read_file("a.txt", fork) != await api.read_file("a.txt", pr.head)
    assert await api.before_last_change("absent") is None
    group = pr.enqueue()
    assert [(e.number, e.group_sha) for e in await api.merge_queue("main")] == [(1, group.head)]


async def use_conversation(api, pr):
    comment = await api.create_comment(1, "Hello.", find=nothing)
    await api.edit_comment(comment.id, "Edited.")
    await api.react(comment)
    assert [comment.body for comment in await api.comments(1)] == ["Edited."]
    pr.repo.teams.add("core")
    await api.request_reviewers(1, ["maintainer", "org/core"])
    assert pr.review_requests == ["maintainer", "core"]


async def use_reviews(api, pr):
    anchor = {"path": "a.txt", "line": 5, "side": "RIGHT", "body": "Here."}
    review = await api.create_review(1, pr.head, "No.", "REQUEST_CHANGES", [anchor], find=nothing)
    await api.edit_review(1, review.id, "Not yet.")
    await api.dismiss_review(1, review.id, "Fixed.")
    assert [(r.body, r.state) for r in await api.reviews(1)] == [("Not yet.", "DISMISSED")]

    (comment,) = await api.review_comments(1)
    await api.edit_review_comment(comment.id, "Settled.")
    await api.react(comment)
    await api.reply(1, comment.id, "Thanks.", find=nothing)
    assert len(await api.thread_comments(1, comment.id)) == 2
    (thread,) = await api.threads(1)
    assert thread.comment_id == comment.id
    said = await read_conversation(api, 1)
    assert said.threads[0].opening.body == "Settled."
    assert [post.body for post in said.threads[0].replies] == ["Thanks."]
    await api.resolve_thread(thread.id)
    assert pr.threads[0].resolved
    await api.unresolve_thread(thread.id)
    assert not pr.threads[0].resolved


async def use_checks(api, pr):
    run = await api.create_check("Lint", pr.head, find=nothing, status="queued", external_id="1")
    await api.update_check(run.id, conclusion="success", output={"title": "Fine", "summary": ""})
    assert [run.conclusion for run in await api.checks(pr.head, "Lint")] == ["success"]
    place = {"path": "a.txt", "start_line": 1, "end_line": 1, "annotation_level": "failure"}
    output = {"title": "Broken", "summary": "", "annotations": [place | {"message": "No."}]}
    await api.update_check(run.id, conclusion="failure", output=output)
    (failed,) = await ci.failed_runs(api, pr.head)
    assert [error.message for error in await ci.errors_of(api, failed)] == ["No."]


async def test_every_call_of_the_client_is_as_described(github, repo, pr):
    github.app.permissions["contents"] = "write"
    exchanges = github.record()
    async with aiohttp.ClientSession() as session:
        app = GitHubApp(session, github.api_url, github.app.id, github.app.private_key)
        assert (await app.identity()).login == github.app.bot.login
        client = app.installation(repo.installation.id)
        repository = Repository.from_api(await client.get("/repos/org/widgets"))
        api = Watched(RepositoryApi(client, repository))
        for use in (use_reading, use_conversation, use_reviews, use_checks):
            await use(api, pr)

    assert_conforms(exchanges)
    calls = inspect.getmembers(RepositoryApi, inspect.iscoroutinefunction)
    assert {name for name, _ in calls if not name.startswith("_")} - api.used == set()
