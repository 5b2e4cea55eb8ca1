"""What every HTTP request passes through: latency, faults and the log."""

import asyncio
import contextlib
import json
import time
from dataclasses import dataclass, field

from aiohttp import web

from . import api, browser, smart_http
from .refusal import Refusal


@dataclass
class Request:
    """One logged request. `path` has no "/api/v3"; `status` is None while it is under way."""

    method: str
    path: str
    query: dict
    status: int | None = None
    charged: bool = False  # it used rate limit
    faulted: bool = False
    installation_id: int | None = None
    body: object = field(default=None, repr=False)
    time: float = field(default_factory=time.time, repr=False)


@dataclass
class Exchange:
    request: Request
    raw_path: str
    headers: dict = field(repr=False)
    response: object = field(repr=False)  # None unless it is JSON


async def handle(github, request):
    try:
        return await _dispatch(github, request)
    except ConnectionError:
        return web.Response(status=499)
    except Exception as error:
        # A client would retry a 500, and so hide the fake's own bug. Closing raises it.
        github.errors.append(error)
        raise


async def _dispatch(github, request):
    body = await request.content.read()
    if (page := browser.handle(github, request, body)) is not None:
        return page
    raw_path, path = (_unprefixed(p) for p in (request.rel_url.raw_path, request.path))
    entry = Request(request.method, path, dict(request.query))
    is_git = smart_http.PATH.fullmatch(path)
    (github.git_requests if is_git else github.requests).append(entry)

    async def answer():
        if is_git:
            return await smart_http.handle(github, request, body)
        with github.lock:
            return api.handle(github, request, raw_path, body, entry)

    if github.latency:
        await asyncio.sleep(github.latency)
    try:
        response = await _through_faults(github, entry, answer, is_git)
    except Refusal as refusal:
        response = api.refused(refusal)
        if not refusal.status and request.transport:
            request.transport.abort()
    entry.status = response.status
    if github.exchanges is not None and not is_git:
        github.exchanges.append(Exchange(entry, raw_path, dict(request.headers), _json(response)))
    return response


async def _through_faults(github, entry, answer, is_git):
    fault = github.faults.claim(entry.method, entry.path)
    if fault is None:
        return await answer()
    entry.faulted = True
    if is_git or not fault.after_write:
        await fault.strike()
        return await answer()
    response = await answer()
    await fault.strike()
    return response


def _unprefixed(path):
    return "/graphql" if path == "/api/graphql" else path.removeprefix("/api/v3")


def _json(response):
    with contextlib.suppress(TypeError, ValueError):
        return json.loads(response.body) if response.content_type == "application/json" else None
