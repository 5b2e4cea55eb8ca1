"""The code that a reader of a diff looks up first: what the change uses, and what uses it."""

import asyncio
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from pathlib import PurePosixPath
from typing import NamedTuple, TypeVar

from reviewers.git.text import split_lines
from reviewers.lenses.listing import Section, listing, snippet
from reviewers.lenses.names import Names, Origin
from reviewers.lenses.sources import Sources
from reviewers.source.imports import family_of
from reviewers.source.paths import is_test
from reviewers.source.references import (
    NAME,
    Reference,
    constants,
    reachable,
    references,
    references_on,
    symbol,
)
from reviewers.source.syntax import Definition, changed_signatures, definitions_of, surrounding
from reviewers.tasks import run_both
from reviewers.types.change import FileChange
from reviewers.workers import Task, in_workers

T = TypeVar("T")

_MIN_SIZE = 4_000
_MAX_SIZE = 8_000
_SHARE = 0.3
# Each part's lookup parses the whole file, so without a limit the cost would be quadratic.
_MAX_PARTS = 4
_MAX_TARGETS = 40
_MAX_MATCHES = 4_000
_MAX_FILES = 80
_FILES_PER_TARGET = 12
_USES = 3
_USES_OF_BROKEN = 8
_AROUND = 2
_MAX_REFERENCES = 300
_MAX_ORIGINS = 60
_WHOLE_LINES = 40
_OPENING_LINES = 12
_COMPOUND = re.compile(r"[a-z]_[a-z]|[a-z][A-Z]")
# Elsewhere a file can use a definition without importing it.
_NEEDS_IMPORT = ("python", "script", "go", "jvm")


class Span(NamedTuple):
    path: str
    lines: Sequence[int]


@dataclass(frozen=True, slots=True)
class _Target:
    """A definition that was there before, and that the change edits or removes."""

    file: FileChange = field(hash=False)
    symbol: str
    broken: bool
    """It is gone, or has a new signature."""

    @property
    def name(self) -> str:
        return self.symbol.rpartition(".")[2]

    @property
    def owner(self) -> str:
        return self.symbol.rpartition(".")[0]


class Related(NamedTuple):
    definitions: str
    uses: str


