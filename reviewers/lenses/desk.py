"""What the steps of one reading share: the sources, the model, and a record of failures."""

import asyncio
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Coroutine,
    Iterable,
    Sequence,
)
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from reviewers.git.repository import Repository
from reviewers.lenses.background import Background, background
from reviewers.lenses.listing import spelled
from reviewers.lenses.prompting import clip, notice, prompt
from reviewers.lenses.sources import Sources
from reviewers.lenses.tools import Lookups
from reviewers.llm.call import Call, Outcome, S
from reviewers.llm.caller import Caller
from reviewers.llm.failures import Overflow
from reviewers.source.secrets import mask
from reviewers.types.change import Change
from reviewers.types.findings import Finding
from reviewers.types.host import Host
from reviewers.types.problems import Code, Problem, ReviewError
from reviewers.types.report import Dropped
from reviewers.types.request import Request
from reviewers.types.settings import Effort

T = TypeVar("T")
R = TypeVar("R")

_MAX_PATH = 500
TOOL_ROUNDS: dict[Effort, int] = {"fast": 2, "standard": 6, "thorough": 12}


class Desk:
    def __init__(
        self,
        repo: Repository,
        request: Request,
        change: Change,
        host: Host,
        known: Sequence[Finding] = (),
    ) -> None:
        if request.models is None:
            raise ValueError("the request names no model")
        self.repo = repo
        self.host = host
        self.request = request
        self.models = request.models
        self.known = known
        self.sources = Sources(repo, change, request.rules)
        self.lookups = Lookups(self.sources)
        self.caller = Caller(host, self.lookups, self.models.fallback)
        self.problems: dict[Code, Problem] = {}
        self.dropped: list[Dropped] = []
        self.unread: set[str] = set()
        """Paths that may hold a defect which could not be placed or verified."""

    async def background(self, paths: Collection[str]) -> Background:
        return await background(self.sources, self.request, paths, self.known)

    def call(self, stage: str, shape: type[S], *parts: str) -> Call[S]:
        rounds = TOOL_ROUNDS[self.request.rules.effort]
        return Call(stage, self.models.default, prompt("instructions"), parts, shape, rounds)

    async def ask(self, call: Call[S], setting: Background) -> Outcome[S]:
        """On an overflow, leaves the background out if that frees more than halving the code."""
        try:
            outcome = await self.caller.ask(after(setting.text, call))
        except Overflow:
            if len(setting.text) - len(setting.lean) <= len(call.parts[0]) / 2:
                raise
            outcome = await self.caller.ask(after(setting.lean, call))
            return replace(outcome, degraded=notice("no_background"))
        return outcome

    def fail(self, problem: Problem) -> None:
        self.problems.setdefault(problem.code, problem)

    def drop(self, finding: Finding, reason: str, /, **values: object) -> None:
        self.drop_claim(finding.lens, finding.path, finding.line, finding.message, reason, **values)

    def drop_claim(
        self, lens: str, path: str, line: int, message: str, reason: str, /, **values: object
    ) -> None:
        path, why = clip(mask(spelled(path)), _MAX_PATH), notice(reason, **values)
        self.dropped.append(Dropped(lens=lens, path=path, line=line, message=message, reason=why))


def after(setting: str, call: Call[S]) -> Call[S]:
    return replace(call, parts=(setting, *call.parts)) if setting else call


@dataclass(frozen=True, slots=True)
class Failed:
    problem: Problem


def in_two(items: Sequence[T]) -> Sequence[Sequence[T]]:
    middle = len(items) // 2
    return (items[:middle], items[middle:]) if middle else ()


async def in_parts(
    items: Sequence[T],
    attempt: Callable[[Sequence[T]], Awaitable[R]],
    halves: Callable[[Sequence[T]], Sequence[Sequence[T]]] = in_two,
) -> list[tuple[Sequence[T], R | Failed]]:
    """What came of the items, in as many parts as the model's context needs."""
    try:
        return [(items, await attempt(items))]
    except ReviewError as error:
        parts = halves(items) if isinstance(error, Overflow) else ()
        if not parts:
            return [(items, Failed(error.problem))]
    first = await in_parts(parts[0], attempt, halves)
    if isinstance(last := first[-1][1], Failed):
        return [*first, (parts[1], last)]
    return first + await in_parts(parts[1], attempt, halves)


@asynccontextmanager
async def side_by_side() -> AsyncIterator[asyncio.TaskGroup]:
    """If one task raises, the rest stop spending and its error comes out unwrapped."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def together(work: Iterable[Coroutine[Any, Any, R]]) -> list[R]:
    async with side_by_side() as group:
        tasks = [group.create_task(each) for each in work]
    return [task.result() for task in tasks]
