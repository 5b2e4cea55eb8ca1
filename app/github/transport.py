"""One request, seen through rate limits, an expired token and redirects."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

import aiohttp
from gidgethub.sansio import create_headers
from yarl import URL

from app.github.credentials import Credentials, Grant
from app.github.errors import GitHubError
from app.github.limits import Hold, Limits, Pacer
from app.github.replies import REDIRECTS, Reply

API_VERSION = "2022-11-28"
MAX_REDIRECTS = 5
MAX_WAITS = 10

Guard = Callable[[], Awaitable[object]]
"""Awaited after every wait, just before a write is sent. It may raise to call the write off."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    method: str
    url: URL
    data: Any = None
    etag: str | None = None
    paced: bool = False
    guard: Guard | None = None

    def __str__(self) -> str:
        return f"{self.method} {self.url.path}"


class Transport:
    def __init__(
        self, session: aiohttp.ClientSession, api_url: str, credentials: Credentials, limits: Limits
    ) -> None:
        self.rate_remaining: int | None = None
        self._session = session
        self._api = URL(api_url)
        self._credentials = credentials
        self._timeout = aiohttp.ClientTimeout(total=limits.timeout)
        self._slots = asyncio.Semaphore(limits.concurrent)
        self._hold = Hold()
        self._pacer = Pacer({60: limits.per_minute, 3600: limits.per_hour})

    async def send(self, request: Request) -> Reply | GitHubError:
        """Repeats only what GitHub has plainly not acted on.

        The request's own failure is returned, which tells it from what a guard raises.
        """
        waits = redirects = 0
        renewed = False
        while True:
            if not self._is_github(request.url):
                return GitHubError(421, f"It points to another host, {request.url.host}.")
            grant, reply = await self._send_in_turn(request)
            if isinstance(reply, GitHubError):
                return reply
            if reply.rate_limited:
                if waits == MAX_WAITS:
                    return replace(reply, status=429).failure(str(request), grant.token)
                self._hold.extend(reply.seconds_to_wait(waits))
                log.warning("Waiting %.0fs for GitHub's rate limit", self._hold.seconds_left)
                waits += 1
            elif reply.status == 401 and not renewed and self._credentials.discard(grant):
                renewed = True
            elif reply.status in REDIRECTS and redirects < MAX_REDIRECTS:
                target = URL(reply.headers.get("location", ""), encoded=True)
                request = replace(request, url=request.url.join(target))
                redirects += 1
            elif reply.status < 300 or (reply.status == 304 and request.etag):
                return reply
            else:
                return reply.failure(str(request), grant.token)

    def _is_github(self, url: URL) -> bool:
        api = self._api
        return (url.scheme, url.host, url.port) == (api.scheme, api.host, api.port)

    async def _send_in_turn(self, request: Request) -> tuple[Grant, Reply | GitHubError]:
        while True:
            await self._hold.wait()
            if request.paced:
                await self._pacer.wait()
            grant = await self._credentials.grant()
            # Outside the slots, since a guard makes requests of its own.
            if request.guard:
                await request.guard()
            async with self._slots:
                if not self._hold.seconds_left:
                    return grant, await self._exchange(request, grant.token)

    async def _exchange(self, request: Request, token: str) -> Reply | GitHubError:
        try:
            async with self._session.request(
                request.method,
                request.url,
                headers=_headers(request, token),
                json=request.data,
                timeout=self._timeout,
                allow_redirects=False,
            ) as response:
                reply = await _read(response)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            # Some of aiohttp's errors carry the request's headers, so only the name is kept.
            return GitHubError(None, f"{type(error).__name__} ({request})")
        counts = reply.headers.get("x-ratelimit-resource", "core") == "core"
        if counts and (quota := reply.quota) is not None:
            self.rate_remaining = quota.remaining
        return reply


def _headers(request: Request, token: str) -> dict[str, str]:
    # GitHub takes every kind of token as a bearer token.
    headers = create_headers("ally", accept="application/vnd.github+json", jwt=token or None)
    headers["x-github-api-version"] = API_VERSION
    if request.etag:
        headers["if-none-match"] = request.etag
    return headers


async def _read(response: aiohttp.ClientResponse) -> Reply:
    body = await response.read()
    # An error page from a proxy is HTML, and still means its status.
    is_json = response.status < 300 or response.content_type.endswith("json")
    data = json.loads(body) if body and is_json else None
    link = response.links.get("next")
    return Reply(response.status, response.headers, data, URL(link["url"]) if link else None)
