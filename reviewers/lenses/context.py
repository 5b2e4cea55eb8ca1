"""What the steps of one review share, and the helpers that run their model calls."""

import posixpath
from collections.abc import (
    Awaitable,
    Callable,
    Collection,
    Iterable,
    Mapping,
    Sequence,
)
from dataclasses import dataclass, replace
from typing import TypeVar

from reviewers.git.repository import Repository
from reviewers.lenses.listing import display_path
from reviewers.lenses.prompts import clip, notice, prompt
from reviewers.lenses.sources import Sources
from reviewers.lenses.tools import RepoTools
from reviewers.llm.call import Call, Outcome, S
from reviewers.llm.caller import Caller
from reviewers.llm.errors import ContextOverflow
from reviewers.source.secrets import mask
from reviewers.tasks import run_all
from reviewers.types.change import Change
from reviewers.types.findings import Finding
from reviewers.types.host import Host
from reviewers.types.problems import Code, Problem, ReviewError
from reviewers.types.report import Dropped
from reviewers.types.request import Remark, Request
from reviewers.types.settings import Effort, matches

_GUIDELINE_NAMES = ("REVIEW.md", "AGENTS.md", "CLAUDE.md")
_COPILOT = ".github/copilot-instructions.md"
_GUIDELINES_SIZE = 16_000
_DESCRIPTION_SIZE = 4_000
_ISSUES_SIZE = 6_000
_REFERENCE_SIZE = 300
_MAX_REFERENCES = 30
_MAX_NOTE_PATHS = 5

T = TypeVar("T")
R = TypeVar("R")

_MAX_PATH = 500
_ITEMS_PER_CALL = 8
TOOL_ROUNDS: dict[Effort, int] = {"fast": 2, "standard": 6, "thorough": 12}


@dataclass(frozen=True, slots=True)
class Background:
    """The part of a prompt that is not code: guidelines, notes, and what people have said."""

    text: str
    minimal: str
    """Only the maintainers' notes and the focus, for a model with a small context window."""
    references: Mapping[str, Finding | Remark]
    """The earlier findings and other reviewers' threads that `text` lists, by their ids there."""
    cut: bool
    """Some of the guidelines did not fit."""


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
        self.caller = Caller(host, self.toolbox, self.models.fallback)
        self.problems: dict[Code, Problem] = {}
        self.dropped: list[Dropped] = []
        self.unread: set[str] = set()
        """Paths that may hold a defect which could not be located or verified."""

    async def background(self, paths: Collection[str], *, findings: bool = True) -> Background:
        """Without `findings`, it leaves the earlier ones for the task to list."""
        known = self.known if findings else ()
        return await _load_background(self.sources, self.request, paths, known)

    def new_call(self, stage: str, output_type: type[S], *parts: str) -> Call[S]:
        rounds = TOOL_ROUNDS[self.request.rules.effort]
        return Call(stage, self.models.default, prompt("instructions"), parts, output_type, rounds)

    async def ask(self, call: Call[S], background: Background) -> Outcome[S]:
        """On overflow, retry with the minimal background if that saves more than half the code."""
        try:
            outcome = await self.caller.ask(with_background(background.text, call))
        except ContextOverflow:
            if len(background.text) - len(background.minimal) <= len(call.parts[0]) / 2:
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


def with_background(background: str, call: Call[S]) -> Call[S]:
    return replace(call, parts=(background, *call.parts)) if background else call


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
    batches = (items[at : at + _ITEMS_PER_CALL] for at in range(0, len(items), _ITEMS_PER_CALL))
    done = await run_all(split_on_overflow(batch, attempt) for batch in batches)
    return [part for parts in done for part in parts]


async def _load_background(
    sources: Sources, request: Request, paths: Collection[str], known: Sequence[Finding]
) -> Background:
    pull_context = request.pull_context
    guidelines = await _guidelines(sources, request.trusted_commit, paths)
    sizes = _shares([len(text) for text in guidelines.values()], _GUIDELINES_SIZE)
    references = _references(request, paths, known)
    essentials = {
        "notes": _notes(request, paths),
        "focus": clip(pull_context.focus, _DESCRIPTION_SIZE),
    }
    extras = {
        "guidelines": [
            (display_path(path), clip(text, size))
            for (path, text), size in zip(guidelines.items(), sizes, strict=True)
        ],
        "title": pull_context.title,
        "description": clip(pull_context.description, _DESCRIPTION_SIZE),
        "issues": [
            {
                "source": issue.source,
                "text": clip(issue.text, _ISSUES_SIZE // len(pull_context.issues)),
            }
            for issue in pull_context.issues
        ],
        "known_findings": [
            f"{_reference_row(label, it, it.message)} ({it.severity})"
            for label, it in references.items()
            if isinstance(it, Finding)
        ],
        "threads": [
            _reference_row(label, it, it.text)
            for label, it in references.items()
            if isinstance(it, Remark)
        ],
    }
    return Background(
        text=prompt("background", **essentials, **extras),
        minimal=prompt("background", **essentials, **dict.fromkeys(extras, "")),
        references=references,
        cut=sum(sizes) < sum(map(len, guidelines.values())),
    )


async def _guidelines(
    sources: Sources, trusted: str | None, paths: Iterable[str]
) -> dict[str, str]:
    if trusted is None:
        return {}
    folders = {path[:at] for path in paths for at, letter in enumerate(path) if letter == "/"}
    names = [
        posixpath.join(folder, name)
        for folder in ["", *sorted(folders)]
        for name in _GUIDELINE_NAMES
    ]
    distinct: dict[tuple[str, str], str] = {}
    for path, text in (await sources.texts(trusted, [_COPILOT, *names])).items():
        # Projects often keep the same text under each agent's file name.
        scope = "" if path == _COPILOT else posixpath.dirname(path)
        distinct.setdefault((scope, text.replace("\r\n", "\n").strip()), path)
    return {path: text for (_, text), path in distinct.items() if text}


def _shares(wanted: Sequence[int], total: int) -> list[int]:
    """Split the total equally. What a short text does not need goes to the longer ones."""
    limit = total
    for taken, size in enumerate(sorted(wanted)):
        limit = total // (len(wanted) - taken)
        if size > limit:
            break
        total -= size
    return [min(size, limit) for size in wanted]


def _notes(request: Request, paths: Collection[str]) -> list[tuple[str, list[str]]]:
    notes = []
    for note in request.pull_context.notes:
        covered = sorted(path for path in paths if matches(note.paths, path))
        if covered or not note.paths:
            scope = [mask(glob) for glob in note.paths if any(matches((glob,), p) for p in covered)]
            notes.append((mask(note.text), scope[:_MAX_NOTE_PATHS]))
    return notes


def _references(
    request: Request, paths: Collection[str], known: Sequence[Finding]
) -> dict[str, Finding | Remark]:
    references: list[Finding | Remark] = [*known, *request.pull_context.threads]
    relevant = [each for each in references if each.path in paths or not each.path]
    return {
        f"p{number}": reference for number, reference in enumerate(relevant[:_MAX_REFERENCES], 1)
    }


def _reference_row(label: str, reference: Finding | Remark, text: str) -> str:
    text = clip(" ".join(text.split()), _REFERENCE_SIZE)
    return f"[{label}] {display_path(reference.path)}:{reference.line} {text}"
