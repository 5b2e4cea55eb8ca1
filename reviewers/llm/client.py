"""The connection to a named model, its capabilities, and the requests that it is sent."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from importlib import import_module
from operator import attrgetter
from typing import Any, cast
from urllib.parse import urlsplit

from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import (
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters, StreamedResponse, infer_model
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.settings import ModelSettings, ThinkingEffort
from pydantic_ai.tools import ToolDefinition
from pydantic_core import to_json

from reviewers.llm.budget import Prices
from reviewers.llm.call import Call, OutputModel, S, Tool, schema
from reviewers.llm.errors import ModelError, classify, without_keys
from reviewers.types.settings import Effort
from templates import phrase

RESULT_TOOL = "final_result"
# More than any answer needs, since a model that no profile knows may reason unasked.
MAX_OUTPUT = 16_384
# Reasoning counts as output, and OpenAI advises leaving at least 25,000 tokens for the two.
_REASONING: dict[Effort, tuple[ThinkingEffort, int]] = {
    "fast": ("low", 25_000),
    "standard": ("medium", 30_000),
    "thorough": ("high", 48_000),
}
_OUTPUT_CEILING = 128_000
_MIN_OUTPUT = 4_096
_REJECTS_OUTPUT = re.compile(
    r"max_?(completion_?)?tokens|output[_ ]?tokens|in the completion", re.IGNORECASE
)
_REJECTS_REASONING = re.compile(r"thinking|reasoning", re.IGNORECASE)
_REJECTS_FORMAT = re.compile(r"response.format|json.schema|structured.output", re.IGNORECASE)
_REJECTS_STORE = re.compile(
    r"(?=.*\bstore\b).*(unknown|unrecogni[sz]ed|unsupported|unexpected|extra|additional"
    r"|not (allowed|permitted|supported))",
    re.IGNORECASE,
)
_REJECTS_TOOLS = re.compile(r"\btools?\b|tool.(choice|call|use)|function.call", re.IGNORECASE)

_PING_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Capabilities:
    tools: bool
    native_output: bool
    cache_points: bool
    reasoning: bool
    streams_reasoning: bool
    is_openai: bool
    accepts_store: bool = True
    """Some compatible servers reject the field. OpenAI itself is never asked without it."""
    output_ceiling: int = _OUTPUT_CEILING
    """The highest output limit that the server is thought to accept."""

    @property
    def max_output(self) -> int:
        """The output limit with no room added for reasoning."""
        return min(MAX_OUTPUT, self.output_ceiling)

    def output_limit(self, effort: Effort) -> int:
        return min(_REASONING[effort][1] if self.reasoning else MAX_OUTPUT, self.output_ceiling)

    def settings(self, limit: int) -> ModelSettings:
        # The SDK must not retry: each request needs its own reservation.
        settings = ModelSettings(max_tokens=limit, max_retries=0)
        # Unless it is told not to, OpenAI keeps each request. Other wire formats ignore this.
        unstored = {"openai_store": False} if self.accepts_store else {}
        return cast(ModelSettings, {**settings, **unstored})

    def downgraded_for(self, failure: ModelError, limit: int) -> "Capabilities":
        """Drop the feature that the server rejected. No profile knows a local server's limits."""
        message = failure.problem.detail.partition(": ")[2]
        if failure.permanent or failure.rate_limited or failure.retry_after is not None:
            return self
        if failure.problem.code == "MODEL_DECLINED":
            return self
        if _REJECTS_STORE.match(message) and self.accepts_store and not self.is_openai:
            return replace(self, accepts_store=False)
        if _REJECTS_OUTPUT.search(message) and limit > _MIN_OUTPUT:
            return replace(self, output_ceiling=max(limit // 2, _MIN_OUTPUT))
        if _REJECTS_REASONING.search(message) and self.reasoning and not failure.problem.transient:
            return replace(self, reasoning=False)
        if _REJECTS_FORMAT.search(message) and self.native_output:
            return replace(self, native_output=False)
        if _REJECTS_TOOLS.search(message):
            return replace(self, tools=False)
        return self


@dataclass(frozen=True)
class ChatRequest:
    """One request, built to suit the capabilities of the server that gets it."""

    call: Call[Any]
    tools: Mapping[str, Tool] = field(default_factory=dict)
    history: Sequence[ModelMessage] = ()

    @property
    def _schema(self) -> dict[str, Any]:
        output_type: type[OutputModel] = self.call.output_type
        return schema(output_type)

    @cached_property
    def size(self) -> int:
        """In bytes, with schemas and history."""
        offered = [(tool.description, schema(tool.arguments)) for tool in self.tools.values()]
        prompt = sum(len(text.encode()) for text in (self.call.instructions, *self.call.parts))
        history = len(to_json([message.parts for message in self.history]))
        return prompt + history + len(json.dumps([offered, self._schema]))

    def messages(self, capabilities: Capabilities) -> list[ModelMessage]:
        content: str | list[str | CachePoint] = "\n\n".join(self.call.parts)
        if capabilities.cache_points:
            shared = [item for part in self.call.parts[:-1] for item in (part, CachePoint())]
            content = [*shared, self.call.parts[-1]]
        opening = ModelRequest([UserPromptPart(content)], instructions=self.call.instructions)
        return [opening, *(self.history if capabilities.tools else ())]

    def settings(self, capabilities: Capabilities, limit: int) -> ModelSettings:
        settings = capabilities.settings(limit)
        if capabilities.reasoning:
            settings["thinking"] = _REASONING[self.call.effort][0]
        if capabilities.streams_reasoning:
            settings["thinking_summary"] = True
        if self.history and capabilities.cache_points:
            settings["cache"] = True
        return settings

    def parameters(self, capabilities: Capabilities) -> ModelRequestParameters:
        """When there are other tools, the result is a tool too, which every provider allows.

        Older Gemini models refuse native output with tools, and on local servers its grammar
        prevents tool calls. Text stays allowed, as forcing a tool switches reasoning off.
        """
        result = OutputObjectDefinition(self._schema, name=RESULT_TOOL)
        if capabilities.tools and (self.tools or not capabilities.native_output):
            conclude = Tool(phrase("prompts/tools.md", RESULT_TOOL), self.call.output_type)
            return ModelRequestParameters(
                function_tools=[_definition(name, tool) for name, tool in self.tools.items()],
                output_mode="tool",
                output_tools=[replace(_definition(RESULT_TOOL, conclude), kind="output")],
                allow_text_output=bool(self.tools) or capabilities.reasoning,
            )
        return ModelRequestParameters(
            output_mode="native" if capabilities.native_output else "prompted", output_object=result
        )


def result_of(response: ModelResponse, call: Call[S]) -> tuple[S | None, str]:
    """The result, if it is well formed, and what is wrong with it."""
    given = [use.args_as_json_str() for use in response.tool_calls if use.tool_name == RESULT_TOOL]
    try:
        value = call.output_type.parse("\n".join(given) or response.text or "")
    except ValueError as error:
        return None, str(error)
    return value, call.omissions(value)


def _can_reason(profile: Mapping[str, Any]) -> bool:
    return bool(profile.get("supports_thinking") or profile.get("thinking_always_enabled"))


def _definition(name: str, tool: Tool) -> ToolDefinition:
    return ToolDefinition(
        name=name,
        description=tool.description,
        parameters_json_schema=schema(tool.arguments),
        strict=False,
    )


class Client:
    def __init__(self, name: str) -> None:
        if ":" not in name:
            raise ValueError(f"{name}: name the provider too, as in anthropic:{name}")
        try:
            self._model = infer_model(name)
        except (UserError, ImportError, ValueError) as error:
            # The rest of the message is advice for programmers, not operators.
            cause = str(error).partition(" or pass it via ")[0]
            raise ValueError(without_keys(f"{name}: {cause}")) from None
        self.name = name
        profile = self._model.profile
        self.capabilities = Capabilities(
            tools=profile.get("supports_tools", True),
            native_output=profile.get("supports_json_schema_output", False),
            cache_points=profile.get("supports_cache", False),
            reasoning=_can_reason(profile),
            # Streamed reasoning shows progress. OpenAI gives it only to verified organizations.
            streams_reasoning=self._model.system in ("anthropic", "google")
            and profile.get("thinking_enabled_by_default", False),
            is_openai=(urlsplit(self._model.base_url or "").hostname or "").endswith(".openai.com"),
            output_ceiling=cast(int, profile.get("anthropic_max_output_tokens") or _OUTPUT_CEILING),
        )
        self.prices = Prices(self._model.system, self._model.model_name, self._model.base_url)

    def stream(
        self, request: ChatRequest, capabilities: Capabilities, limit: int
    ) -> AbstractAsyncContextManager[StreamedResponse]:
        return model_request_stream(
            self._model,
            request.messages(capabilities),
            model_settings=request.settings(capabilities, limit),
            model_request_parameters=request.parameters(capabilities),
        )

    def warm_up(self) -> None:
        """The HTTP stack and the SDKs load these only during the first request."""
        import_module("anyio._backends._asyncio")
        sdk = getattr(self._model, "client", None)
        # OpenAI's SDK has a `beta` too, with 800 modules that no request needs.
        is_anthropic = self._model.system == "anthropic"
        for resource in ("beta.messages",) if is_anthropic else ("chat.completions", "responses"):
            with suppress(AttributeError):
                attrgetter(resource)(sdk)

    async def ping(self) -> None:
        message = ModelRequest.user_text_prompt(phrase("prompts/notices.md", "ping"))
        # A ping holds no code, so `store` is sent only to OpenAI, which is sure to accept it.
        capabilities = self.capabilities
        settings = replace(capabilities, accepts_store=capabilities.is_openai).settings(16)
        try:
            async with (
                asyncio.timeout(_PING_SECONDS),
                model_request_stream(self._model, [message], model_settings=settings) as stream,
            ):
                async for _ in stream:
                    pass
        except Exception as error:
            raise classify(self.name, error) from None


async def connect(name: str) -> Client:
    """The client that all reviews share. Its connections belong to the running event loop."""
    try:
        return await asyncio.shield(_connecting(name, asyncio.get_running_loop()))
    except ValueError as error:
        raise ModelError("MODEL_REFUSED", str(error), permanent=True) from None


async def describe(name: str) -> tuple[Prices, bool]:
    """A model's prices, and whether it reasons. Works even if its key is not set."""
    try:
        client = await connect(name)
        return client.prices, client.capabilities.reasoning
    except ModelError as failure:
        provider, _, model = name.partition(":")
        try:
            profile = infer_provider_class(provider).model_profile(model)
        except (ImportError, ValueError):
            raise failure from None
        if not model:
            raise
        prices = Prices(provider.removesuffix("-chat").removesuffix("-responses"), model)
        return prices, _can_reason(profile or {})


@lru_cache(maxsize=32)
def _connecting(name: str, loop: asyncio.AbstractEventLoop) -> asyncio.Future[Client]:
    return loop.run_in_executor(None, Client, name)
