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
from reviewers.llm.client import Capabilities, ChatRequest, Client, result_of
from reviewers.llm.errors import ContextOverflow, ModelError, classify, refusal
from reviewers.types.host import Host, Progress
from reviewers.types.problems import ReviewError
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
# Together they outlast a limit that is counted by the minute.
_RATE_LIMIT_DELAYS = (2, 4, 8, 16, 32)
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
        """A reply that runs out of output tokens is asked for once more, with twice as many."""
        capabilities = self.capabilities(client)
        wanted = capabilities.output_limit(request.call.effort)
        try:
            response, limit = await self._send(client, request, wanted)
        except ReviewError as error:
            # Room for reasoning must not keep a request from fitting under a cap.
            if isinstance(error, ModelError) or wanted <= capabilities.max_output:
                raise
            response, limit = await self._send(client, request, capabilities.max_output)
        if _is_cut_short(response, request):
            if 0 < response.usage.output_tokens < limit // 2:
                raise ContextOverflow(f"{client.name}: the context has no room for the reply")
            response, limit = await self._send(client, request, limit * 2, used_up=limit)
            if _is_cut_short(response, request):
                raise _out_of_tokens(client, limit)
        return response

    async def _send(
        self, client: Client, request: ChatRequest, wanted: int, used_up: int = 0
    ) -> tuple[ModelResponse, int]:
        """The response and its output limit, which is above `used_up` and at most `wanted`."""
        delays, waits = list(_RETRY_DELAYS), list(_RATE_LIMIT_DELAYS)
        while client.name not in self._permanent_errors:
            capabilities = self.capabilities(client)
            limit = min(wanted, capabilities.output_ceiling)
            if limit <= used_up:
                raise _out_of_tokens(client, used_up)
            try:
                return await self._send_once(client, request, capabilities, limit), limit
            except ModelError as failure:
                log.warning("Model request failed: %s", failure)
                if failure.permanent:
                    self._permanent_errors[client.name] = failure
                elif (downgraded := capabilities.downgraded_for(failure, limit)) != capabilities:
                    self._downgraded[client.name] = downgraded
                elif not failure.problem.transient:
                    raise
                elif failure.rate_limited or failure.retry_after is not None:
                    if not waits or (wait := _delay(failure, waits.pop(0))) > _MAX_WAIT:
                        raise
                    await self._wait_for_rate_limit(wait)
                elif delays:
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
        self, client: Client, request: ChatRequest, capabilities: Capabilities, max_output: int
    ) -> ModelResponse:
        attempt = _Attempt(client, sent=request.size)
        max_usage = client.prices.max_usage(
            request.size, max_output, cached=capabilities.cache_points
        )
        async with self.budget.reservation(max_usage, attempt.used):
            try:
                async with client.stream(request, capabilities, max_output) as attempt.stream:
                    await self._consume(attempt.stream, attempt, max_output, request.call)
                    response = attempt.stream.get()
            # Each SDK raises its own exceptions for a broken stream.
            except Exception as error:
                failure = classify(client.name, error)
                if attempt.stream is None or (failure.rate_limited and not attempt.received):
                    attempt.sent = 0
                raise failure from None
        if response.finish_reason == "content_filter":
            raise refusal(client.name, response)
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


def _delay(failure: ModelError, backoff: float) -> float:
    """A delay in the text leaves out the requests that wait beside this one, so it is a minimum."""
    if failure.retry_after is not None:
        return failure.retry_after
    return max(failure.stated_delay, backoff * random.uniform(1, 1.25))


def _is_cut_short(response: ModelResponse, request: ChatRequest) -> bool:
    return response.finish_reason == "length" and result_of(response, request.call)[0] is None


def _out_of_tokens(client: Client, limit: int) -> ModelError:
    return ModelError("MODEL_OUTPUT_LIMIT", f"{client.name}: {limit:,} tokens")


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
