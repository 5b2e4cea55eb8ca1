"""Sends one request, handling rate limits, an expired token and redirects."""

import asyncio
import json
import logging
import random
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from gidgethub.sansio import RateLimit, create_headers
from yarl import URL

from app.github.addresses import proxy_for
from app.github.credentials import Credentials, Grant
from app.github.errors import GitHubError
from app.github.models import Json
from app.stall import paused

_REDIRECTS = (301, 302, 307, 308)
_SECONDARY_LIMIT_WORDS = ("rate limit", "abuse detection", "submitted too quickly")
_MAX_MESSAGE = 500


_API_VERSION = "2022-11-28"
_MAX_REDIRECTS = 5
_MAX_WAITS = 10

Guard = Callable[[], Awaitable[float | None]]
"""Awaited after every wait, just before a write is sent. It may raise to cancel the write, or
give the monotonic time after which the write may no longer be sent."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Limits:
    """For one installation."""

    concurrent: int = 40
    per_minute: int | None = 78
    """Comments and reviews made in any minute. GitHub allows 80. None: no limit."""
    per_hour: int | None = 490
    """GitHub allows 500."""
    attempts: int = 4
    """For a call that gets a 5xx or no answer."""
    backoff: float = 0.5
    """Seconds before the first retry. It doubles."""
    timeout: float = 30
    cache_bytes: int = 32 * 1024**2

    async def back_off(self, failures: int) -> None:
        with paused():
            await asyncio.sleep(self.backoff * 2 ** (failures - 1) * random.uniform(0.5, 1.5))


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


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    data: Any
    next_page: URL | None = None

    @property
    def quota(self) -> RateLimit | None:
        return RateLimit.from_http(self.headers)

    @property
    def errors(self) -> list[Json]:
        """REST and GraphQL both list details under `errors`, REST sometimes as bare text."""
        listed = self.data.get("errors") if isinstance(self.data, dict) else None
        entries = listed if isinstance(listed, list) else [listed] if listed else []
        return [entry if isinstance(entry, dict) else {"message": entry} for entry in entries]

    @property
    def message(self) -> str:
        parts = [self.data.get("message")] if isinstance(self.data, dict) else []
        for error in self.errors:
            parts.append(error.get("message") or f"{error.get('field')} {error.get('code')}")
        return "; ".join(str(part) for part in parts if part) or "no message"

    def failure(self, call: str, token: str) -> GitHubError:
        message = self.message.replace(token, "[token]") if token else self.message
        return GitHubError(self.status, f"{message[:_MAX_MESSAGE]} ({call})")

    @property
    def rate_limited(self) -> bool:
        if self.status == 200:
            return any(error.get("type") in ("RATE_LIMITED", "RATE_LIMIT") for error in self.errors)
        if self.status == 403 and ("retry-after" in self.headers or self._quota_spent):
            return True
        if self.status in (403, 422):
            return any(words in self.message.lower() for words in _SECONDARY_LIMIT_WORDS)
        return self.status == 429

    @property
    def _quota_spent(self) -> bool:
        return self.headers.get("x-ratelimit-remaining") == "0"

    def seconds_to_wait(self, earlier_waits: int) -> float:
        """What GitHub's documentation asks of a client that has hit a rate limit."""
        growth = 1 << earlier_waits
        if self.headers.get("retry-after", "").isdecimal():
            return max(int(self.headers["retry-after"]), growth - 1)
        if self._quota_spent and (quota := self.quota) is not None:
            # The floor covers a clock that runs ahead of GitHub's.
            return max(quota.reset_datetime.timestamp() - time.time(), growth)
        return min(60 * growth, 900)


