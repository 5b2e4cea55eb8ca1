"""Takes a call to its result: memo, tool rounds, a forced conclusion and the fallback model."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Generic

from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    ToolReturnPart,
)

from reviewers.llm.call import Call, Outcome, S, Toolbox, schema
from reviewers.llm.client import RESULT_TOOL, ChatRequest, Client, connect
from reviewers.llm.errors import ContextOverflow, ModelError
from reviewers.llm.sender import Sender
from reviewers.types.host import Host, Memo, Progress
from reviewers.types.report import Usage
from templates import phrase, render


@dataclass(slots=True)
class CallMemo(Generic[S]):
    """One memo entry: an object of the responses so far, until the outcome replaces it."""

    memo: Memo
    call: Call[S]
    tools_identity: str
    outcome: Outcome[S] | None = None
    _responses: dict[str, Any] = field(default_factory=dict)

    async def load(self) -> None:
        stored = json.loads(await self.memo.recall(self._key()) or "{}")
        if isinstance(stored, dict):
            self._responses = stored
        else:
            value, degraded = stored
            self.outcome = Outcome(self.call.output_type.model_validate(value), degraded)

    def response(self, step: str) -> ModelResponse | None:
        messages = ModelMessagesTypeAdapter.validate_python(self._responses.get(step, []))
        return next((each for each in messages if isinstance(each, ModelResponse)), None)

    async def save_response(self, step: str, response: ModelResponse) -> None:
        if step not in self._responses:
            self._responses[step] = ModelMessagesTypeAdapter.dump_python([response], mode="json")
            await self._save(self._responses)

    async def save_outcome(self, outcome: Outcome[S]) -> None:
        await self._save([outcome.value.model_dump(), outcome.degraded])

    async def clear(self) -> None:
        await self._save({})

    async def _save(self, value: object) -> None:
        await self.memo.remember(self._key(), json.dumps(value))

    def _key(self) -> str:
        call = self.call
        inputs = [call.model, call.instructions, call.parts, schema(call.output_type), call.rounds]
        return hashlib.sha256(json.dumps([*inputs, self.tools_identity]).encode()).hexdigest()


_MAX_CONCURRENT_CALLS = 8
_TOOL_CALLS_PER_ROUND = 8
_LOOKUP_BUDGET = 60_000


class Caller:
    """Makes the calls of one review."""

    def __init__(self, host: Host, toolbox: Toolbox, fallback: str | None) -> None:
        self._host = host
        self._toolbox = toolbox
        self._fallback = fallback
        self._sender = Sender(host)
        self._slots = asyncio.Semaphore(_MAX_CONCURRENT_CALLS)
        self.budget = self._sender.budget

    @property
    def spent(self) -> Usage:
        return self.budget.spent

    async def ask(
        self, call: Call[S], runner: Callable[[Call[S]], Awaitable[Outcome[S]]] | None = None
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
                outcome = await (runner(call) if runner else self._with_fallback(call, memo))
                await (
                    memo.clear() if call.omissions(outcome.value) else memo.save_outcome(outcome)
                )
                return outcome
            except ModelError as failure:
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
            return await self._ask_model(call.model, call, memo)
        except ModelError as failure:
            if isinstance(failure, ContextOverflow) or self._fallback in (None, call.model):
                raise
            value = (await self._ask_model(str(self._fallback), call, memo)).value
            return Outcome(value, phrase("prompts/notices.md", "fell_back", to=self._fallback))

    async def _ask_model(self, model: str, call: Call[S], memo: CallMemo[S]) -> Outcome[S]:
        client = await connect(model)
        lookups: list[str] = []
        value, output_error = await self._tool_loop(client, call, memo, lookups)
        if value is None or output_error:
            try:
                value = await self._conclude(client, call, memo, lookups, output_error)
            except ModelError:
                if value is None:
                    raise
        has_tools = self._sender.capabilities(client).tools
        return Outcome(value, "" if has_tools else phrase("prompts/notices.md", "no_tools"))

    async def _tool_loop(
        self, client: Client, call: Call[S], memo: CallMemo[S], lookups: list[str]
    ) -> tuple[S | None, str]:
        """The model's result and what is wrong with it. Tools' results are added to `lookups`."""
        history: list[ModelMessage] = []
        asked: set[tuple[str, str]] = set()
        for number in range(call.rounds):
            step = f"{client.name} round {number}"
            request = ChatRequest(
                call.instructions, call.parts, call.output_type, self._toolbox.tools, history
            )
            try:
                response = memo.response(step) or await self._sender.send(client, request, call)
            except ContextOverflow:
                if not history:
                    raise
                del lookups[-len(history[-1].parts) :]
                break
            wanted = {(use.tool_name, use.args_as_json_str()) for use in response.tool_calls}
            if not wanted or any(name == RESULT_TOOL for name, _ in wanted):
                value, output_error = _result(response, call)
                if output_error:
                    await memo.save_response(step, response)
                return value, output_error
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
                result = phrase("prompts/tools.md", "too_many", limit=_TOOL_CALLS_PER_ROUND)
            lookups.append(result)
            returns.append(ToolReturnPart(use.tool_name, result, use.tool_call_id))
        return ModelRequest(returns)

    async def _conclude(
        self,
        client: Client,
        call: Call[S],
        memo: CallMemo[S],
        lookups: list[str],
        output_error: str,
    ) -> S:
        """Ask afresh with no tools on offer, so that the server can enforce the schema."""
        closing = render("prompts/conclude.md", lookups=lookups, output_error=output_error)
        parts = (*call.parts[:-1], f"{call.parts[-1]}\n\n{closing}")
        step, request = (
            f"{client.name} conclusion",
            ChatRequest(call.instructions, parts, call.output_type),
        )
        response = memo.response(step) or await self._sender.send(client, request, call)
        value, output_error = _result(response, call)
        if value is not None:
            return value
        await memo.save_response(step, response)
        detail = f"{client.name}: {output_error}"
        if response.finish_reason == "length":
            detail += " (it ran out of output tokens)"
        raise ModelError("MODEL_BAD_OUTPUT", detail)


def _result(response: ModelResponse, call: Call[S]) -> tuple[S | None, str]:
    """The result, if it is well formed, and what is wrong with it."""
    given = [use.args_as_json_str() for use in response.tool_calls if use.tool_name == RESULT_TOOL]
    try:
        value = call.output_type.parse("\n".join(given) or response.text or "")
    except ValueError as error:
        return None, str(error)
    return value, call.omissions(value)
