import asyncio
import time
import traceback

import pytest
from aiohttp import web

from app import stall
from app.github.app import GitHubApp
from app.github.client import Client
from app.github.errors import GitHubError
from app.github.transport import Limits, Pacer
from tests.support.clients import api_for


def calls(github, method, ending):
    return [r for r in github.requests if r.method == method and r.path.endswith(ending)]


def finder(api, number, body):
    async def find():
        return next((c for c in await api.comments(number) if c.body == body), None)

    return find


def say(api, pr, body="hello", **options):
    return api.create_comment(pr.number, body, find=finder(api, pr.number, body), **options)


async def until(condition):
    while not condition():
        await asyncio.sleep(0.005)


async def test_many_callers_share_one_token_and_one_identity(github, connect, repo):
    app = connect()
    client = app.installation(repo.installation.id)
    tokens = await asyncio.gather(*(client.token() for _ in range(10)))
    identities = await asyncio.gather(*(app.identity() for _ in range(3)))

    assert len(set(tokens)) == len(calls(github, "POST", "/access_tokens")) == 1
    assert {(i.app_id, i.login) for i in identities} == {(github.app.id, github.app.bot.login)}
    assert len(calls(github, "GET", "/app")) == 1
    assert (await client.permissions())["checks"] == "write"
    assert app.installation(repo.installation.id) is client


async def test_a_token_is_renewed_before_it_expires(github, connect, repo):
    github.token_lifetime = 2
    client = connect().installation(repo.installation.id)
    first = await client.token()
    while await client.token() == first:
        await asyncio.sleep(0.02)
    assert github.valid_token(first)


async def test_a_revoked_token_is_replaced_once_for_all_callers(github, api, pr):
    github.expire_tokens()
    await asyncio.gather(say(api, pr), *(api.pull(pr.number) for _ in range(5)))
    assert len(calls(github, "POST", "/access_tokens")) == 2
    assert len(pr.comments) == 1


async def test_a_second_401_is_final_and_shows_no_token(github, api, pr):
    github.fail("GET", "/pulls/", 401, times=None)
    with pytest.raises(GitHubError) as refused:
        await api.pull(pr.number)
    assert (refused.value.status, refused.value.transient) == (401, False)
    assert len(calls(github, "GET", "/pulls/1")) == 2

    token = await api.client.token()
    github.fail("GET", "/comments", 400, message=f"Bad header {token}")
    with pytest.raises(GitHubError, match="Bad header") as echoed:
        await api.comments(pr.number)
    assert token not in repr(echoed.value) + "".join(traceback.format_exception(echoed.value))


async def test_a_removed_installation_is_not_taken_for_a_missing_file(api, repo):
    repo.installation.uninstall()
    with pytest.raises(GitHubError, match="No token for this installation"):
        await api.read_file("a.py")


@pytest.mark.parametrize("status", [502, 520, 0])
async def test_a_read_is_repeated_a_few_times(github, api, pr, status):
    github.fail("GET", "/pulls/", status, times=3)
    assert (await api.pull(pr.number)).head_sha == pr.head

    github.fail("GET", "/pulls/", status, times=None)
    with pytest.raises(GitHubError) as failed:
        await api.pull(pr.number)
    assert (failed.value.status, failed.value.transient) == (status or None, True)


async def test_a_refusal_and_a_plain_post_are_not_repeated(github, api, pr):
    refusal = github.fail("GET", "/pulls/", 403, times=None, message="Resource not accessible")
    with pytest.raises(GitHubError, match="403: Resource not accessible"):
        await api.pull(pr.number)
    outage = github.fail("POST", "/comments$", 502, times=None)
    with pytest.raises(GitHubError):
        await api.client.post(f"{api.url}/issues/1/comments", {"body": "x"})
    assert (refusal.hits, outage.hits) == (1, 1)


@pytest.mark.parametrize("after_write", [True, False])
@pytest.mark.parametrize("status", [502, 0])
async def test_a_write_in_doubt_is_made_once(github, api, pr, status, after_write):
    github.fail("POST", "/comments$", status, after_write=after_write)
    made = await say(api, pr)
    assert [comment.id for comment in pr.comments] == [made.id]


