"""One piece of work for a model, as plain data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from reviewers.llm.shapes import Shape

S = TypeVar("S", bound=Shape)


@dataclass(frozen=True, slots=True)
class Tool:
    description: str
    arguments: type[Shape]


class Toolbox(Protocol):
    @property
    def identity(self) -> str:
        """Everything that the tools' results depend on."""

    @property
    def tools(self) -> Mapping[str, Tool]: ...

    async def run(self, name: str, arguments: str) -> str:
        """The result as the model reads it. A mistake in the call is a result too."""


def _nothing(*_: object) -> str:
    return ""


@dataclass(frozen=True, slots=True)
class Call(Generic[S]):
    stage: str
    model: str
    instructions: str
    parts: tuple[str, ...]
    """The prompt. Other calls may share all but the last part, so each ends at a cache point."""
    shape: type[S]
    rounds: int
    """How many times the model may use tools before it must conclude."""
    lacks: Callable[[S], str] = _nothing
    """What a well-formed result leaves out. The model is asked once more."""
    on_delta: Callable[[], object] = _nothing


@dataclass(frozen=True, slots=True)
class Outcome(Generic[S]):
    value: S
    degraded: str = ""
    """How the call fell short of what was configured, if it did."""
