"""Sends one review's requests: streamed, metered, and retried after temporary errors."""

import asyncio
import logging
import math
import random
import re
from dataclasses import dataclass
from typing import Any

from pydantic_ai.messages import (
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    ThinkingPart,
    ThinkingPartDelta,
)
from pydantic_ai.models import StreamedResponse

from reviewers.llm.budget import Budget
from reviewers.llm.call import Call
from reviewers.llm.client import Capabilities, ChatRequest, Client
from reviewers.llm.errors import ContextOverflow, ModelError, classify
from reviewers.types.host import Host, Progress
from reviewers.types.report import Usage

log = logging.getLogger(__name__)

_MIN_LOOP_SIZE = 400
_PROBE_SIZE = 100
_TAIL_SIZE = 16_000
_NUMBER = re.compile(r"\d+")
# The prompt's delimiter on a line of its own means that the model is copying the prompt.
_FENCE = re.compile(r"^<data-[0-9a-f]{8}>$", re.MULTILINE)

_PULSE = Progress("pulse")
_RETRY_DELAYS = (0.2, 0.6)
_RATE_LIMIT_WAITS = 5
_MAX_WAIT = 300
_PULSE_SECONDS = 0.25
_MAX_BYTES_PER_TOKEN = 16
_DELTA_FIELDS = ("content", "content_delta", "args", "args_delta", "tool_name", "tool_name_delta")


@dataclass(slots=True)
class _Attempt:
    """What one request used, however it ended."""

    client: Client
    sent: int
    received: int = 0
    stream: StreamedResponse | None = None
    finished: bool = False

    def used(self) -> Usage:
        if self.stream and self.finished and self.stream.usage.input_tokens:
            return self.client.prices.usage(self.stream.usage)
        return self.client.prices.estimate(self.sent, self.received)


class Sender:
    def __init__(self, host: Host) -> None:
        self._progress = host.progress
        self._downgraded: dict[str, Capabilities] = {}
        self._permanent_errors: dict[str, ModelError] = {}
        self.budget = Budget(host.meter)

    def capabilities(self, client: Client) -> Capabilities:
        return self._downgraded.get(client.name, client.capabilities)

    async def send(self, client: Client, request: ChatRequest) -> ModelResponse:
        delays, waits = list(_RETRY_DELAYS), _RATE_LIMIT_WAITS
        while client.name not in self._permanent_errors:
            capabilities = self.capabilities(client)
            try:
                return await self._send_once(client, request, capabilities)
            except ModelError as failure:
                log.warning("Model request failed: %s", failure)
                wait = failure.retry_after
                if failure.permanent:
                    self._permanent_errors[client.name] = failure
                elif (downgraded := capabilities.downgraded_for(failure)) != capabilities:
                    self._downgraded[client.name] = downgraded
                elif wait is not None and wait <= _MAX_WAIT and waits:
                    waits -= 1
                    await self._wait_for_rate_limit(wait)
                elif wait is None and failure.problem.transient and delays:
                    await asyncio.sleep(delays.pop(0) * random.uniform(0.5, 1))
                else:
                    raise
        raise self._permanent_errors[client.name]

    async def _wait_for_rate_limit(self, seconds: float) -> None:
        steps = math.ceil(seconds / _PULSE_SECONDS)
        for _ in range(steps):
            self._progress(_PULSE)
            await asyncio.sleep(seconds / steps)

    async def _send_once(
        self, client: Client, request: ChatRequest, capabilities: Capabilities
    ) -> ModelResponse:
        attempt = _Attempt(client, sent=request.size)
        max_output = capabilities.max_output
        max_usage = client.prices.max_usage(
            request.size, max_output, cached=capabilities.cache_points
        )
        async with self.budget.reservation(max_usage, attempt.used):
            try:
                async with client.stream(request, capabilities) as attempt.stream:
                    await self._consume(attempt.stream, attempt, max_output, request.call)
                    response = attempt.stream.get()
            # Each SDK raises its own exceptions for a broken stream.
            except Exception as error:
                if attempt.stream is None:
                    attempt.sent = 0
                raise classify(client.name, error) from None
        if _was_truncated(request.size, response.usage.input_tokens):
            kept = response.usage.input_tokens
            raise ContextOverflow(
                f"{client.name}: the server kept only {kept:,} tokens of the prompt"
            )
        return response

    async def _consume(
        self, stream: StreamedResponse, attempt: _Attempt, max_output: int, call: Call[Any]
    ) -> None:
        detector = LoopDetector()
        async for event in stream:
            text, is_reasoning = _delta(event)
            if text:
                attempt.received += len(text)
                self._progress(_PULSE)
                call.on_delta()
            if attempt.received > max_output * _MAX_BYTES_PER_TOKEN:
                return
            if not is_reasoning and detector.feed(text):
                log.warning("%s repeats itself, so its reply was cut off", attempt.client.name)
                return
        attempt.finished = True


def _delta(event: ModelResponseStreamEvent) -> tuple[str, bool]:
    """What the event adds to the reply, and whether that is reasoning."""
    if not isinstance(event, PartStartEvent | PartDeltaEvent):
        return "", False
    piece = event.part if isinstance(event, PartStartEvent) else event.delta
    text = "".join(str(getattr(piece, name, None) or "") for name in _DELTA_FIELDS)
    return text, isinstance(piece, ThinkingPart | ThinkingPartDelta)


def _was_truncated(sent: int, counted: int) -> bool:
    """Ollama silently truncates a long prompt; its token count is then close to a power of two."""
    if counted < 2_000 or sent <= counted * 4.5:
        return False
    return bool(abs(counted - 2 ** round(math.log2(counted))) <= 4)


class LoopDetector:
    """Detects a reply that repeats itself, as those of small models can until they are cut off."""

    def __init__(self) -> None:
        self._tail = ""
        self._unchecked = 0

    def feed(self, more: str) -> bool:
        """Add the next part of the reply. Returns whether the reply is looping."""
        self._tail = (self._tail + more)[-_TAIL_SIZE:]
        self._unchecked += len(more)
        if self._unchecked < _PROBE_SIZE:
            return False
        self._unchecked = 0
        if _FENCE.search(self._tail):
            return True
        exact = _repeated_suffix(self._tail, times=4)
        counting = _repeated_suffix(_NUMBER.sub("0", self._tail), times=8)
        # A line of dashes in a quoted comment is not a loop, nor is a JSON list of numbered names.
        return len(exact) > 1 or (len(counting) > 1 and ('"' not in counting or "{" in counting))


def _repeated_suffix(text: str, times: int) -> str:
    """The passage that the text ends by repeating, if it does."""
    earlier = text.rfind(text[-_PROBE_SIZE:], 0, -1)
    period = len(text) - _PROBE_SIZE - earlier
    span = max(_MIN_LOOP_SIZE, period * times)
    repeats = earlier >= 0 and len(text) >= span and text[-span:-period] == text[period - span :]
    return text[-period:] if repeats else ""
