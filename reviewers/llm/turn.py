"""One request to a model, in the form that its server accepts."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

from pydantic_ai.messages import CachePoint, ModelMessage, ModelRequest, UserPromptPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_core import to_json

from reviewers.llm.call import Tool
from reviewers.llm.failures import ModelFailure
from reviewers.llm.shapes import Shape, schema
from templates import phrase

RESULT_TOOL = "final_result"
# Reasoning counts as output, so this is far more than any answer needs.
MAX_OUTPUT = 16_384
_LEAST_OUTPUT = 4_096
_ABOUT_OUTPUT = re.compile(
    r"max_?(completion_?)?tokens|output[_ ]?tokens|in the completion", re.IGNORECASE
)
_ABOUT_FORMAT = re.compile(r"response.format|json.schema|structured.output", re.IGNORECASE)
_ABOUT_STORE = re.compile(
    r"(?=.*\bstore\b).*(unknown|unrecogni[sz]ed|unsupported|unexpected|extra|additional"
    r"|not (allowed|permitted|supported))",
    re.IGNORECASE,
)
_ABOUT_TOOLS = re.compile(r"\btools?\b|tool.(choice|call|use)|function.call", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Abilities:
    tools: bool
    native_output: bool
    cache_points: bool
    thinks_aloud: bool
    is_openai: bool
    takes_store: bool = True
    """Some compatible servers reject the field. OpenAI itself is never asked without it."""
    max_output: int = MAX_OUTPUT

    def settings(self) -> ModelSettings:
        # The SDK must not retry: each request needs its own reservation.
        settings = ModelSettings(max_tokens=self.max_output, max_retries=0)
        # Unless it is told not to, OpenAI keeps each request. Other wire formats ignore this.
        unstored = {"openai_store": False} if self.takes_store else {}
        return cast(ModelSettings, {**settings, **unstored})

    def lowered_by(self, failure: ModelFailure) -> "Abilities":
        """Without what the server objects to. No profile can know a local server's limits."""
        complaint = failure.problem.detail.partition(": ")[2]
        if failure.lasting or failure.retry_after is not None:
            return self
        if _ABOUT_STORE.match(complaint) and self.takes_store and not self.is_openai:
            return replace(self, takes_store=False)
        if _ABOUT_OUTPUT.search(complaint) and self.max_output > _LEAST_OUTPUT:
            return replace(self, max_output=self.max_output // 2)
        if _ABOUT_FORMAT.search(complaint) and self.native_output:
            return replace(self, native_output=False)
        if _ABOUT_TOOLS.search(complaint):
            return replace(self, tools=False)
        return self


@dataclass(frozen=True)
class Turn:
    instructions: str
    parts: Sequence[str]
    shape: type[Shape]
    tools: Mapping[str, Tool] = field(default_factory=dict)
    history: Sequence[ModelMessage] = ()

    @cached_property
    def size(self) -> int:
        """In bytes, with schemas and history."""
        offered = [(tool.description, schema(tool.arguments)) for tool in self.tools.values()]
        words = sum(len(text.encode()) for text in (self.instructions, *self.parts))
        history = len(to_json([message.parts for message in self.history]))
        return words + history + len(json.dumps([offered, schema(self.shape)]))

    def messages(self, able: Abilities) -> list[ModelMessage]:
        content: str | list[str | CachePoint] = "\n\n".join(self.parts)
        if able.cache_points:
            shared = [item for part in self.parts[:-1] for item in (part, CachePoint())]
            content = [*shared, self.parts[-1]]
        opening = ModelRequest([UserPromptPart(content)], instructions=self.instructions)
        return [opening, *(self.history if able.tools else ())]

    def settings(self, able: Abilities) -> ModelSettings:
        settings = able.settings()
        if able.thinks_aloud:
            settings["thinking_summary"] = True
        if self.history and able.cache_points:
            settings["cache"] = True
        return settings

    def parameters(self, able: Abilities) -> ModelRequestParameters:
        """Beside other tools the result is a tool too, which every provider allows.

        Native output there is refused by older Gemini models, and on local servers its grammar
        rules out tool calls. Text stays allowed, as forcing a tool switches reasoning off.
        """
        result = OutputObjectDefinition(schema(self.shape), name=RESULT_TOOL)
        if able.tools and (self.tools or not able.native_output):
            conclude = Tool(phrase("prompts/tools.md", RESULT_TOOL), self.shape)
            return ModelRequestParameters(
                function_tools=[_definition(name, tool) for name, tool in self.tools.items()],
                output_mode="tool",
                output_tools=[replace(_definition(RESULT_TOOL, conclude), kind="output")],
                allow_text_output=bool(self.tools),
            )
        return ModelRequestParameters(
            output_mode="native" if able.native_output else "prompted", output_object=result
        )


def _definition(name: str, tool: Tool) -> ToolDefinition:
    return ToolDefinition(
        name=name,
        description=tool.description,
        parameters_json_schema=schema(tool.arguments),
        strict=False,
    )
