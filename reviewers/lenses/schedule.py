"""Starts batches in order, and only while the caps leave room to finish them and judge them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

from reviewers.lenses.context import TOOL_ROUNDS, Failed, LensContext
from reviewers.lenses.plan import Batch
from reviewers.llm.caller import MAX_TOOL_OUTPUT
from reviewers.llm.client import connect
from reviewers.tasks import task_group
from reviewers.types.host import Cap
from reviewers.types.problems import Problem, ReviewError
from reviewers.types.report import Usage

R = TypeVar("R")

_MAX_RUNNING = 8
# Instructions, background and related code, in bytes; then a reply with its reasoning.
_AROUND_THE_DIFF = 40_000
_REPLY = 16_000
_MARGIN = 1.25
_PROPOSALS_PER_CALL = 10


@dataclass(frozen=True, slots=True)
class _Amount:
    tokens: float = 0
    dollars: float = 0

    @classmethod
    def of(cls, usage: Usage) -> Self:
        return cls(usage.tokens, usage.cost or 0)

    def __add__(self, other: "_Amount") -> "_Amount":
        return _Amount(self.tokens + other.tokens, self.dollars + other.dollars)

    def __mul__(self, factor: float) -> "_Amount":
        return _Amount(self.tokens * factor, self.dollars * factor)


class Schedule:
    def __init__(self, context: LensContext, batches: Sequence[Batch]) -> None:
        self._context, self._batches = context, batches
        self._caps: Sequence[tuple[Cap, Usage]] = ()
        self._max_costs = [_Amount()] * len(batches)
        """What each batch costs if it uses all its lookups."""
        self._judging = self._reservation = self._finished = _Amount()
        self._running: set[int] = set()
        self._proposals = 0

    async def prepare(self) -> None:
        """Call it before the review sends any request."""
        if len(self._batches) < 2:
            return
        models = self._context.models
        size = max(batch.size for batch in self._batches)
        rounds = TOOL_ROUNDS[self._context.request.rules.effort]
        try:
            self._judging = await self._cost(models.verifier or models.default, size, rounds)
            for index, batch in enumerate(self._batches):
                for each in batch.passes:
                    cost = await self._cost(each.model, batch.size, TOOL_ROUNDS[batch.effort])
                    self._max_costs[index] += cost
        except ReviewError:
            return  # The call itself reports an unusable model, or falls back.
        self._caps = await self._context.host.meter.standing()

    async def _cost(self, model: str, size: int, rounds: int) -> _Amount:
        client = await connect(model)
        size += _AROUND_THE_DIFF
        most = client.prices.max_usage(
            size + MAX_TOOL_OUTPUT,
            client.capabilities.max_output,
            cached=client.capabilities.cache_points,
        )
        self._reservation = max(
            self._reservation, _Amount.of(most), key=lambda it: (it.dollars, it.tokens)
        )
        request = client.prices.estimate(size + MAX_TOOL_OUTPUT // 2, _REPLY)
        return _Amount.of(request) * (rounds + 1)

    async def run(
        self, read: Callable[[Batch], Awaitable[R]], proposals: Callable[[R], int]
    ) -> list[R | Failed]:
        """The result of each batch. One that was never started has the problem of a cap."""
        ended = asyncio.Event()

        async def run_one(index: int) -> R:
            result = await read(self._batches[index])
            self._proposals += proposals(result)
            self._finished += self._max_costs[index]
            self._running.remove(index)
            ended.set()
            return result

        tasks, problem = [], None
        async with task_group() as group:
            for index in range(len(self._batches)):
                while self._running and (len(self._running) >= _MAX_RUNNING or self._over(index)):
                    ended.clear()
                    await ended.wait()
                # With nothing to judge yet, only the cap itself stops a batch.
                if self._proposals and (problem := self._over(index)):
                    break
                self._running.add(index)
                tasks.append(group.create_task(run_one(index)))
        left = [Failed(problem)] * (len(self._batches) - len(tasks)) if problem else []
        return [*(task.result() for task in tasks), *left]

    def _over(self, index: int) -> Problem | None:
        """The cap that this batch, those that run, and judging them all would pass."""
        spent = _Amount.of(self._context.caller.spent)
        judging = self._judging * (1 + self._proposals / _PROPOSALS_PER_CALL)
        planned = sum((self._max_costs[it] for it in (*self._running, index)), judging)
        total = spent + planned * self._share(spent) + self._reservation
        try:
            for cap, before in self._caps:
                both = total + _Amount.of(before)
                cap.check(Usage(input_tokens=int(both.tokens), cost=both.dollars))
        except ReviewError as error:
            return error.problem
        return None

    def _share(self, spent: _Amount) -> float:
        """How much of its maximum a call is expected to cost, going by those that finished."""
        if not (self._finished.tokens and spent.tokens):
            return 1
        if spent.dollars and self._finished.dollars:
            return _MARGIN * spent.dollars / self._finished.dollars
        return _MARGIN * spent.tokens / self._finished.tokens
