"""What the steps of one review share, and the helpers that run their model calls."""

from collections.abc import (
    Awaitable,
    Callable,
    Collection,
    Sequence,
)
from dataclasses import dataclass, replace
from typing import TypeVar

from reviewers.git.repository import Repository
from reviewers.lenses.background import Background, Backgrounds
from reviewers.lenses.listing import display_path
from reviewers.lenses.prompts import clip, notice, prompt
from reviewers.lenses.sources import Sources
from reviewers.lenses.tools import RepoTools
from reviewers.lenses.uses import RelatedCode
from reviewers.llm.call import Call, Outcome, S
from reviewers.llm.caller import MAX_TOOL_OUTPUT, TOOL_CALLS_PER_ROUND, Caller
from reviewers.llm.errors import ContextOverflow
from reviewers.source.secrets import mask
from reviewers.tasks import batched, run_all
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
_ITEMS_PER_CALL = 8
TOOL_ROUNDS: dict[Effort, int] = {"fast": 2, "standard": 4, "thorough": 12}


class LensContext:
    """The repository, the model, and the problems and dropped findings recorded so far."""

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
        self.toolbox = RepoTools(self.sources)
        self.related = RelatedCode(self.sources)
        self._backgrounds = Backgrounds(repo, self.sources, request)
        self.caller = Caller(host, self.toolbox, self.models.fallback)
        self.problems: dict[Code, Problem] = {}
        self.dropped: list[Dropped] = []
        self.unread: set[str] = set()
        """Paths that may hold a defect which could not be located or verified."""
        self.shortfall = ""
        """What the judge left undone, although it gave every verdict."""

    async def background(self, paths: Collection[str], *, findings: bool = True) -> Background:
        """Without `findings`, it leaves the earlier ones for the task to list."""
        known = self.known if findings else ()
        return await self._backgrounds.of(paths, known)

    def new_call(
        self, stage: str, output_type: type[S], *parts: str, effort: Effort | None = None
    ) -> Call[S]:
        effort = effort or self.request.rules.effort
        rounds = TOOL_ROUNDS[effort]
        instructions = prompt(
            "instructions", rounds=rounds, lookups=TOOL_CALLS_PER_ROUND, size=MAX_TOOL_OUTPUT
        )
        model = self.models.default
        return Call(stage, model, instructions, parts, output_type, rounds, effort=effort)

    async def ask(self, call: Call[S], background: Background) -> Outcome[S]:
        """On overflow, retry with the minimal background if that saves more than half the code."""
        try:
            outcome = await self.caller.ask(with_background(background.parts, call))
        except ContextOverflow:
            if background.optional_size <= len(call.parts[0]) / 2:
                raise
            outcome = await self.caller.ask(with_background(background.minimal, call))
            return replace(outcome, degraded=notice("no_background"))
        return outcome

    def fail(self, problem: Problem) -> None:
        self.problems.setdefault(problem.code, problem)

    def drop(self, finding: Finding, reason: str, /, **values: object) -> None:
        self.drop_claim(finding.lens, finding.path, finding.line, finding.message, reason, **values)

    def drop_claim(
        self, lens: str, path: str, line: int, message: str, reason: str, /, **values: object
    ) -> None:
        path, why = clip(mask(display_path(path)), _MAX_PATH), notice(reason, **values)
        self.dropped.append(Dropped(lens=lens, path=path, line=line, message=message, reason=why))


def with_background(parts: Sequence[str], call: Call[S]) -> Call[S]:
    return replace(call, parts=(*parts, *call.parts))


@dataclass(frozen=True, slots=True)
class Failed:
    problem: Problem


def _halves(items: Sequence[T]) -> Sequence[Sequence[T]]:
    middle = len(items) // 2
    return (items[:middle], items[middle:]) if middle else ()


async def split_on_overflow(
    items: Sequence[T],
    attempt: Callable[[Sequence[T]], Awaitable[R]],
    halves: Callable[[Sequence[T]], Sequence[Sequence[T]]] = _halves,
) -> list[tuple[Sequence[T], R | Failed]]:
    """Run `attempt` on the items, halving them until they fit the model's context window."""
    try:
        return [(items, await attempt(items))]
    except ReviewError as error:
        parts = halves(items) if isinstance(error, ContextOverflow) else ()
        if not parts:
            return [(items, Failed(error.problem))]
    first = await split_on_overflow(parts[0], attempt, halves)
    if isinstance(last := first[-1][1], Failed):
        return [*first, (parts[1], last)]
    return first + await split_on_overflow(parts[1], attempt, halves)


async def run_in_batches(
    items: Sequence[T], attempt: Callable[[Sequence[T]], Awaitable[R]]
) -> list[tuple[Sequence[T], R | Failed]]:
    """Run `attempt` concurrently on batches of the items. Returns each batch with its result."""
    batches = batched(items, _ITEMS_PER_CALL)
    done = await run_all(split_on_overflow(batch, attempt) for batch in batches)
    return [part for parts in done for part in parts]
