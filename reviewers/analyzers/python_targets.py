"""Which Python files a change can break: the edited ones, and those that use what it alters."""

import re
from collections.abc import Sequence
from itertools import compress

from reviewers.analyzers.analyzer import Side, Source
from reviewers.analyzers.python_imports import WORD, imports_of
from reviewers.analyzers.python_shapes import breaking
from reviewers.analyzers.running import compute, compute_each
from reviewers.scope import is_ignored

_MOST_MENTIONS = 200_000
_FEW_FILES = 40
# Comments, plain strings, numbers and operators: no rule of ty's that we use looks at them.
_INERT = re.compile(
    r"""(?P<kept>(?<!\w)[rR]?[fFtT][rR]?(?:"[^"\n]*+"|'[^'\n]*+')(?!["'])|[^\W\d]\w*+)"""
    r"""|#.*+|\"\"\"(?s:\\.|[^\\])*?(?:\"\"\"|\Z)|'''(?s:\\.|[^\\])*?(?:'''|\Z)"""
    r"""|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?|\d[\w.]*+|[<>!=]=|[<>+-]"""
)


def _skeleton(source: Source) -> list[str]:
    """The lines that decide whether names resolve and calls fit."""
    code = _INERT.sub(lambda m: m["kept"] or ("" if m[0][0] == "#" else "0"), source.text)
    return [line.rstrip() for line in code.split("\n") if line.strip()]


def _module_name(path: str) -> str:
    return path.rpartition(".")[0].removesuffix("/__init__").rpartition("/")[2]


async def targets(head: Side, changed: Sequence[Source]) -> list[Source]:
    """The files whose code changed, and those that may use a definition which did."""
    now = {source.path: source for source in changed}
    edited, gone = {}, set()
    for file in head.change.files:
        if file.status in ("deleted", "renamed") and file.old_path.endswith(".py"):
            gone.add(_module_name(file.old_path))
        elif file.path in now and file.old_blob and file.status == "modified":
            edited[file.path] = file.old_blob
    olds = await head.read(edited)

    def compare(old: Source) -> list[str] | None:
        new = now[old.path]
        return None if _skeleton(new) == _skeleton(old) else breaking(old, new)

    altered = dict(zip((old.path for old in olds), await compute_each(compare, olds), strict=True))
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
    leads = {name.partition(".")[0] for name in qualified} | set(map(_module_name, altered)) | gone

    def imports_a_lead(source: Source) -> bool:
        imported = " ".join(f"{one.module} {one.name}" for one in imports_of(source))
        return "*" in imported or not leads.isdisjoint(WORD.findall(imported))

    return list(compress(candidates, await compute_each(imports_a_lead, candidates)))
