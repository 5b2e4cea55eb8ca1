"""The part of a prompt that is not code: guidelines, notes, and what people have said."""

import asyncio
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from reviewers.git.history import messages
from reviewers.git.repository import Repository
from reviewers.lenses import guidelines
from reviewers.lenses.guidelines import Guideline
from reviewers.lenses.listing import display_path
from reviewers.lenses.prompts import clip, notice, prompt
from reviewers.lenses.resolutions import resolutions
from reviewers.lenses.sources import Sources
from reviewers.source.secrets import mask
from reviewers.types.findings import Finding
from reviewers.types.request import Remark, Request
from reviewers.types.settings import matches

_GUIDELINES_SIZE = 16_000
_DESCRIPTION_SIZE = 4_000
_ISSUES_SIZE = 6_000
_COMMITS_SIZE = 4_000
_MAX_COMMITS = 30
_CONVERSATION_SIZE = 8_000
_FAILURES_SIZE = 4_000
_REFERENCE_SIZE = 300
_ABOUT_SIZE = 200
_MAX_REFERENCES = 30
_MAX_NOTE_PATHS = 5
_TRAILER = re.compile(r"^(?:[\w-]+-by|change-id):.*\n?", re.I | re.M)


@dataclass(frozen=True, slots=True)
class Background:
    parts: tuple[str, ...]
    """What all of a review's calls share, for the provider to cache; then what these files add."""
    minimal: tuple[str, ...]
    """Only the maintainers' notes and the focus, for a model with a small context window."""
    references: Mapping[str, Finding | Remark]
    """The earlier findings and other reviewers' threads that it lists, by their ids there."""
    cut: bool
    """Some of the guidelines did not fit."""

    @property
    def optional_size(self) -> int:
        return sum(map(len, self.parts)) - sum(map(len, self.minimal))


@dataclass(frozen=True, slots=True)
class _Shared:
    text: str
    cut: bool
    scoped: Sequence[Guideline]
    """The guidelines that cover only some of the changed files."""
    room: int
    """What is left for those."""


class Backgrounds:
    def __init__(self, repo: Repository, sources: Sources, request: Request) -> None:
        self._repo, self._sources, self._request = repo, sources, request
        self._loading = asyncio.Lock()
        self._shared: _Shared | None = None

    async def of(self, paths: Collection[str], known: Sequence[Finding]) -> Background:
        async with self._loading:
            shared = self._shared = self._shared or await self._load()
        covering = [one for one in shared.scoped if any(map(one.covers, paths))]
        chosen, cut = await self._choose(covering, paths, shared.room)
        references = _references(self._request, paths, known)
        essentials = {
            "notes": _notes(self._request, paths),
            "focus": clip(self._request.pull_context.focus, _DESCRIPTION_SIZE),
        }
        extras = {
            "guidelines": chosen,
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
        own = prompt("background", **essentials, **extras)
        minimal = prompt("background", **essentials, **dict.fromkeys(extras, ""))
        return Background(
            parts=tuple(filter(None, (shared.text, own))),
            minimal=(minimal,) if minimal else (),
            references=references,
            cut=cut or shared.cut,
        )

    async def _load(self) -> _Shared:
        sources, trusted = self._sources, self._request.trusted_commit
        pull_context, paths = self._request.pull_context, sources.changed
        found = await guidelines.load(sources, trusted, paths) if trusted else []
        inherited = self._request.inherited.guidelines
        found = [*(Guideline(path, text) for path, text in inherited.items() if text), *found]
        general = [one for one in found if all(map(one.covers, paths))]
        scoped = [one for one in found if one not in general]
        kept_back = min(sum(len(one.text) for one in scoped), _GUIDELINES_SIZE // 2)
        chosen, cut = await self._choose(general, paths, _GUIDELINES_SIZE - kept_back)
        commits = await messages(self._repo.git, sources.head, self._request.base, _MAX_COMMITS)
        # A tool's output quotes the files that it names.
        failures = [
            it.model_copy(update={"text": notice("withheld")})
            if sources.names_ignored(it.text)
            else it
            for it in pull_context.failures
        ]
        text = prompt(
            "pull",
            guidelines=chosen,
            title=pull_context.title,
            description=clip(pull_context.description, _DESCRIPTION_SIZE),
            issues=_within([f"{it.source}\n{it.text}" for it in pull_context.issues], _ISSUES_SIZE),
            commits=_within(
                [f"{sha[:7]} {_TRAILER.sub('', text).strip()}" for sha, text in commits],
                _COMMITS_SIZE,
            ),
            conversation=self._remarks(pull_context.conversation, _CONVERSATION_SIZE),
            failures=self._remarks(failures, _FAILURES_SIZE),
            resolutions=await resolutions(self._repo, sources, self._request),
        )
        used = sum(len(section) for _, sections in chosen for section in sections)
        return _Shared(text, cut, scoped, _GUIDELINES_SIZE - used)

    def _remarks(self, remarks: Sequence[Remark], size: int) -> list[str]:
        visible = [it for it in remarks if not it.path or self._sources.is_visible(it.path)]
        return [
            notice("remark", it=it, about=clip(" ".join(it.about.split()), _ABOUT_SIZE), text=text)
            for it, text in zip(visible, _within([it.text for it in visible], size), strict=True)
        ]

    async def _choose(
        self, found: Sequence[Guideline], paths: Collection[str], size: int
    ) -> tuple[list[tuple[Guideline, Sequence[str]]], bool]:
        if not found:
            return [], False
        files = [file for path in paths if (file := self._sources.changed.get(path))]
        lines = (line.text for file in files for hunk in file.hunks for line in hunk.lines)
        change = "\n".join([self._request.pull_context.title, *paths, *lines])
        chosen, cut = await asyncio.to_thread(guidelines.choose, found, change, size)
        return list(chosen.items()), cut


def _within(texts: Sequence[str], total: int) -> list[str]:
    """Share the size equally. What a short text does not need goes to the longer ones."""
    limit = total
    for taken, size in enumerate(sorted(map(len, texts))):
        limit = total // (len(texts) - taken)
        if size > limit:
            break
        total -= size
    return [clip(text, limit) for text in texts]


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
