"""Which Python files a change can break: the edited ones, and those that use what it alters."""

from collections.abc import Sequence
from itertools import compress

from reviewers.analyzers.analyzer import Side, Source
from reviewers.analyzers.python_excerpts import Edit, Excerpt
from reviewers.analyzers.python_imports import WORD, imports_of
from reviewers.analyzers.python_shapes import breaking
from reviewers.analyzers.running import compute, compute_each
from reviewers.scope import is_ignored

_MOST_MENTIONS = 200_000
_FEW_FILES = 40


def _module_name(path: str) -> str:
    return path.rpartition(".")[0].removesuffix("/__init__").rpartition("/")[2]


async def targets(head: Side, changed: Sequence[Source]) -> tuple[list[Source], list[Excerpt]]:
    """The files whose code changed, and those that may use a definition which did.

    One that the change can affect only in part comes as an excerpt.
    """
    now = {source.path: source for source in changed}
    edited, gone = {}, set()
    for file in head.change.files:
        if file.status in ("deleted", "renamed") and file.old_path.endswith(".py"):
            gone.add(_module_name(file.old_path))
        elif file.path in now and file.old_blob and file.status == "modified":
            edited[file.path] = file.old_blob
    whole = {path: source for path, source in now.items() if path not in edited}
    excerpts: list[Excerpt] = []
    altered: dict[str, list[str]] = {}

    def compare(old: Source) -> None:
        edit = Edit(old, now[old.path])
        if edit.is_inert:
            return
        if not edit.is_inside_functions and (names := breaking(old, edit.new)):
            altered[old.path] = names
        if old.path not in altered and (excerpt := edit.excerpt()):
            excerpts.append(excerpt)
        else:
            whole[old.path] = edit.new

    await compute_each(compare, await head.read(edited))
    whole |= {source.path: source for source in await _users(head, altered, gone)}
    return list(whole.values()), [it for it in excerpts if it.whole.path not in whole]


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
