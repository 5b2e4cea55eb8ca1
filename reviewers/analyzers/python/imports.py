"""Python's imports, resolved within one commit, and the part of a project that some files need.

A repository can hold several projects with the same module names, and ty has one search path.
So the copy is one package, and each import that resolves is rewritten to its full path in it.
"""

import asyncio
import hashlib
import keyword
import re
from collections.abc import Callable, Iterator, Sequence
from sys import stdlib_module_names
from threading import Lock
from typing import TypeVar
from weakref import WeakKeyDictionary

from cachetools import cached

from reviewers.analyzers.analyzer import Side, Source
from reviewers.analyzers.execution import compute_each
from reviewers.analyzers.python.ruff import python_text
from reviewers.git.objects import join, parent
from reviewers.source.imports import Import, aliases, python_import_statements, python_imports

T = TypeVar("T")

PACKAGE = "ally_tree"
EVERY_FILE = ""
_MAX_DEPTH = 3
"""Rounds of imports to follow. Anything deeper has an unknown type and is not reported."""

_BASES = re.compile(r"^[ \t]*+class \w++(\([^()]*+)", re.M)
_RELATIVE = re.compile(r"from[\s\\]*+\.")
WORD = re.compile(r"\w+")
_NON_WORD_TO_SPACE = bytes(
    byte if byte > 127 or WORD.match(chr(byte)) else 32 for byte in range(256)
)


def words_of(text: str) -> set[str]:
    """Several times faster than a regex. All that is not ASCII counts as a letter."""
    return set(text.encode().translate(_NON_WORD_TO_SPACE).decode().split())


def _cached_per_source(find: Callable[[Source], T]) -> Callable[[Source], T]:
    """Caches while the source is alive."""
    return cached(WeakKeyDictionary[Source, T](), key=lambda source: source, lock=Lock())(find)


@_cached_per_source
def _statements(source: Source) -> list[re.Match[str]]:
    return list(python_import_statements(python_text(source)))


@_cached_per_source
def _base_names(source: Source) -> list[str]:
    return WORD.findall(" ".join(_BASES.findall(source.text)))


@_cached_per_source
def imports_of(source: Source) -> list[Import]:
    return list(python_imports(_statements(source)))


def _has_unread_import(source: Source) -> bool:
    """Such as `from.x import y`. An absolute import resolves only once it is rewritten."""
    text, read = python_text(source), _statements(source)
    relative = sum((it["module"] or "").startswith(".") for it in read)
    # Python takes some letters outside ASCII for those within it.
    is_plain = all(it[0].isascii() for it in read) and PACKAGE not in text
    return len(_RELATIVE.findall(text)) > relative or not is_plain


def copy_name(path: str) -> str:
    """The file's path in the copy. Parts that are not valid module names are hashed."""
    stem, suffix = (
        (path[:-4], ".pyi") if path.endswith(".pyi") else (path.removesuffix(".py"), ".py")
    )
    plain = stem if path.endswith(suffix) else f"{stem}-script"
    return _dotted(plain).replace(".", "/") + suffix


def _dotted(folder: str) -> str:
    parts = [
        part
        if re.fullmatch(r"[a-zA-Z_]\w{0,99}", part, re.ASCII) and not keyword.iskeyword(part)
        else "_" + hashlib.sha256(part.encode()).hexdigest()[:12]
        for part in folder.split("/")
        if part
    ]
    return ".".join([PACKAGE, *parts])


