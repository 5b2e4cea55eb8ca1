"""Follows a name at the head to where it is defined, by imports, packages and declared types."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reviewers.git.objects import join, parent
from reviewers.lenses.sources import Sources
from reviewers.source.imports import (
    Import,
    family_of,
    folders_above,
    main_folder,
    module_paths,
    module_stems,
)
from reviewers.source.references import (
    Reference,
    declared_types,
    imports_and_constants,
    is_type,
    symbol,
)
from reviewers.source.syntax import Definition, surrounding
from reviewers.workers import Task, in_workers

# In other families, a file also sees what the rest of its folder defines.
_FILE_SCOPED = ("python", "script", "rust")
_EXPLICIT_SELF = (*_FILE_SCOPED, "go", "php")
_SELF = ("self", "this", "cls", "super", "Self")
_MAX_REEXPORTS = 2
_MAX_TYPES = 3
_MAX_WILDCARDS = 30
_GO_MODULE = re.compile(r"^module\s+(\S+)", re.M)


class Origin(NamedTuple):
    path: str
    symbol: str


@dataclass(frozen=True, slots=True)
class _Module:
    imports: Sequence[Import]
    constants: Sequence[Definition]


class _Defined(NamedTuple):
    by_symbol: Mapping[str, Sequence[Definition]]
    types: Sequence[Definition]


class Names:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._modules: dict[str, _Module] = {}
        self._types: dict[tuple[str, str], list[tuple[str, str]]] = {}
        self._definitions: dict[str, _Defined] = {}
        self._imported: dict[tuple[str, str | None, str], list[str]] = {}
        self._packages: dict[tuple[str, str | None], list[str]] = {}
        # Code that still uses a deleted or renamed file matters most of all.
        self._old_paths = {file.old_path for file in sources.changed.values()}

    async def defined_as(self, path: str, name: str) -> Sequence[Definition]:
        return (await self._defined(path)).by_symbol.get(name, ())

    async def _defined(self, path: str) -> _Defined:
        if path not in self._definitions:
            found = (await self._sources.definitions([path]))[path]
            by_symbol = defaultdict(list)
            for one in (*found, *(await self._module(path)).constants):
                by_symbol[symbol(one)].append(one)
            self._definitions[path] = _Defined(by_symbol, list(filter(is_type, found)))
        return self._definitions[path]

    async def imports(self, path: str) -> Sequence[Import]:
        return (await self._module(path)).imports

    async def origins(self, path: str, reference: Reference) -> list[Origin]:
        """Where the name may be defined, likeliest first. It need not be at any of them."""
        name, qualifier = reference.name, reference.qualifier
        found = await self._lookup(path, qualifier, name)
        for module, owner in await self._owners(path, reference):
            homes = await self._lookup(path, module, owner)
            found += [Origin(home.path, f"{home.symbol}.{name}") for home in homes]
            found += [Origin(home.path, name) for home in homes if name.isupper()]
        return found

    async def _owners(self, path: str, reference: Reference) -> list[tuple[str, str]]:
        """The types that the name may be a member of, each with its module's name."""
        qualifier, line = reference.qualifier, reference.line
        if qualifier in _SELF or not (qualifier or family_of(path) in _EXPLICIT_SELF):
            around = surrounding((await self._defined(path)).types, [line])[line]
            bases = re.findall(r"(?:\b(\w+)\.)?\b([A-Z]\w*)", " ".join(o.signature for o in around))
            return [*(("", one.name) for one in around), *bases]
        if qualifier and (path, qualifier) not in self._types:
            text = await self._sources.text(path) or ""
            self._types[path, qualifier] = declared_types(path, text, qualifier)[:_MAX_TYPES]
        declared = self._types.get((path, qualifier), ())
        return [*declared, *([("", qualifier)] if qualifier[:1].isupper() else [])]

    async def _lookup(self, path: str, qualifier: str, name: str) -> list[Origin]:
        if not qualifier:
            return await self._bare(path, name, _MAX_REEXPORTS)
        found = []
        for one in await self.imports(path):
            if qualifier in (one.bound, one.name or one.module.rpartition(".")[2]):
                dot = "." if one.name and not one.module.endswith(".") else ""
                for home in await self._files(path, f"{one.module}{dot}{one.name}"):
                    found += await self._exported(home, name, _MAX_REEXPORTS)
        return found

    async def _bare(self, path: str, name: str, depth: int) -> list[Origin]:
        listed = await self.imports(path)
        named = [one for one in listed if one.name and one.bound == name]
        found = [] if named else [Origin(path, name)]
        for one in named or [one for one in listed if one.name == "*"][:_MAX_WILDCARDS]:
            for home in await self._files(path, one.module):
                found += await self._exported(home, one.name if named else name, depth)
        if not named and family_of(path) not in _FILE_SCOPED:
            for folder in dict.fromkeys((parent(path), main_folder(parent(path)))):
                found += [Origin(it, name) for it in await self._package(folder, path)]
        return found

    async def _exported(self, path: str, name: str, depth: int) -> list[Origin]:
        passes_on = depth and family_of(path) in _FILE_SCOPED
        return [Origin(path, name), *(await self._bare(path, name, depth - 1) if passes_on else ())]

    async def load(self, paths: Iterable[str]) -> None:
        """Reads many files at once, which is faster than as each is asked about."""
        if missing := [path for path in paths if path not in self._modules]:
            texts = await self._sources.texts(self._sources.head, missing)
            tasks = (Task(it, imports_and_constants, it, texts.get(it, "")) for it in missing)
            read = await in_workers(tasks, otherwise=([], []))
            self._modules |= {path: _Module(*it) for path, it in zip(missing, read, strict=True)}

    async def _module(self, path: str) -> _Module:
        await self.load([path])
        return self._modules[path]

    async def _files(self, importer: str, module: str) -> list[str]:
        key = parent(importer), family_of(importer), module
        if key not in self._imported:
            find = self._go_package if family_of(importer) == "go" else self._module_files
            self._imported[key] = await find(importer, module)
        return self._imported[key]

    async def _module_files(self, importer: str, module: str) -> list[str]:
        options = {stem: module_paths(importer, stem) for stem in module_stems(importer, module)}
        present = await self._sources.existing(path for it in options.values() for path in it)
        for stem, paths in options.items():
            found = [path for path in paths if path in present or path in self._old_paths]
            if family_of(importer) == "jvm":
                found = found or await self._package(stem, importer)
            if found:
                return found
        return []

    async def _go_package(self, importer: str, module: str) -> list[str]:
        manifests = (join(folder, "go.mod") for folder in reversed(folders_above(importer)))
        for path, text in (await self._sources.texts(self._sources.head, manifests)).items():
            if (own := _GO_MODULE.search(text)) and f"{module}/".startswith(f"{own[1]}/"):
                folder = join(parent(path), module[len(own[1]) + 1 :]).rstrip("/")
                return await self._package(folder, importer)
        return []

    async def _package(self, folder: str, like: str) -> list[str]:
        key = folder, family_of(like)
        if key not in self._packages:
            listed = await self._sources.folder(self._sources.head, folder)
            paths = {*listed, *(path for path in self._old_paths if parent(path) == folder)}
            self._packages[key] = sorted(path for path in paths if family_of(path) == key[1])
        return self._packages[key]
