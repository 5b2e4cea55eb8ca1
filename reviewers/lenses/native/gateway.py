"""Stands between a confined agent and its provider: it holds the key, and meters each request."""

import asyncio
import json
import logging
import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from aiohttp import ClientError, ClientResponse, ClientSession, ClientTimeout, web

from reviewers.lenses.native.hosted import hosted_feature
from reviewers.lenses.native.programs import Json, Provider
from reviewers.llm.prices import Prices
from reviewers.llm.purse import Purse
from reviewers.llm.turn import MAX_OUTPUT
from reviewers.types.problems import ReviewError
from reviewers.types.report import Usage

log = logging.getLogger(__name__)

_LARGEST_BODY = 16 * 1024 * 1024
_SPARE_REQUESTS = 3
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "message_delta")
_PASSED_ON = ("anthropic-", "openai-beta", "x-openai-", "x-codex-", "originator", "user-agent")


def key_of(provider: Provider) -> str:
    return os.environ.get(f"{provider.name.upper()}_API_KEY", "")


@dataclass(slots=True)
class _Receipt:
    provider: Provider
    prices: Prices
    sent: int
    received: int = 0
    counts: Json = field(default_factory=dict)
    finished: bool = False

    def note(self, line: bytes) -> bool:
        """Whether this line of the stream is progress."""
        if not line.startswith((b"data: {", b"data:{")):
            return False
        event = json.loads(line.removeprefix(b"data:"))
        self._count(event.get("response") or event.get("message") or event)
        self.finished |= event.get("type") in _LAST_EVENTS
        self.received += len(str(event.get("delta", "")))
        return "delta" in event

    def note_whole(self, reply: bytes) -> None:
        """A reply that was not streamed. Without a count of its own, its size stands in."""
        self.received, self.finished = len(reply), True
        with suppress(ValueError):
            self._count(json.loads(reply))

    def _count(self, holder: object) -> None:
        if isinstance(holder, dict):
            self.counts |= {name: n for name, n in (holder.get("usage") or {}).items() if n}

    def used(self) -> Usage:
        if self.finished and self.counts:
            return self.prices.usage(self.provider.usage(self.counts))
        return self.prices.likely(self.sent, self.received)


class Gateway:
    def __init__(
        self, provider: Provider, purse: Purse, pulse: Callable[[], object], rounds: int
    ) -> None:
        self._provider = provider
        self._purse = purse
        self._pulse = pulse
        self._rounds = rounds
        self._base_url = os.environ.get(f"{provider.name.upper()}_BASE_URL") or provider.base_url
        self.refusal: ReviewError | None = None
        """Why the meter stopped a request."""

    @asynccontextmanager
    async def serving(self, door: socket.socket) -> AsyncIterator[None]:
        self._handlers: set[asyncio.Task[object]] = set()
        app = web.Application(client_max_size=_LARGEST_BODY)
        app.router.add_post(self._provider.route, self._handle)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        async with ClientSession(
            timeout=ClientTimeout(sock_connect=30), trust_env=True, read_bufsize=_LARGEST_BODY
        ) as self._session:
            try:
                await web.SockSite(runner, door).start()
                yield
            finally:
                for handler in self._handlers:
                    handler.cancel()
                await runner.cleanup()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        if task := asyncio.current_task():
            self._handlers.add(task)
        self._rounds -= 1
        if self.refusal or self._rounds < -_SPARE_REQUESTS:
            raise web.HTTPBadRequest(text="the request limit was reached")
        provider = self._provider
        body = await _permitted_body(request) | provider.fixed
        # Its cost is bounded, and once it has had its rounds it must conclude.
        body[provider.output_limit] = min(body.get(provider.output_limit) or MAX_OUTPUT, MAX_OUTPUT)
        if self._rounds < 0:
            body["tool_choice"] = provider.no_tools
        prices = await asyncio.to_thread(Prices, provider.name, body["model"], self._base_url)
        receipt = _Receipt(provider, prices, sent=len(await request.read()))
        most = prices.most(receipt.sent, MAX_OUTPUT, cached=True)
        try:
            async with self._purse.spending(most, receipt.used):
                return await self._forward(request, body, receipt)
        except ReviewError as error:
            self.refusal = error
            raise web.HTTPBadRequest(text=str(error)) from None

    async def _forward(
        self, request: web.Request, body: Json, receipt: _Receipt
    ) -> web.StreamResponse:
        headers = {n: v for n, v in request.headers.items() if n.lower().startswith(_PASSED_ON)}
        name, form = self._provider.key_header
        headers[name] = form.format(key_of(self._provider))
        url = self._base_url.rstrip("/") + self._provider.route
        try:
            answer = await self._session.post(
                url, params=request.query, json=body, headers=headers, allow_redirects=False
            )
        except ClientError:
            receipt.sent = 0
            raise web.HTTPBadGateway(text="the provider could not be reached") from None
        async with answer:
            if answer.status == 200 and answer.content_type == "application/json":
                receipt.note_whole(reply := await answer.read())
                self._pulse()
                return web.Response(body=reply, content_type=answer.content_type)
            if answer.status == 200:
                return await self._relay(request, answer, receipt)
            receipt.sent = 0
            text = (await answer.text(errors="replace")).replace(key_of(self._provider), "***")
            return web.Response(status=answer.status, text=text, content_type=answer.content_type)

    async def _relay(
        self, request: web.Request, answer: ClientResponse, receipt: _Receipt
    ) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": answer.content_type})
        # The agent notices a broken stream itself.
        with suppress(ClientError, ConnectionError, ValueError):
            await response.prepare(request)
            async for line in answer.content:
                if receipt.note(line):
                    self._pulse()
                await response.write(line)
        return response


async def _permitted_body(request: web.Request) -> Json:
    try:
        body = await request.json()
    except ValueError:
        body = None
    if not (isinstance(body, dict) and isinstance(body.get("model"), str)):
        raise web.HTTPBadRequest(text="the request must be a JSON object that names a model")
    if feature := hosted_feature(body):
        log.warning("The native lens was refused a provider-side feature: %.80r", feature)
        raise web.HTTPBadRequest(text=f"{feature} runs at the provider, and is not allowed")
    return body
