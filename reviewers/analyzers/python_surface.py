"""What a change to Python can break, and which untouched files may feel it."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, takewhile
from sys import stdlib_module_names

from reviewers.analyzers.analyzer import Side, Source
from reviewers.analyzers.python_imports import WORD, imports_of
from reviewers.analyzers.running import compute, compute_each
from reviewers.scope import is_ignored
from reviewers.syntax import definitions

_MOST_MENTIONS = 200_000
_FEW_FILES = 40
# Comments, plain strings, numbers and operators: no rule of ty's that we use looks at them.
_INERT = re.compile(
    r"""(?P<kept>(?<!\w)[rR]?[fFtT][rR]?(?:"[^"\n]*+"|'[^'\n]*+')(?!["'])|[^\W\d]\w*+)"""
    r"""|#.*+|\"\"\"(?s:\\.|[^\\])*?(?:\"\"\"|\Z)|'''(?s:\\.|[^\\])*?(?:'''|\Z)"""
    r"""|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?|\d[\w.]*+|[<>!=]=|[<>+-]"""
)
_ASSIGNED = re.compile(r"^(\w+)[ \t]*[:=]", re.M)
_FIELD = re.compile(r"[ \t]+(\w+): [^=]*(=?)")


def skeleton(source: Source) -> list[str]:
    """The lines that decide whether names resolve and calls fit."""
    code = _INERT.sub(lambda m: m["kept"] or ("" if m[0][0] == "#" else "0"), source.text)
    return [line.rstrip() for line in code.split("\n") if line.strip()]


def _surface(source: Source) -> dict[str, str]:
    """All that other files can rely on, by qualified name."""
    surface = dict.fromkeys(_ASSIGNED.findall(source.text), "")
    for imported in imports_of(source):
        if imported.name and imported.module.partition(".")[0] not in stdlib_module_names:
            surface[imported.bound] = "import"
    classes = {""}
    for one in definitions("module.py", source.text):
        owner = one.qualified_name.rpartition(".")[0]
        if owner not in classes:
            continue
        lines = source.lines[one.first_line - 1 : one.last_line]
        shape = [one.signature, *takewhile(lambda line: line.lstrip().startswith("@"), lines)]
        if one.signature.startswith("class "):
            classes.add(one.qualified_name)
            head = takewhile(lambda line: "def " not in line, lines)
            shape += ["".join(field.groups()) for field in map(_FIELD.match, head) if field]
            shape += [line for line in lines if "abstractmethod" in line]
        if one.name in ("__init__", "__new__"):
            surface[owner] += " ".join(shape)
        else:
            surface[one.qualified_name] = " ".join(shape)
    return surface


def _altered(old: Source, new: Source | None) -> Iterator[str]:
    after = _surface(new) if new and new.path == old.path else {}
    return (name for name, shape in _surface(old).items() if after.get(name) != shape)


def module_name(path: str) -> str:
    return path.rpartition(".")[0].removesuffix("/__init__").rpartition("/")[2]


async def targets(head: Side, changed: Sequence[Source]) -> list[Source]:
    """The files whose code changed, and those that may use a definition which did."""
    now = {source.path: source for source in changed}
    files = [
        file
        for file in head.change.files
        if file.old_path.endswith((".py", ".pyi")) and file.old_blob and file.content == "text"
        if file.path in now or file.path != file.old_path or file.status == "deleted"
    ]
    olds = await head.read({file.old_path: file.old_blob or "" for file in files})
    new_paths = {file.old_path: file.path for file in files}

    def compare(old: Source) -> list[str] | None:
        new = now.get(new_paths[old.path])
        same = new and new.path == old.path and skeleton(new) == skeleton(old)
        return None if same else list(_altered(old, new))

    altered = dict(zip((old.path for old in olds), await compute_each(compare, olds), strict=True))
    gone = {module_name(path) for path in altered if new_paths[path] != path or path not in now}
    users = await _users(head, {path: names for path, names in altered.items() if names}, gone)
    live = [source for source in changed if altered.get(source.path, []) is not None]
    return list({source.path: source for source in [*users, *live]}.values())


async def _users(head: Side, altered: dict[str, list[str]], gone: set[str]) -> list[Source]:
    qualified = {name for names in altered.values() for name in names}
    needles = {name.rpartition(".")[2] for name in qualified} | gone
    needles = {name for name in needles if not name.startswith("__") and name != "*"}
    mentions = await head.repo.grep(
        head.commit, sorted(needles), globs=["*.py"], word=True, limit=_MOST_MENTIONS
    )
    paths = await compute(
        lambda: [p for p in sorted({m.path for m in mentions}) if not is_ignored(head.rules, p)]
    )
    candidates = await head.open(paths)
    if len(candidates) <= _FEW_FILES:
        return candidates
    # A common name is everywhere, so keep the files that import its module, package or class.
    leads = {name.partition(".")[0] for name in qualified} | set(map(module_name, altered)) | gone

    def imports_a_lead(source: Source) -> bool:
        imported = " ".join(f"{one.module} {one.name}" for one in imports_of(source))
        return "*" in imported or not leads.isdisjoint(WORD.findall(imported))

    return list(compress(candidates, await compute_each(imports_a_lead, candidates)))
