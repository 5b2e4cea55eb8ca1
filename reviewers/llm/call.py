"""A task for a model, its tools, and the structured output that it must return."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, Protocol, Self, TypeVar, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import from_json

from reviewers.types.settings import Effort

_MAX_OBJECTS = 20


class OutputModel(BaseModel):
    """Structured output from a model: a result, or the arguments of a tool."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _normalize(cls, given: Any) -> Any:
        """Models write null for "not given", and sometimes a list as a string of JSON."""
        if not isinstance(given, dict):
            return given
        fields = {name: value for name, value in given.items() if value is not None}
        for name, field in cls.__pydantic_fields__.items():
            if get_origin(field.annotation) is list and isinstance(fields.get(name), str):
                fields[name] = from_json(fields[name])
        return fields

    @classmethod
    def parse(cls, text: str) -> Self:
        """The last object in the text, alone or surrounded by prose. Raises ValueError."""
        *earlier, last = _objects(text) or [""]
        if not last:
            raise ValueError("no complete JSON object")
        try:
            result = cls.model_validate_json(last)
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
        # One of two results may be a quotation from the pull request.
        for other in earlier:
            with suppress(ValidationError):
                if cls.model_validate_json(other) != result:
                    raise ValueError("several different results")
        return result


def _objects(text: str) -> list[str]:
    """The outermost JSON objects."""
    found: list[str] = []
    end = 0
    for _ in range(_MAX_OBJECTS):
        if (start := text.find("{", end)) < 0:
            return found
        try:
            _, end = json.JSONDecoder().raw_decode(text, start)
        except json.JSONDecodeError as error:
            if text[start + 1 :].lstrip().startswith('"'):
                # Malformed JSON. An object quoted inside it must not be taken for the answer.
                return []
            end = max(error.pos, start + 1)
        except RecursionError:
            return []
        else:
            found.append(text[start:end])
    return []


@cache
def schema(output_type: type[OutputModel]) -> dict[str, Any]:
    """Without `$ref` (some servers lack it) or descriptions (the prompt has them)."""
    full = output_type.model_json_schema()

    def bare(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            return bare(full["$defs"][node["$ref"].rpartition("/")[2]])
        kept = {key: value for key, value in node.items() if key in ("type", "enum", "required")}
        if "items" in node:
            kept["items"] = bare(node["items"])
        if "properties" in node:
            kept["properties"] = {name: bare(each) for name, each in node["properties"].items()}
        return kept

    return bare(full)


S = TypeVar("S", bound=OutputModel)


@dataclass(frozen=True, slots=True)
class Tool:
    description: str
    arguments: type[OutputModel]


class Toolbox(Protocol):
    @property
    def identity(self) -> str:
        """Everything that the tools' results depend on."""

    @property
    def tools(self) -> Mapping[str, Tool]: ...

    async def run(self, name: str, arguments: str) -> str:
        """The text for the model. An invalid call gets an error message, and does not raise."""


def _no_op(*_: object) -> str:
    return ""


@dataclass(frozen=True, slots=True)
class Call(Generic[S]):
    stage: str
    model: str
    instructions: str
    parts: tuple[str, ...]
    """The prompt. Other calls may share all but the last part, so each ends at a cache point."""
    output_type: type[S]
    rounds: int
    """How many times the model may use tools before it must conclude."""
    omissions: Callable[[S], str] = _no_op
    """Describes what a valid result leaves out. If anything, the model is asked once more."""
    on_delta: Callable[[], object] = _no_op
    effort: Effort = "standard"
    """How much a model that can reason should."""


@dataclass(frozen=True, slots=True)
class Outcome(Generic[S]):
    value: S
    degraded: str = ""
    """How the call fell short of what was configured, if it did."""