async def test_a_write_that_times_out_is_found(github, connect, repo, pr):
    api = await api_for(connect(timeout=0.5), repo)
    gate = github.gate("POST", "/comments$", after_write=True)
    made = await say(api, pr)
    gate.release()
    assert [comment.id for comment in pr.comments] == [made.id]


async def test_a_write_is_not_repeated_when_the_search_for_it_fails(github, api, pr):
    github.fail("POST", "/comments$", 502, after_write=True)
    github.fail("GET", "/comments$", 502, times=None)
    with pytest.raises(GitHubError):
        await say(api, pr)
    assert len(pr.comments) == 1


async def test_a_guard_is_asked_again_after_a_wait_and_may_use_the_client(
    github, connect, repo, pr
):
    api = await api_for(connect(concurrent=1), repo)
    head = pr.head

    async def same_head():
        if (await api.pull(pr.number)).head_sha != head:
            raise LookupError

    limit = github.fail("POST", "/comments$", 403, headers={"Retry-After": "1"})
    writing = asyncio.create_task(say(api, pr, guard=same_head))
    await until(lambda: limit.hits)
    pr.push({"a.py": "x = 3\n"})
    with pytest.raises(LookupError):
        await writing
    assert pr.comments == []


async def test_a_write_that_missed_its_guards_deadline_is_not_sent(github, connect, repo, pr):
    api = await api_for(connect(), repo)
    deadlines = iter([time.monotonic() - 1, time.monotonic() + 600])
    seen = []

    async def frozen_once():
        seen.append(len(pr.comments))
        return next(deadlines)

    await say(api, pr, guard=frozen_once)
    assert (seen, len(pr.comments)) == ([0, 0], 1)


@pytest.mark.parametrize("kind", ["exhaust", "throttle"])
async def test_a_rate_limit_is_waited_out_by_one_installation(github, connect, repo, pr, kind):
    app = connect()
    api, other = await api_for(app, repo), await api_for(app, github.create_repo("other/one"))
    getattr(github.limits, kind)(seconds=1, installation=repo.installation)
    clock = stall.StallClock()
    stall.current.set(clock)

    first = asyncio.create_task(say(api, pr))
    await until(lambda: any(request.status == 403 for request in github.requests) and clock.pauses)
    later = asyncio.gather(*(api.pull(pr.number) for _ in range(5)))
    assert await other.open_pulls() == []
    assert not first.done()
    await asyncio.gather(first, later)

    assert [request.status for request in calls(github, "GET", "/pulls/1")].count(403) == 0
    assert len(pr.comments) == 1
    assert 0 < api.client.rate_remaining < 5000


async def test_comments_are_paced_and_checks_and_reactions_are_not(connect, repo, pr):
    api = await api_for(connect(per_minute=2), repo)
    first, _ = await asyncio.gather(say(api, pr, "one"), say(api, pr, "two"))
    third = asyncio.create_task(say(api, pr, "three"))
    await api.react(first)
    await api.create_check("Ally review", pr.head, find=finder(api, pr.number, ""))
    assert len(pr.comments) == 2
    assert not third.done()
    third.cancel()


async def test_the_pacer_lets_writes_through_in_order_as_its_window_moves():
    pacer, passed = Pacer({0.02: 2, 60: 5}), []

    async def write(number):
        await pacer.wait()
        passed.append(number)

    tasks = [asyncio.create_task(write(number)) for number in range(6)]
    await asyncio.gather(*tasks[:5])
    await asyncio.sleep(0.05)
    tasks[5].cancel()
    assert passed == [0, 1, 2, 3, 4]


async def test_requests_at_once_are_bounded(github, connect, repo, pr):
    api = await api_for(connect(concurrent=3), repo)
    gate = github.gate("GET", "/pulls/", times=None)
    reads = asyncio.gather(*(api.pull(pr.number) for _ in range(8)))
    await until(lambda: gate.hits >= 3)
    await asyncio.sleep(0.05)
    assert gate.hits == 3
    gate.release()
    assert len(await reads) == 8


