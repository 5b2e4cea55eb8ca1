"""A proxy between the sandboxed agent and its provider. It holds the key and meters requests."""

import asyncio
import json
import logging
import os
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from aiohttp import ClientError, ClientResponse, ClientSession, ClientTimeout, web

from reviewers.lenses.native.programs import Json, Provider
from reviewers.llm.budget import Budget, Prices
from reviewers.llm.client import MAX_OUTPUT
from reviewers.types.problems import ReviewError
from reviewers.types.report import Usage

log = logging.getLogger(__name__)

# These reach other servers, or what the provider has stored for the key's account.
_HOSTED_FIELDS = (
    *("mcp_servers", "container", "web_search_options"),
    *("background", "conversation", "previous_response_id", "prompt"),
)
_REFERENCES = ("url", "image_url", "file_url", "file_id")
# Any other kind of tool, including future ones, is assumed to run at the provider.
_LOCAL_TOOLS = (None, "function", "custom", "namespace", "local_shell", "apply_patch")
# Schemas and a call's arguments may use any key, and the provider does not act on them.
_OPAQUE_FIELDS = ("parameters", "input_schema", "schema", "input")

_MAX_BODY = 16 * 1024 * 1024
_SPARE_REQUESTS = 3
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "message_delta")
_FORWARDED_HEADERS = (
    "anthropic-",
    "openai-beta",
    "x-openai-",
    "x-codex-",
    "originator",
    "user-agent",
)


def api_key(provider: Provider) -> str:
    return os.environ.get(f"{provider.name.upper()}_API_KEY", "")


@dataclass(slots=True)
class _Attempt:
    provider: Provider
    prices: Prices
    sent: int
    received: int = 0
    counts: Json = field(default_factory=dict)
    finished: bool = False

    def record_line(self, line: bytes) -> bool:
        """Returns whether this line of the stream is progress."""
        if not line.startswith((b"data: {", b"data:{")):
            return False
        event = json.loads(line.removeprefix(b"data:"))
        self._count(event.get("response") or event.get("message") or event)
        self.finished |= event.get("type") in _LAST_EVENTS
        self.received += len(str(event.get("delta", "")))
        return "delta" in event

    def record_body(self, reply: bytes) -> None:
        """A reply that was not streamed. If it reports no usage, its size is used instead."""
        self.received, self.finished = len(reply), True
        with suppress(ValueError):
            self._count(json.loads(reply))

    def _count(self, holder: object) -> None:
        if isinstance(holder, dict):
            self.counts |= {name: n for name, n in (holder.get("usage") or {}).items() if n}

    def used(self) -> Usage:
        if self.finished and self.counts:
            return self.prices.usage(self.provider.usage(self.counts))
        return self.prices.estimate(self.sent, self.received)


