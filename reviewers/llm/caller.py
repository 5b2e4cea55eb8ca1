"""Runs a call to its result: the memo, the tool loop and the fallback model.

pydantic-ai's Agent is not used: its retry and fallback give up on a stream that breaks after its
first output, and its fallback takes over one request, not a call that ends in bad output.
"""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic

from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    ToolReturnPart,
)

from reviewers.llm.call import Call, Outcome, S, Toolbox, schema
from reviewers.llm.client import RESULT_TOOL, ChatRequest, Client, connect, result_of
from reviewers.llm.errors import ContextOverflow, ModelError
from reviewers.llm.sender import Sender
from reviewers.types.host import Host, Memo, Progress
from reviewers.types.problems import Problem
from reviewers.types.report import Usage
from templates import phrase, render

_MAX_CONCURRENT_CALLS = 8
TOOL_CALLS_PER_ROUND = 12
MAX_TOOL_OUTPUT = 60_000
_FINAL = ("MODEL_DECLINED", "MODEL_OUTPUT_LIMIT")
_FAILURES = "failures"


@dataclass(slots=True)
class _CallMemo(Generic[S]):
    """A call's entry in the memo, which keeps a resumed review from paying for a request twice.

    It is a JSON object of the responses so far, until the call ends and its outcome replaces them.
    It also has the failures that an automatic retry must not repeat.
    """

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

    def failure(self, model: str, purpose: str) -> ModelError | None:
        stored = self._responses.get(_FAILURES, {}).get(f"{model} {purpose}")
        return ModelError(*stored) if stored else None

    async def save_failure(self, model: str, purpose: str, problem: Problem) -> None:
        failures = self._responses.setdefault(_FAILURES, {})
        failures[f"{model} {purpose}"] = problem.code, problem.detail
        await self._save(self._responses)

    async def clear(self) -> None:
        await self._save({key: it for key, it in self._responses.items() if key == _FAILURES})

    async def _save(self, value: object) -> None:
        await self.memo.remember(self._key(), json.dumps(value))

    def _key(self) -> str:
        call = self.call
        inputs = [call.model, call.instructions, call.parts, schema(call.output_type), call.rounds]
        return hashlib.sha256(json.dumps([*inputs, self.tools_identity]).encode()).hexdigest()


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
        """Raises ReviewError; a ContextOverflow means that a shorter prompt may work.

        If given, `runner` answers instead of the model.
        """
        memo = _CallMemo(self._host.memo, call, self._toolbox.identity)
        async with self._slots:
            self._host.progress(Progress("started", call.stage, call.model))
            try:
                await memo.load()
                if memo.outcome:
                    return memo.outcome
                outcome = await (runner(call) if runner else self._with_fallback(call, memo))
                if call.omissions(outcome.value):
                    await memo.clear()
                else:
                    await memo.save_outcome(outcome)
                return outcome
            except ModelError as error:
                # Except in an outage, replaying the stored responses would fail again.
                if error.problem.code != "MODEL_UNAVAILABLE":
                    await memo.clear()
                raise
            finally:
                self._host.progress(Progress("finished", call.stage, call.model))

    async def forget(self, call: Call[Any]) -> None:
        """Drop a stored result that proved unusable, so that a retry asks again."""
        await _CallMemo(self._host.memo, call, self._toolbox.identity).clear()

    async def _with_fallback(self, call: Call[S], memo: _CallMemo[S]) -> Outcome[S]:
        async def ask(model: str) -> Outcome[S]:
            if failure := memo.failure(model, self._host.purpose):
                raise failure
            client = await connect(model)
            loop = _ToolLoop(self._host, self._sender, self._toolbox, client, call, memo)
            try:
                return await loop.run()
            except ModelError as error:
                if self._host.purpose and error.problem.code in _FINAL:
                    await memo.save_failure(model, self._host.purpose, error.problem)
                raise

        try:
            return await ask(call.model)
        except ModelError as error:
            if isinstance(error, ContextOverflow) or self._fallback in (None, call.model):
                raise
            value = (await ask(str(self._fallback))).value
            return Outcome(value, phrase("prompts/notices.md", "fell_back", to=self._fallback))


@dataclass(slots=True)
class _ToolLoop(Generic[S]):
    """One model's attempt at a call: rounds of tool use, then a last request if it needs one."""

    host: Host
    sender: Sender
    toolbox: Toolbox
    client: Client
    call: Call[S]
    memo: _CallMemo[S]
    tool_results: list[str] = field(default_factory=list)

    async def run(self) -> Outcome[S]:
        value, output_error = await self._rounds()
        if value is None or output_error:
            try:
                value = await self._conclude(output_error)
            except ModelError:
                if value is None:
                    raise
        has_tools = self.sender.capabilities(self.client).tools
        return Outcome(value, "" if has_tools else phrase("prompts/notices.md", "no_tools"))

    async def _rounds(self) -> tuple[S | None, str]:
        """The model's result, if it gave one, and what is wrong with it."""
        history: list[ModelMessage] = []
        asked: set[tuple[str, str]] = set()
        for number in range(self.call.rounds):
            step = f"{self.client.name} round {number}"
            try:
                response = await self._send(
                    step, ChatRequest(self.call, self.toolbox.tools, history)
                )
            except ContextOverflow:
                if not history:
                    raise
                del self.tool_results[-len(history[-1].parts) :]
                break
            wanted = {(use.tool_name, use.args_as_json_str()) for use in response.tool_calls}
            if not wanted or any(name == RESULT_TOOL for name, _ in wanted):
                value, output_error = result_of(response, self.call)
                if output_error:
                    await self.memo.save_response(step, response)
                return value, output_error
            await self.memo.save_response(step, response)
            if wanted <= asked:
                break
            asked |= wanted
            history = [*history, response, await self._run_tools(response)]
            if sum(map(len, self.tool_results)) > MAX_TOOL_OUTPUT:
                break
        return None, ""

    async def _run_tools(self, response: ModelResponse) -> ModelRequest:
        returns = []
        for index, use in enumerate(response.tool_calls):
            if index < TOOL_CALLS_PER_ROUND:
                name = use.tool_name if use.tool_name in self.toolbox.tools else ""
                self.host.progress(Progress("tool", self.call.stage, name))
                result = await self.toolbox.run(use.tool_name, use.args_as_json_str())
            else:
                result = phrase("prompts/tools.md", "too_many", limit=TOOL_CALLS_PER_ROUND)
            self.tool_results.append(result)
            returns.append(ToolReturnPart(use.tool_name, result, use.tool_call_id))
        return ModelRequest(returns)

    async def _conclude(self, output_error: str) -> S:
        """Ask again without tools, so that the server can enforce the schema."""
        closing = render("prompts/conclude.md", lookups=self.tool_results, error=output_error)
        *shared, task = self.call.parts
        request = ChatRequest(replace(self.call, parts=(*shared, f"{task}\n\n{closing}")))
        step = f"{self.client.name} conclusion"
        response = await self._send(step, request)
        value, output_error = result_of(response, self.call)
        if value is not None:
            return value
        await self.memo.save_response(step, response)
        raise ModelError("MODEL_BAD_OUTPUT", f"{self.client.name}: {output_error}")

    async def _send(self, step: str, request: ChatRequest) -> ModelResponse:
        return self.memo.response(step) or await self.sender.send(self.client, request)
