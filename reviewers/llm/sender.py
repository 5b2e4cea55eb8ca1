"""Sends one review's requests: streamed, metered, and retried a little."""

import asyncio
import logging
import math
import random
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

from reviewers.llm.call import Call
from reviewers.llm.client import Client
from reviewers.llm.failures import ModelFailure, Overflow, classify
from reviewers.llm.loops import LoopWatch
from reviewers.llm.purse import Purse
from reviewers.llm.turn import Abilities, Turn
from reviewers.types.host import Host, Progress
from reviewers.types.report import Usage

log = logging.getLogger(__name__)

_PULSE = Progress("pulse")
_RETRY_PAUSES = (0.2, 0.6)
_RATE_LIMIT_WAITS = 5
_MAX_WAIT = 300
_PULSE_SECONDS = 0.25
_MAX_BYTES_PER_TOKEN = 16
_DELTA_FIELDS = ("content", "content_delta", "args", "args_delta", "tool_name", "tool_name_delta")


@dataclass(slots=True)
class _Receipt:
    """What one request used, however it ended."""

    client: Client
    sent: int
    received: int = 0
    stream: StreamedResponse | None = None
    finished: bool = False

    def used(self) -> Usage:
        if self.stream and self.finished and self.stream.usage.input_tokens:
            return self.client.prices.usage(self.stream.usage)
        return self.client.prices.likely(self.sent, self.received)


class Sender:
    def __init__(self, host: Host) -> None:
        self._progress = host.progress
        self._learned: dict[str, Abilities] = {}
        self._refusals: dict[str, ModelFailure] = {}
        self.purse = Purse(host.meter)

    def abilities(self, client: Client) -> Abilities:
        return self._learned.get(client.name, client.abilities)

    async def send(self, client: Client, turn: Turn, call: Call[Any]) -> ModelResponse:
        pauses, waits = list(_RETRY_PAUSES), _RATE_LIMIT_WAITS
        while client.name not in self._refusals:
            able = self.abilities(client)
            try:
                return await self._request(client, turn, able, call)
            except ModelFailure as failure:
                log.warning("Model request failed: %s", failure)
                wait = failure.retry_after
                if failure.lasting:
                    self._refusals[client.name] = failure
                elif (lowered := able.lowered_by(failure)) != able:
                    self._learned[client.name] = lowered
                elif wait is not None and wait <= _MAX_WAIT and waits:
                    waits -= 1
                    await self._wait_out(wait)
                elif wait is None and failure.problem.transient and pauses:
                    await asyncio.sleep(pauses.pop(0) * random.uniform(0.5, 1))
                else:
                    raise
        raise self._refusals[client.name]

    async def _wait_out(self, seconds: float) -> None:
        steps = math.ceil(seconds / _PULSE_SECONDS)
        for _ in range(steps):
            self._progress(_PULSE)
            await asyncio.sleep(seconds / steps)

    async def _request(
        self, client: Client, turn: Turn, able: Abilities, call: Call[Any]
    ) -> ModelResponse:
        receipt = _Receipt(client, sent=turn.size)
        most = client.prices.most(turn.size, able.max_output, cached=able.cache_points)
        async with self.purse.spending(most, receipt.used):
            try:
                async with client.stream(turn, able) as receipt.stream:
                    await self._follow(receipt.stream, receipt, able, call)
                    response = receipt.stream.get()
            # Each SDK has its own ways to fail on a broken stream.
            except Exception as error:
                if receipt.stream is None:
                    receipt.sent = 0
                raise classify(client.name, error) from None
        if _was_cut(turn.size, response.usage.input_tokens):
            kept = response.usage.input_tokens
            raise Overflow(f"{client.name}: the server kept only {kept:,} tokens of the prompt")
        return response

    async def _follow(
        self, stream: StreamedResponse, receipt: _Receipt, able: Abilities, call: Call[Any]
    ) -> None:
        watch = LoopWatch()
        async for event in stream:
            text, is_thought = _delta(event)
            if text:
                receipt.received += len(text)
                self._progress(_PULSE)
                call.on_delta()
            if receipt.received > able.max_output * _MAX_BYTES_PER_TOKEN:
                return
            if not is_thought and watch.sees_loop(text):
                log.warning("%s repeats itself, so its reply was cut off", receipt.client.name)
                return
        receipt.finished = True


def _delta(event: ModelResponseStreamEvent) -> tuple[str, bool]:
    """What the event adds to the reply, and whether that is reasoning."""
    if not isinstance(event, PartStartEvent | PartDeltaEvent):
        return "", False
    piece = event.part if isinstance(event, PartStartEvent) else event.delta
    text = "".join(str(getattr(piece, name, None) or "") for name in _DELTA_FIELDS)
    return text, isinstance(piece, ThinkingPart | ThinkingPartDelta)


def _was_cut(sent: int, counted: int) -> bool:
    """Ollama cuts a long prompt without a word; the count then sits at a power of two."""
    if counted < 2_000 or sent <= counted * 4.5:
        return False
    return bool(abs(counted - 2 ** round(math.log2(counted))) <= 4)