class Proxy:
    def __init__(
        self, provider: Provider, budget: Budget, on_progress: Callable[[], object], rounds: int
    ) -> None:
        self._provider = provider
        self._budget = budget
        self._on_progress = on_progress
        self._rounds = rounds
        self._base_url = os.environ.get(f"{provider.name.upper()}_BASE_URL") or provider.base_url
        self.cap_error: ReviewError | None = None
        """Why the meter stopped a request."""

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        self._handlers: set[asyncio.Task[object]] = set()
        app = web.Application(client_max_size=_MAX_BODY)
        app.router.add_post(self._provider.route, self._handle)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        async with ClientSession(
            timeout=ClientTimeout(sock_connect=30), trust_env=True, read_bufsize=_MAX_BODY
        ) as self._session:
            try:
                await web.SockSite(runner, listener).start()
                yield
            finally:
                for handler in self._handlers:
                    handler.cancel()
                await runner.cleanup()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        if task := asyncio.current_task():
            self._handlers.add(task)
        self._rounds -= 1
        if self.cap_error or self._rounds < -_SPARE_REQUESTS:
            raise web.HTTPBadRequest(text="the request limit was reached")
        provider = self._provider
        body = await _permitted_body(request) | provider.fixed
        # Bound the cost, and make the agent conclude once its rounds are used up.
        body[provider.output_limit] = min(body.get(provider.output_limit) or MAX_OUTPUT, MAX_OUTPUT)
        if self._rounds < 0:
            body["tool_choice"] = provider.no_tools
        prices = await asyncio.to_thread(Prices, provider.name, body["model"], self._base_url)
        attempt = _Attempt(provider, prices, sent=len(await request.read()))
        max_usage = prices.max_usage(attempt.sent, MAX_OUTPUT, cached=True)
        try:
            async with self._budget.reservation(max_usage, attempt.used):
                return await self._forward(request, body, attempt)
        except ReviewError as error:
            self.cap_error = error
            raise web.HTTPBadRequest(text=str(error)) from None

    async def _forward(
        self, request: web.Request, body: Json, attempt: _Attempt
    ) -> web.StreamResponse:
        headers = {
            n: v for n, v in request.headers.items() if n.lower().startswith(_FORWARDED_HEADERS)
        }
        name, form = self._provider.key_header
        headers[name] = form.format(api_key(self._provider))
        url = self._base_url.rstrip("/") + self._provider.route
        try:
            answer = await self._session.post(
                url, params=request.query, json=body, headers=headers, allow_redirects=False
            )
        except ClientError:
            attempt.sent = 0
            raise web.HTTPBadGateway(text="the provider could not be reached") from None
        async with answer:
            if answer.status == 200 and answer.content_type == "application/json":
                attempt.record_body(reply := await answer.read())
                self._on_progress()
                return web.Response(body=reply, content_type=answer.content_type)
            if answer.status == 200:
                return await self._relay(request, answer, attempt)
            attempt.sent = 0
            text = (await answer.text(errors="replace")).replace(api_key(self._provider), "***")
            return web.Response(status=answer.status, text=text, content_type=answer.content_type)

    async def _relay(
        self, request: web.Request, answer: ClientResponse, attempt: _Attempt
    ) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": answer.content_type})
        # The agent notices a broken stream itself.
        with suppress(ClientError, ConnectionError, ValueError):
            await response.prepare(request)
            async for line in answer.content:
                if attempt.record_line(line):
                    self._on_progress()
                await response.write(line)
        return response


async def _permitted_body(request: web.Request) -> Json:
    try:
        body = await request.json()
    except ValueError:
        body = None
    if not (isinstance(body, dict) and isinstance(body.get("model"), str)):
        raise web.HTTPBadRequest(text="the request must be a JSON object that names a model")
    if feature := _hosted_feature(body):
        log.warning("The native lens was refused a provider-side feature: %.80r", feature)
        raise web.HTTPBadRequest(text=f"{feature} runs at the provider, and is not allowed")
    return body


def _hosted_feature(body: Json) -> str | None:
    """The first feature that would run at the provider, outside the sandbox and the meter."""
    fields = (name for name in _HOSTED_FIELDS if body.get(name))
    return next(fields, None) or next(_hosted_features_in([body, body.get("input")]), None)


def _hosted_features_in(node: object) -> Iterator[str]:
    """Tools can also be declared inside a namespace, or by an item of the conversation."""
    if isinstance(node, list):
        for item in node:
            yield from _hosted_features_in(item)
    elif isinstance(node, dict):
        tools = node.get("tools") or ()
        for tool in tools if isinstance(tools, list | tuple) else [tools]:
            if isinstance(tool, dict) and not _is_local(tool):
                yield str(tool["type"])
        for name in _REFERENCES:
            if node.get(name) and not str(node[name]).startswith("data:"):
                yield name
        yield from _hosted_features_in(
            [value for name, value in node.items() if name not in _OPAQUE_FIELDS]
        )


def _is_local(tool: Json) -> bool:
    if tool.get("type") == "tool_search":
        return tool.get("execution") == "client"
    return tool.get("type") in _LOCAL_TOOLS