class Project:
    """Some files of one commit, with what they import."""

    def __init__(self, side: Side) -> None:
        self.side = side
        self.sources: dict[str, Source] = {}
        self._folders: dict[str, tuple[set[str], set[str]]] = {}
        self._roots_of: dict[str, list[str]] = {}
        self._resolved: dict[str, dict[str, str]] = {}
        self._changed_roots: list[str] = []
        self._imported: dict[str, set[str]] = {}

    async def gather(self, checked: Sequence[Source], whole: Sequence[Source]) -> None:
        """Follow only the imports that lead to a name which the `whole` checked files use."""
        changed = {path for path in self.side.changed if path.endswith((".py", ".pyi"))}
        for folder in sorted({parent(path) for path in changed}):
            self._changed_roots += await self._packaged_root(folder)
        wanted = set[str]().union(*await compute_each(lambda it: words_of(it.text), whole))
        fresh, depth = list(checked), 0
        while fresh:
            self.sources |= {source.path: source for source in fresh}
            needed = set()
            read = await compute_each(lambda it: (it, imports_of(it), _base_names(it)), fresh)
            for source, found, bases in read:
                await asyncio.sleep(0)  # Resolving rarely awaits, and would block the event loop.
                wanted.update(bases)
                for one in found:
                    paths = await self._resolve(source.path, one)
                    if one.name == "*" or (depth < _MAX_DEPTH and one.bound in wanted):
                        wanted.add(one.name)
                        needed |= paths
                    needed |= paths & changed
                self._imported[source.path] = await self._read_by_copy(source.path, found)
            fresh, depth = await self.side.open(sorted(needed - self.sources.keys())), depth + 1

    def imported(self) -> dict[str, set[str]]:
        """The files that each may read, or EVERY_FILE if it has an import that was not followed."""
        unsure = (path for path, source in self.sources.items() if _has_unread_import(source))
        return self._imported | {it: {EVERY_FILE} for it in unsure} | {EVERY_FILE: {*self.sources}}

    def copy(self, source: Source) -> str:
        roots = self._resolved.get(source.path, {})

        def rewrite(match: re.Match[str]) -> str:
            code = match[0]
            if (module := match["module"]) in roots:
                at = match.start("module") - match.start()
                return f"{code[:at]}{_dotted(roots[module])}.{code[at:]}"
            if module or not any(name in roots for name, _ in aliases(match["modules"])):
                return code
            indent, breaks = code[: -len(code.lstrip())], "\\\n" * code.count("\n")
            plain = "; ".join(_plain_imports(match["modules"], roots))
            return indent + plain.replace(" ", f" {breaks}", 1) + " "

        text, pieces, done = python_text(source), [], 0
        for match in _statements(source):
            pieces += [text[done : match.start()], rewrite(match)]
            done = match.end()
        return "".join([*pieces, text[done:]])

    def original_names(self, message: str) -> str:
        """A message about the copy, with modules named as the project imports them."""
        roots = {root for resolved in self._resolved.values() for root in resolved.values()}
        for root in sorted({"", *roots, *self._changed_roots, "src"}, key=len, reverse=True):
            message = message.replace(f"{_dotted(root)}.", "")
        return message

    async def listing(self, folder: str) -> tuple[set[str], set[str]]:
        if folder not in self._folders:
            files, folders = await self.side.repo.folder(self.side.commit, folder)
            self._folders[folder] = set(files), set(folders)
        return self._folders[folder]

    async def _read_by_copy(self, importer: str, imports: Sequence[Import]) -> set[str]:
        """Imports are rewritten by module, so even an ambiguous name may be read from its root."""
        roots, found = self._resolved.get(importer, {}), set[str]()
        for one in imports:
            if one.module.startswith("."):
                found |= await self._resolve(importer, one)
            elif (root := roots.get(one.module)) is not None:
                found |= await self._inits(root) | await self._along(root, _parts(one))
        return found

    async def _resolve(self, importer: str, one: Import) -> set[str]:
        """The files that an import reads. Ambiguous or third-party: none."""
        module, parts = one.module.lstrip("."), _parts(one)
        if dots := len(one.module) - len(module):
            root = "/".join(importer.split("/")[:-dots])
            return await self._inits(root) | await self._along(root, parts)
        if not parts or parts[0] in stdlib_module_names:
            return set()
        for roots in (await self._roots(parent(importer)), self._changed_roots):
            found = {root: paths for root in roots if (paths := await self._along(root, parts))}
            if len(found) == 1:
                [(root, paths)] = found.items()
                # A module named after the library that it wraps does not import itself.
                if importer != join(root, f"{parts[0]}.py"):
                    self._resolved.setdefault(importer, {})[module] = root
                    return paths
            if found:
                break
        return set()

    async def _along(self, root: str, parts: list[str]) -> set[str]:
        found = set()
        for part in parts:
            files, folders = await self.listing(root)
            found |= {join(root, name) for name in (f"{part}.py", f"{part}.pyi") if name in files}
            if part not in folders:
                break
            root = join(root, part)
            found |= await self._inits(root)
        return found

    async def _inits(self, folder: str) -> set[str]:
        files, _ = await self.listing(folder)
        return {join(folder, name) for name in files & {"__init__.py", "__init__.pyi"}}

    async def _roots(self, folder: str) -> list[str]:
        """Where a file in this folder may import from: above its packages, and any `src` there."""
        if folder not in self._roots_of:
            roots = list(await self._roots(parent(folder))) if folder else []
            if not folder or not await self._inits(folder):
                roots.append(folder)
                _, below = await self.listing(folder)
                roots += [join(folder, name) for name in sorted(below & {"src", "lib"})]
            self._roots_of[folder] = list(dict.fromkeys(roots))
        return self._roots_of[folder]

    async def _packaged_root(self, folder: str) -> list[str]:
        """The root of a changed package that other projects in the repository may install."""
        while folder and await self._inits(folder):
            folder = parent(folder)
        project = parent(folder) if folder.rpartition("/")[2] == "src" else folder
        files, _ = await self.listing(project)
        is_new = folder not in self._changed_roots
        return [folder] if is_new and files & {"pyproject.toml", "setup.py"} else []


def _parts(one: Import) -> list[str]:
    return [part for part in [*one.module.split("."), one.name] if part.isidentifier()]


def _plain_imports(modules: str, roots: dict[str, str]) -> Iterator[str]:
    for name, alias in aliases(modules):
        if name not in roots:
            yield f"import {name} as {alias}" if alias else f"import {name}"
        elif alias:
            yield f"import {_dotted(roots[name])}.{name} as {alias}"
        else:
            yield f"import {_dotted(roots[name])}.{name}"
            yield f"from {_dotted(roots[name])} import {name.partition('.')[0]}"