class RelatedCode:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._names = Names(sources)

    async def of(self, files: Sequence[FileChange], sections: Sequence[Section]) -> Related:
        """Listings of code that the sections do not show, sized in proportion to them."""
        shown: dict[str, set[int]] = defaultdict(set)
        for section in sections:
            shown[section.path] |= section.numbers
        paths = {section.path for section in sections if section.part < _MAX_PARTS}
        code = [it for it in files if it.path in paths and it.hunks and family_of(it.path)]
        code.sort(key=lambda file: is_test(file.path))
        size = min(max(int(sum(it.size for it in sections) * _SHARE), _MIN_SIZE), _MAX_SIZE)
        uses, used = await run_both(self._uses(code, shown), self._definitions(code, shown))
        return Related(await self._list(used, shown, size), await self._list(uses, shown, size))

    async def _list(self, spans: Iterable[Span], shown: dict[str, set[int]], size: int) -> str:
        chosen: dict[str, set[int]] = defaultdict(set)
        texts: dict[str, list[str]] = {}
        for path, numbers in spans:
            lines = texts[path] = texts.get(path) or await self._sources.lines(path)
            new = {n for n in numbers if 0 < n <= len(lines)} - shown[path]
            cost = len(path) + sum(len(lines[n - 1]) + 6 for n in new)
            if new and cost <= size:
                size -= cost
                chosen[path] |= new
                shown[path] |= new
        around = await self._sources.definitions(list(chosen))
        return listing(snippet(p, texts[p], chosen[p], around[p]) for p in sorted(chosen))

    async def _definitions(
        self, files: Sequence[FileChange], shown: Mapping[str, Collection[int]]
    ) -> list[Span]:
        """Of the names on added lines. The files take turns, and tests come last."""
        texts = await self._sources.texts(self._sources.head, (file.path for file in files))
        added = {file.path: _added_lines(file, shown[file.path]) for file in files}
        tasks = (
            Task(path, references_on, path, texts.get(path, ""), lines, _MAX_REFERENCES)
            for path, lines in added.items()
        )
        found = zip(added, await in_workers(tasks, otherwise=[]), strict=True)
        wanted = [[(path, one) for one in in_file] for path, in_file in found]
        ordered = sorted(_in_turns(wanted), key=lambda it: is_test(it[0]))
        await self._names.load({path for path, _ in ordered[:_MAX_REFERENCES]})
        spans = []
        for path, reference in ordered[:_MAX_REFERENCES]:
            spans.append(await self._definition(await self._names.origins(path, reference)))
            await asyncio.sleep(0)  # Most lookups are cached, and would block the event loop.
        return [span for span in spans if span]

    async def _definition(self, origins: Sequence[Origin]) -> Span | None:
        # In a large package, a type is most likely in the file of its own name.
        likely = sorted(origins, key=lambda it: f"/{it.symbol.split('.')[0]}." not in it.path)
        likely = likely[:_MAX_ORIGINS] if len(likely) > _MAX_ORIGINS else list(origins)
        texts = await self._sources.texts(self._sources.head, (it.path for it in likely))
        for path, name in likely:
            if name.rpartition(".")[2] in texts.get(path, ""):
                found = await self._names.defined_as(path, name)
                if found:
                    return Span(path, [line for one in found[:2] for line in _abridged(one)])
        return None

    async def _uses(
        self, files: Sequence[FileChange], shown: Mapping[str, Collection[int]]
    ) -> list[Span]:
        """The definitions take turns, those that are gone or have a new signature first."""
        targets = await self._targets([file for file in files if file.status != "added"])
        candidates = await self._candidates(targets)
        paths = list(dict.fromkeys(_in_turns(candidates)))[:_MAX_FILES]
        texts = await self._sources.texts(self._sources.head, paths)
        found: dict[_Target, list[list[Span]]] = {target: [] for target in targets}
        pairs = list(zip(targets, candidates, strict=True))
        here = {
            path: [it for it, among in pairs if path in among and _may_use(it, text)]
            for path, text in texts.items()
        }
        texts = {path: text for path, text in texts.items() if here[path]}
        await self._names.load(texts)
        tasks = [
            Task(path, references, path, text, await self._names_of(here[path], path))
            for path, text in texts.items()
        ]
        for path, used in zip(texts, await in_workers(tasks, otherwise=[]), strict=True):
            for target, lines in (await self._uses_in(path, texts[path], here[path], used)).items():
                unseen = [line for line in lines if line not in shown.get(path, ())]
                found[target].append(
                    [Span(path, range(n - _AROUND, n + _AROUND + 1)) for n in unseen]
                )
        return list(_in_turns([_best_uses(target, uses) for target, uses in found.items()]))

    async def _targets(self, files: Sequence[FileChange]) -> list[_Target]:
        sources = self._sources
        old = await sources.texts(sources.base, (file.old_path for file in files))
        new, before = await run_both(
            sources.definitions([file.path for file in files]), definitions_of(old)
        )
        found = await asyncio.to_thread(
            lambda: [
                list(_edited(f, old.get(f.old_path, ""), before.get(f.old_path, ()), new[f.path]))
                for f in files
            ]
        )
        ordered = sorted(_in_turns(found), key=lambda it: (is_test(it.file.path), not it.broken))
        return ordered[:_MAX_TARGETS]

    async def _candidates(self, targets: Sequence[_Target]) -> list[list[str]]:
        """For each target, the likeliest of the files that have its name."""
        needles = {
            word for it in targets for word in (it.name, it.owner, PurePosixPath(it.file.path).stem)
        }
        words: dict[str, set[str]] = defaultdict(set)
        names = sorted({it.name for it in targets})
        matches = await self._sources.search(self._sources.head, names, _MAX_MATCHES, word=True)

        def likeliest(target: _Target) -> list[str]:
            home = target.file.path
            module = PurePosixPath(home).stem

            def distance(path: str) -> tuple[bool, bool, int]:
                hinted = words[path] & {target.owner, module} or path == home
                return is_test(path), not hinted, -len(posixpath.commonprefix([path, home]))

            having = (p for p in words if target.name in words[p])
            same = (path for path in having if family_of(path) == family_of(home))
            return sorted(same, key=distance)[:_FILES_PER_TARGET]

        def choose() -> list[list[str]]:
            for path, in_file in groupby(matches, lambda match: match.path):
                lines = "\n".join(match.text for match in in_file)
                words[path] |= needles.intersection(NAME.findall(lines))
            return list(map(likeliest, targets))

        return await asyncio.to_thread(choose)

    async def _names_of(self, targets: Sequence[_Target], path: str) -> set[str]:
        """With those under which this file imports them."""
        names = {target.name for target in targets}
        return names | {one.bound for one in await self._names.imports(path) if one.name in names}

    async def _uses_in(
        self, path: str, text: str, targets: Sequence[_Target], used: Sequence[Reference]
    ) -> dict[_Target, list[int]]:
        await asyncio.sleep(0)
        found: dict[_Target, list[Reference]] = defaultdict(list)
        for reference in used[:_MAX_REFERENCES]:
            origins = set(await self._names.origins(path, reference))
            for target in targets:
                homes = {Origin(p, target.symbol) for p in (target.file.path, target.file.old_path)}
                if homes & origins or _is_likely_use(target, reference, text):
                    found[target].append(reference)
        # An import alone still breaks if the name is gone.
        return {
            target: [it.line for it in uses if not it.in_import]
            or [it.line for it in uses if target.broken]
            for target, uses in found.items()
        }


