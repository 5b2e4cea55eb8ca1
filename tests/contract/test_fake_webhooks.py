"""How the fake delivers webhooks."""

import asyncio

import pytest
from aiohttp import web
from gidgethub.sansio import Event


@pytest.fixture
async def received(github, aiohttp_server):
    """Gives the events that have arrived with a good signature."""
    events = []
    github.app.events.remove("push")

    async def receive(request):
        secret = github.env["ALLY_WEBHOOK_SECRET"]
        events.append(Event.from_http(request.headers, await request.read(), secret=secret))
        return web.Response(status=202)

    async def settled():
        await asyncio.to_thread(github.webhooks.settle)
        return events

    app = web.Application()
    app.router.add_post("/", receive)
    github.webhook_url = str((await aiohttp_server(app)).make_url("/"))
    return settled


async def test_deliveries_are_signed_and_in_order(github, repo, received, api):
    pr = repo.open_pull()
    pr.push({"b.txt": "b\n"})
    api("POST", "issues/1/comments", {"body": "The App hears itself."})
    github.app.events.remove("pull_request_review")
    pr.review("The App has not subscribed to reviews.")
    assert [(e.event, e.data["action"], e.data["sender"]["login"]) for e in await received()] == [
        ("pull_request", "opened", "author"),
        ("pull_request", "synchronize", "author"),
        ("issue_comment", "created", github.app.bot.login),
    ]
    assert [delivery.status for delivery in github.webhooks.deliveries] == [202, 202, 202]


async def test_held_deliveries_can_be_reordered(github, repo, received):
    github.webhooks.hold()
    repo.open_pull().close()
    assert await received() == []
    github.webhooks.release(reverse=True)
    assert [event.data["action"] for event in await received()] == ["closed", "opened"]


async def test_a_dropped_delivery_is_found_and_redelivered(github, repo, received, as_app):
    github.webhooks.drop()
    repo.open_pull().close()
    assert [event.data["action"] for event in await received()] == ["closed"]

    newest = as_app("GET", "/app/hook/deliveries?per_page=1")
    (failed,) = as_app("GET", newest.headers["Link"].partition(">")[0].lstrip("<")).json
    assert (failed["action"], failed["status_code"]) == ("opened", 0)
    as_app("POST", f"/app/hook/deliveries/{failed['id']}/attempts")
    assert (await received())[-1].delivery_id == failed["guid"]
