"""Prices model requests, and keeps concurrent requests within the spending caps."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from reviewers.types.host import Estimate, Meter, Reservation, Settle
from reviewers.types.problems import ReviewError
from reviewers.types.report import Usage

# What a provider adds around a prompt: roles, a chat template, its own notes on tools.
_FRAMING_TOKENS = 2_000
BYTES_PER_TOKEN = 4


class Prices:
    """What a model's tokens cost. Needs no key and no connection."""

    def __init__(self, provider: str, model: str, url: str | None = None) -> None:
        self._provider, self._model, self._url = provider, model, url
        self._known = self._price(RequestUsage(input_tokens=1)) is not None

    def max_usage(self, sent: int, max_output: int, *, cached: bool) -> Reservation:
        """An upper bound: a token is at least a byte, and a cache write is the costliest input."""
        tokens = sent + _FRAMING_TOKENS
        written = tokens if cached else 0
        most = self.usage(
            RequestUsage(input_tokens=tokens, cache_write_tokens=written, output_tokens=max_output)
        )
        model = f"{self._provider}:{self._model}"
        return Reservation(**dict(most), model=model)

    def estimate(self, sent: int, received: int) -> Estimate:
        """The typical usage for a request and a reply of these sizes in bytes."""
        typical = RequestUsage(
            input_tokens=sent // BYTES_PER_TOKEN, output_tokens=received // BYTES_PER_TOKEN
        )
        return Estimate(**dict(self.usage(typical)))

    def usage(self, used: RequestUsage) -> Usage:
        return Usage(
            requests=1,
            input_tokens=used.input_tokens,
            output_tokens=used.output_tokens,
            cost=self._price(used) if self._known else None,
        )

    def _price(self, used: RequestUsage) -> float | None:
        response = ModelResponse(
            [],
            usage=used,
            model_name=self._model,
            provider_name=self._provider,
            provider_url=self._url,
        )
        try:
            price = response.cost()
        except (LookupError, ValueError):
            return None
        return float(price.total_price)


class Budget:
    """Reserves the maximum usage before each request, and settles the real usage after it."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._reserve_lock = asyncio.Lock()
        self._settled = asyncio.Event()
        self._in_flight = 0
        self.spent = Usage()
        """Estimates included."""
        self.counted = Usage()
        """As the provider counted it."""
        self.uncounted = 0
        """Requests that used an unknown amount."""

    @asynccontextmanager
    async def reservation(
        self, max_usage: Reservation, used: Callable[[], Usage]
    ) -> AsyncIterator[None]:
        settle = await self._reserve(max_usage)
        try:
            yield
        finally:
            await asyncio.shield(self._settle(settle, used()))

    async def _reserve(self, max_usage: Reservation) -> Settle:
        """If a cap refuses, try again once the requests in flight release their reservations."""
        async with self._reserve_lock:
            while True:
                self._settled.clear()
                others = self._in_flight
                try:
                    settle = await self._meter.reserve(max_usage)
                except ReviewError:
                    if not others:
                        raise
                    await self._settled.wait()
                else:
                    self._in_flight += 1
                    return settle

    async def _settle(self, settle: Settle, used: Usage) -> None:
        self.spent += used
        if isinstance(used, Estimate) and used.tokens:
            self.uncounted += 1
        else:
            self.counted += used
        try:
            await settle(used)
        finally:
            self._in_flight -= 1
            self._settled.set()
