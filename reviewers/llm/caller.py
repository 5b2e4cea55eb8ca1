"""Takes a call to its result: memo, tool rounds, a forced conclusion and the fallback model."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, ToolReturnPart

from reviewers.llm.call import Call, Outcome, S, Toolbox
from reviewers.llm.client import Client, connect
from reviewers.llm.failures import ModelFailure, Overflow
from reviewers.llm.memo import CallMemo
from reviewers.llm.sender import Sender
from reviewers.llm.turn import RESULT_TOOL, Turn
from reviewers.types.host import Host, Progress
from reviewers.types.report import Usage
from templates import phrase, render

_CALLS_AT_ONCE = 8
_TOOL_CALLS_PER_ROUND = 8
_LOOKUP_BUDGET = 60_000


class Caller:
    """Makes the calls of one review."""

    def __init__(self, host: Host, toolbox: Toolbox, fallback: str | None) -> None:
        self._host = host
        self._toolbox = toolbox
        self._fallback = fallback
        self._sender = Sender(host)
        self._slots = asyncio.Semaphore(_CALLS_AT_ONCE)
        self.purse = self._sender.purse

    @property
    def spent(self) -> Usage:
        return self.purse.spent

    async def ask(
        self, call: Call[S], work: Callable[[Call[S]], Awaitable[Outcome[S]]] | None = None
    ) -> Outcome[S]:
        """Raises ReviewError, which is an Overflow where a shorter prompt may work.

        `work` answers in the model's place.
        """
        memo = CallMemo(self._host.memo, call, self._toolbox.identity)
        async with self._slots:
            self._host.progress(Progress("started", call.stage, call.model))
            try:
                await memo.load()
                if memo.outcome:
                    return memo.outcome
                outcome = await (work(call) if work else self._with_fallback(call, memo))
                await (memo.clear() if call.lacks(outcome.value) else memo.save_outcome(outcome))
                return outcome
            except ModelFailure as failure:
                # Only an outage says nothing against the responses so far.
                if failure.problem.code != "MODEL_UNAVAILABLE":
                    await memo.clear()
                raise
            finally:
                self._host.progress(Progress("finished", call.stage, call.model))

    async def forget(self, call: Call[Any]) -> None:
        """The result proved unusable, so a retry must ask again."""
        await CallMemo(self._host.memo, call, self._toolbox.identity).clear()

    async def _with_fallback(self, call: Call[S], memo: CallMemo[S]) -> Outcome[S]:
        try:
            return await self._converse(call.model, call, memo)
        except ModelFailure as failure:
            if isinstance(failure, Overflow) or self._fallback in (None, call.model):
                raise
            value = (await self._converse(str(self._fallback), call, memo)).value
            return Outcome(value, phrase("prompts/notices.md", "fell_back", to=self._fallback))

    async def _converse(self, model: str, call: Call[S], memo: CallMemo[S]) -> Outcome[S]:
        client = await connect(model)
        lookups: list[str] = []
        value, fault = await self._explore(client, call, memo, lookups)
        if value is None or fault:
            try:
                value = await self._conclude(client, call, memo, lookups, fault)
            except ModelFailure:
                if value is None:
                    raise
        has_tools = self._sender.abilities(client).tools
        return Outcome(value, "" if has_tools else phrase("prompts/notices.md", "no_tools"))

    async def _explore(
        self, client: Client, call: Call[S], memo: CallMemo[S], lookups: list[str]
    ) -> tuple[S | None, str]:
        """The model's result and what is wrong with it. Tools' results are added to `lookups`."""
        history: list[ModelMessage] = []
        asked: set[tuple[str, str]] = set()
        for number in range(call.rounds):
            step = f"{client.name} round {number}"
            turn = Turn(call.instructions, call.parts, call.shape, self._toolbox.tools, history)
            try:
                response = memo.response(step) or await self._sender.send(client, turn, call)
            except Overflow:
                if not history:
                    raise
                del lookups[-len(history[-1].parts) :]
                break
            wanted = {(use.tool_name, use.args_as_json_str()) for use in response.tool_calls}
            if not wanted or any(name == RESULT_TOOL for name, _ in wanted):
                value, fault = _result(response, call)
                if fault:
                    await memo.save_response(step, response)
                return value, fault
            await memo.save_response(step, response)
            if wanted <= asked:
                break
            asked |= wanted
            history = [*history, response, await self._use_tools(response, call, lookups)]
            if sum(map(len, lookups)) > _LOOKUP_BUDGET:
                break
        return None, ""

    async def _use_tools(
        self, response: ModelResponse, call: Call[Any], lookups: list[str]
    ) -> ModelRequest:
        returns = []
        for index, use in enumerate(response.tool_calls):
            if index < _TOOL_CALLS_PER_ROUND:
                known = use.tool_name in self._toolbox.tools
                self._host.progress(Progress("tool", call.stage, use.tool_name if known else ""))
                result = await self._toolbox.run(use.tool_name, use.args_as_json_str())
            else:
                result = phrase("prompts/tools.md", "too_many", most=_TOOL_CALLS_PER_ROUND)
            lookups.append(result)
            returns.append(ToolReturnPart(use.tool_name, result, use.tool_call_id))
        return ModelRequest(returns)

    async def _conclude(
        self, client: Client, call: Call[S], memo: CallMemo[S], lookups: list[str], fault: str
    ) -> S:
        """Ask afresh with no tools on offer, so that the server can enforce the schema."""
        closing = render("prompts/conclude.md", lookups=lookups, fault=fault)
        parts = (*call.parts[:-1], f"{call.parts[-1]}\n\n{closing}")
        step, turn = f"{client.name} conclusion", Turn(call.instructions, parts, call.shape)
        response = memo.response(step) or await self._sender.send(client, turn, call)
        value, fault = _result(response, call)
        if value is not None:
            return value
        await memo.save_response(step, response)
        detail = f"{client.name}: {fault}"
        if response.finish_reason == "length":
            detail += " (it ran out of output tokens)"
        raise ModelFailure("MODEL_BAD_OUTPUT", detail)


def _result(response: ModelResponse, call: Call[S]) -> tuple[S | None, str]:
    """The result, if it is well formed, and what is wrong with it."""
    given = [use.args_as_json_str() for use in response.tool_calls if use.tool_name == RESULT_TOOL]
    try:
        value = call.shape.parse("\n".join(given) or response.text or "")
    except ValueError as error:
        return None, str(error)
    return value, call.lacks(value)