async def test_an_unchanged_listing_costs_no_quota(github, api, repo):
    repo.add_pulls(200)
    first = await api.open_pulls()
    github.requests.clear()
    assert await api.open_pulls() == first
    assert len(first) == 200
    assert [(r.status, r.charged) for r in github.requests] == [(304, False)] * 2

    added = repo.open_pull()
    assert added.number in {pull.number for pull in await api.open_pulls()}


async def test_an_item_after_a_full_last_page_is_seen(api, pr):
    for number in range(100):
        pr.comment(f"number {number}")
    assert len(await api.comments(pr.number)) == 100
    pr.comment("one more")
    assert (await api.comments(pr.number))[-1].body == "one more"


async def test_answers_about_many_changes_neither_pile_up_nor_displace_listings(github, api, repo):
    issues = [repo.open_issue().number for _ in range(70)]
    await api.open_pulls()
    for number in issues:
        await api.comments(number)
    github.requests.clear()
    await api.open_pulls()
    for number in issues[-1], issues[0]:
        await api.comments(number)
    assert [request.status for request in github.requests] == [304, 304, 200]


async def test_an_answer_larger_than_the_cache_is_not_kept(github, connect, repo, pr):
    api = await api_for(connect(cache_bytes=100), repo)
    await api.pull(pr.number)
    await api.pull(pr.number)
    assert [request.status for request in calls(github, "GET", "/pulls/1")] == [200, 200]


async def test_a_renamed_repository_is_followed(api, repo, pr):
    repo.rename("gadgets")
    assert (await api.pull(pr.number)).repository.name == "gadgets"
    await say(api, pr)
    assert len(pr.comments) == 1


@pytest.mark.parametrize("how", ["link", "redirect"])
async def test_the_token_never_goes_to_another_server(aiohttp_server, session, how):
    reached = []

    async def elsewhere(request):
        reached.append(request)
        return web.json_response([])

    async def point_away(request):
        if how == "link":
            return web.json_response([1], headers={"Link": f'<{other}>; rel="next"'})
        return web.Response(status=301, headers={"Location": str(other)})

    async def serve(handler):
        application = web.Application()
        application.router.add_get("/items", handler)
        return await aiohttp_server(application)

    other = (await serve(elsewhere)).make_url("/items")
    client = Client.with_token(session, str((await serve(point_away)).make_url("")), "secret")
    with pytest.raises(GitHubError, match="another host"):
        [item async for item in client.pages("/items")]
    assert reached == []


async def test_a_given_token_works_until_it_is_refused(github, session, repo):
    client = Client.with_token(session, github.api_url + "/", github.actions_token(repo) + "\n")
    assert (await client.get("/repos/org/widgets"))["id"] == repo.id
    with pytest.raises(GitHubError, match="401"):
        await Client.with_token(session, github.api_url, "wrong").get("/repos/org/widgets")


async def test_the_environments_proxy_is_used_and_netrc_is_not(
    github, session, aiohttp_raw_server, monkeypatch, tmp_path
):
    seen = []

    async def refuse(request):
        seen.append((request.method, request.raw_path, dict(request.headers)))
        return web.Response(status=403)

    proxy = await aiohttp_raw_server(refuse)
    (tmp_path / "netrc").write_text("default login someone password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    for scheme in ("http", "https"):
        monkeypatch.setenv(f"{scheme}_proxy", f"user:secret@127.0.0.1:{proxy.port}")
    monkeypatch.setenv("no_proxy", "other.test")
    secure = github.api_url.replace("http:", "https:")

    with pytest.raises(GitHubError) as refusal:
        await Client.with_token(session, secure, "token", Limits(attempts=1)).get("/app")
    ((method, target, headers),) = seen
    assert (method, target) == ("CONNECT", github.url.removeprefix("http://"))
    assert ("Proxy-Authorization" in headers, "Authorization" in headers) == (True, False)
    assert "secret" not in str(refusal.value)

    monkeypatch.setenv("no_proxy", "other.test, 127.0.0.1")
    app = GitHubApp(session, github.api_url, github.app.id, github.app.private_key)
    assert ((await app.identity()).app_id, len(seen)) == (github.app.id, 1)
