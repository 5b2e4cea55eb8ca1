"""GitHub's REST and GraphQL APIs, for one holder of credentials."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any, Self, TypeVar

import aiohttp
from gidgethub.sansio import format_url
from yarl import URL

from app.github.credentials import Credentials, GivenToken
from app.github.errors import GitHubError
from app.github.etags import EtagCache
from app.github.models import Json
from app.github.transport import Guard, Limits, Request, Response, Transport
from app.stall import progressed

T = TypeVar("T")
Find = Callable[[], Awaitable[T | None]]
"""Looks for our own earlier write."""
Keep = Callable[[Json], Any]
"""Cuts one object down to the JSON that the caller needs, before it is cached."""
Params = Mapping[str, str | int]


DEFAULT_LIMITS = Limits()
_PER_PAGE = 100
_GRAPHQL_STATUS = {"NOT_FOUND": 404, "FORBIDDEN": 403, "INSUFFICIENT_SCOPES": 403}


def _unchanged(data: Any) -> Any:
    return data


class Client:
    """A `url` is a path under the API's root, already percent-encoded."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        api_url: str,
        credentials: Credentials,
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        self.api_url = api_url.rstrip("/")
        self._credentials = credentials
        self._limits = limits
        self._transport = Transport(session, self.api_url, credentials, limits)
        self._etags = EtagCache(limits.cache_bytes)

    @classmethod
    def with_token(
        cls,
        session: aiohttp.ClientSession,
        api_url: str,
        token: str,
        limits: Limits = DEFAULT_LIMITS,
    ) -> Self:
        """An empty token makes anonymous calls."""
        return cls(session, api_url, GivenToken(token), limits)

    @property
    def rate_remaining(self) -> int | None:
        """The REST quota as last seen. None before the first call, or where there is no limit."""
        return self._transport.rate_remaining

    async def token(self) -> str:
        return (await self._credentials.grant()).token

    async def permissions(self) -> Mapping[str, str]:
        """What an installation has granted. Empty for any other token."""
        return (await self._credentials.grant()).permissions

    async def get(
        self,
        url: str,
        params: Params | None = None,
        *,
        keep: Keep = _unchanged,
        expected: bool = False,
    ) -> Any:
        """What is `expected`, or was there before, is asked for again if GitHub refuses it."""
        data, _ = await self._get(self._url(url, params), None, keep, expected)
        return data

    async def pages(
        self,
        url: str,
        params: Params | None = None,
        *,
        key: str | None = None,
        keep: Keep = _unchanged,
    ) -> AsyncIterator[Any]:
        """Every item of a listing. `key` names the list, where GitHub wraps it in an object."""
        page: URL | None = self._url(url, {"per_page": _PER_PAGE, **(params or {})})
        while page:
            items, page = await self._get(page, key, keep)
            progressed()
            for item in items:
                yield item

    async def post(self, url: str, data: Any = None, *, repeatable: bool = False) -> Any:
        """Sent once, unless doing it twice is harmless. To make something, use `create`."""
        attempts = self._limits.attempts if repeatable else 1
        return (await self._send(Request("POST", self._url(url), data), attempts)).data

    async def patch(self, url: str, data: Any, *, guard: Guard | None = None) -> Any:
        return (await self._send(Request("PATCH", self._url(url), data, guard=guard))).data

    async def put(self, url: str, data: Any = None, *, guard: Guard | None = None) -> Any:
        return (await self._send(Request("PUT", self._url(url), data, guard=guard))).data

    async def delete(self, url: str, data: Any = None) -> None:
        await self._send(Request("DELETE", self._url(url), data))

    async def create(
        self,
        url: str,
        data: Json,
        *,
        find: Find[T],
        guard: Guard | None = None,
        paced: bool = True,
        parse: Callable[[Json], T] = _unchanged,
    ) -> T:
        """After a 5xx or no answer the POST may have worked, so `find` runs before a retry."""
        request = Request("POST", self._url(url), data, paced=paced, guard=guard)
        failures = 0
        while isinstance(outcome := await self._transport.send(request), GitHubError):
            if not outcome.transient:
                raise outcome
            failures += 1
            await self._limits.back_off(failures)
            if (found := await find()) is not None:
                return found
            if failures >= self._limits.attempts:
                raise outcome
        return parse(outcome.data)

    async def graphql(self, query: str, **variables: Any) -> Json:
        """Repeated after a failure, so a mutation must be harmless to make twice."""
        # Enterprise Server has REST at /api/v3 and GraphQL at /api/graphql.
        url = URL(self.api_url.removesuffix("/v3") + "/graphql")
        request = Request("POST", url, {"query": query, "variables": variables})
        response = await self._send(request)
        if response.errors:
            status = _GRAPHQL_STATUS.get(response.errors[0].get("type", ""), 422)
            raise replace(response, status=status).failure(str(request), await self.token())
        return dict(response.data["data"])

    def _url(self, url: str, params: Params | None = None) -> URL:
        located = URL(format_url(url, None, base_url=self.api_url), encoded=True)
        return located.update_query(params) if params else located

    async def _send(self, request: Request, attempts: int | None = None) -> Response:
        failures = 0
        while isinstance(outcome := await self._transport.send(request), GitHubError):
            failures += 1
            if not outcome.transient or failures >= (attempts or self._limits.attempts):
                raise outcome
            await self._limits.back_off(failures)
        return outcome

    async def _get(
        self, url: URL, key: str | None, keep: Keep, expected: bool = False
    ) -> tuple[Any, URL | None]:
        known = self._etags.get((str(url), key, keep))
        try:
            response = await self._send(Request("GET", url, etag=known.etag if known else None))
        except GitHubError as error:
            # Callers take a refusal for absence: no settings, no such member, no such issue.
            if not (error.doubtful and (expected or known)):
                raise
            self._etags.drop((str(url), key, keep))
            await self._limits.back_off(1)
            response = await self._send(Request("GET", url))
        if known and response.status == 304:
            return known.data, known.next_page
        whole = response.data[key] if key else response.data
        data = [keep(item) for item in whole] if isinstance(whole, list) else keep(whole)
        if "etag" in response.headers and not _may_gain_a_page(url, data, response.next_page):
            self._etags.put(
                (str(url), key, keep), response.headers["etag"], data, response.next_page
            )
        return data, response.next_page


def _may_gain_a_page(url: URL, data: Any, next_page: URL | None) -> bool:
    """A full last page keeps its ETag when items are added after it, which would hide them."""
    full = isinstance(data, list) and str(len(data)) == url.query.get("per_page")
    return full and next_page is None and url.query.get("direction") != "desc"
