"""What a model should know besides the code: guidelines, notes, and what people have said."""

import posixpath
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from reviewers.lenses.listing import spelled
from reviewers.lenses.prompting import clip, prompt
from reviewers.lenses.sources import Sources
from reviewers.source.secrets import mask
from reviewers.types.findings import Finding
from reviewers.types.request import Remark, Request
from reviewers.types.settings import matches

_GUIDELINE_NAMES = ("REVIEW.md", "AGENTS.md", "CLAUDE.md")
_COPILOT = ".github/copilot-instructions.md"
_GUIDELINES_SIZE = 16_000
_DESCRIPTION_SIZE = 4_000
_ISSUES_SIZE = 6_000
_POINT_SIZE = 300
_MAX_POINTS = 30
_MAX_NOTE_PATHS = 5


@dataclass(frozen=True, slots=True)
class Background:
    text: str
    lean: str
    """Only the maintainers' notes and the focus, for a model with little room."""
    points: Mapping[str, Finding | Remark]
    """The earlier findings and other reviewers' threads that `text` lists, by their ids there."""
    cut: bool
    """Some of the guidelines did not fit."""


async def background(
    sources: Sources, request: Request, paths: Collection[str], known: Sequence[Finding]
) -> Background:
    pull_context = request.pull_context
    guidelines = await _guidelines(sources, request.trusted, paths)
    sizes = _shares([len(text) for text in guidelines.values()], _GUIDELINES_SIZE)
    said = _points(request, paths, known)
    essentials = {
        "notes": _notes(request, paths),
        "focus": clip(pull_context.focus, _DESCRIPTION_SIZE),
    }
    extras = {
        "guidelines": [
            (spelled(path), clip(text, size))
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
        "said": [
            f"{_listed(label, it, it.message)} ({it.severity})"
            for label, it in said.items()
            if isinstance(it, Finding)
        ],
        "threads": [
            _listed(label, it, it.text) for label, it in said.items() if isinstance(it, Remark)
        ],
    }
    return Background(
        text=prompt("background", **essentials, **extras),
        lean=prompt("background", **essentials, **dict.fromkeys(extras, "")),
        points=said,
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
    """Equal shares of the total, where what a short text leaves goes to the longer ones."""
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


def _points(
    request: Request, paths: Collection[str], known: Sequence[Finding]
) -> dict[str, Finding | Remark]:
    points: list[Finding | Remark] = [*known, *request.pull_context.threads]
    here = [each for each in points if each.path in paths or not each.path]
    return {f"p{number}": point for number, point in enumerate(here[:_MAX_POINTS], 1)}


def _listed(label: str, point: Finding | Remark, text: str) -> str:
    text = clip(" ".join(text.split()), _POINT_SIZE)
    return f"[{label}] {spelled(point.path)}:{point.line} {text}"