def _may_use(target: _Target, text: str) -> bool:
    """A method with a plain name, such as `close`, is only found where its type is named."""
    return target.owner in text or bool(_COMPOUND.search(target.name))


def _is_likely_use(target: _Target, reference: Reference, text: str) -> bool:
    """Where neither an import nor a declared type says what the name means."""
    if reference.name != target.name:
        return False
    if not target.owner:
        return not reference.qualifier and family_of(target.file.path) not in _NEEDS_IMPORT
    receiver = reference.qualifier.lower().replace("_", "")
    signs = (
        len(receiver) > 2 and target.owner.lower().endswith(receiver),
        target.owner in text,
        bool(_COMPOUND.search(target.name)),
    )
    return reference.qualifier not in ("", "self", "this") and sum(signs) >= 2


def _edited(
    file: FileChange, old_text: str, old: Sequence[Definition], new: Sequence[Definition]
) -> Iterator[_Target]:
    broken = {symbol(one) for one in changed_signatures(old, new)}
    old = [*old, *constants(split_lines(old_text))]
    existed = set(map(symbol, old))
    changed = [line for hunk in file.hunks for line in hunk.lines if line.mark != " "]
    now = surrounding(new, (line.new or 0 for line in changed))
    before = surrounding(old, (line.old or 0 for line in changed))
    around = dict.fromkeys(
        reachable(now[line.new] if line.new else before[line.old or 0]) for line in changed
    )
    for name in dict.fromkeys(symbol(one) for one in around if one):
        if name in existed and NAME.fullmatch(name.rpartition(".")[2]):
            yield _Target(file, name, name in broken)


def _added_lines(file: FileChange, shown: Collection[int]) -> dict[int, str]:
    lines = (line for hunk in file.hunks for line in hunk.lines if line.mark == "+")
    return {line.new: line.text for line in lines if line.new and line.new in shown}


def _abridged(definition: Definition) -> list[int]:
    """A long one keeps its last line, so that the listing shows the gap."""
    lines = list(range(definition.first_line, definition.last_line + 1))
    return lines if len(lines) <= _WHOLE_LINES else [*lines[:_OPENING_LINES], lines[-1]]


def _best_uses(target: _Target, by_file: Sequence[Sequence[Span]]) -> list[Span]:
    """One test shows what is expected; the rest of the room goes to the code that ships."""
    uses = list(_in_turns(by_file))
    shipped = [it for it in uses if not is_test(it.path)]
    tests = [it for it in uses if is_test(it.path)]
    return shipped[: _USES_OF_BROKEN if target.broken else _USES] + tests[:1]


def _in_turns(lists: Iterable[Sequence[T]]) -> Iterator[T]:
    return (item for turn in zip_longest(*lists) for item in turn if item is not None)