class Transport:
    def __init__(
        self, session: aiohttp.ClientSession, api_url: str, credentials: Credentials, limits: Limits
    ) -> None:
        self.rate_remaining: int | None = None
        self._session = session
        self._api = URL(api_url)
        self._proxy = proxy_for(str(self._api))
        self._credentials = credentials
        self._timeout = aiohttp.ClientTimeout(total=limits.timeout)
        self._slots = asyncio.Semaphore(limits.concurrent)
        self._rate_limit = _RateLimitWait()
        self._pacer = Pacer({60: limits.per_minute, 3600: limits.per_hour})

    async def send(self, request: Request) -> Response | GitHubError:
        """Retries only a request that GitHub has certainly not acted on.

        The request's own failure is returned, not raised, to tell it from a guard's exception.
        """
        waits = redirects = 0
        renewed = False
        while True:
            if not self._is_github(request.url):
                return GitHubError(421, f"It points to another host, {request.url.host}.")
            grant, response = await self._send_when_allowed(request)
            if isinstance(response, GitHubError):
                return response
            if response.rate_limited:
                if waits == _MAX_WAITS:
                    return replace(response, status=429).failure(str(request), grant.token)
                self._rate_limit.extend(response.seconds_to_wait(waits))
                log.warning("Waiting %.0fs for GitHub's rate limit", self._rate_limit.seconds_left)
                waits += 1
            elif response.status == 401 and not renewed and self._credentials.discard(grant):
                renewed = True
            elif response.status in _REDIRECTS and redirects < _MAX_REDIRECTS:
                target = URL(response.headers.get("location", ""), encoded=True)
                request = replace(request, url=request.url.join(target))
                redirects += 1
            elif response.status < 300 or (response.status == 304 and request.etag):
                return response
            else:
                return response.failure(str(request), grant.token)

    def _is_github(self, url: URL) -> bool:
        api = self._api
        return (url.scheme, url.host, url.port) == (api.scheme, api.host, api.port)

    async def _send_when_allowed(self, request: Request) -> tuple[Grant, Response | GitHubError]:
        while True:
            await self._rate_limit.wait()
            if request.paced:
                await self._pacer.wait()
            grant = await self._credentials.grant()
            # Outside the slots, since a guard makes requests of its own.
            deadline = await request.guard() if request.guard else None
            async with self._slots:
                if not self._rate_limit.seconds_left:
                    return grant, await self._exchange(request, grant.token, deadline)

    async def _exchange(
        self, request: Request, token: str, deadline: float | None
    ) -> Response | GitHubError:
        try:
            async with self._session.request(
                request.method,
                request.url,
                headers=_headers(request, token),
                data=None if request.data is None else _Body(request.data, deadline),
                timeout=self._timeout,
                allow_redirects=False,
                proxy=self._proxy,
            ) as received:
                response = await _read(received)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            # Some of aiohttp's errors carry the request's headers, so only the name is kept.
            return GitHubError(None, f"{type(error).__name__} ({request})")
        counts = response.headers.get("x-ratelimit-resource", "core") == "core"
        if counts and (quota := response.quota) is not None:
            self.rate_remaining = quota.remaining
        return response


class _Body(aiohttp.JsonPayload):
    """Checks the deadline as its bytes leave, since the process may have frozen on the way here."""

    def __init__(self, data: Any, deadline: float | None) -> None:
        super().__init__(data)
        self._deadline = deadline

    async def write_with_length(
        self, writer: AbstractStreamWriter, content_length: int | None
    ) -> None:
        if self._deadline is not None and time.monotonic() > self._deadline:
            raise TimeoutError
        await super().write_with_length(writer, content_length)


def _headers(request: Request, token: str) -> dict[str, str]:
    # GitHub takes every kind of token as a bearer token.
    headers = create_headers("ally", accept="application/vnd.github+json", jwt=token or None)
    headers["x-github-api-version"] = _API_VERSION
    if request.etag:
        headers["if-none-match"] = request.etag
    return headers


async def _read(received: aiohttp.ClientResponse) -> Response:
    body = await received.read()
    # An error page from a proxy is HTML, and still means its status.
    is_json = received.status < 300 or received.content_type.endswith("json")
    data = json.loads(body) if body and is_json else None
    link = received.links.get("next")
    return Response(received.status, received.headers, data, URL(link["url"]) if link else None)


class _RateLimitWait:
    """A rate limit that one request has hit, and that every request then waits for."""

    def __init__(self) -> None:
        self._until = 0.0

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._until - time.monotonic())

    def extend(self, seconds: float) -> None:
        self._until = max(self._until, time.monotonic() + seconds)

    async def wait(self) -> None:
        while seconds := self.seconds_left:
            with paused():
                await asyncio.sleep(seconds)


class Pacer:
    """Lets writes through in order, at once, until a sliding window is full."""

    def __init__(self, max_by_seconds: dict[float, int | None]) -> None:
        self._windows = {seconds: limit for seconds, limit in max_by_seconds.items() if limit}
        self._sent: deque[float] = deque(maxlen=max(self._windows.values(), default=0))
        self._lock = asyncio.Lock()

    def _seconds_until_room(self) -> float:
        openings = (
            self._sent[-limit] + seconds - time.monotonic()
            for seconds, limit in self._windows.items()
            if len(self._sent) >= limit
        )
        return max(openings, default=0)

    async def wait(self) -> None:
        with paused():
            async with self._lock:
                if (seconds := self._seconds_until_room()) > 0:
                    await asyncio.sleep(seconds)
                self._sent.append(time.monotonic())
