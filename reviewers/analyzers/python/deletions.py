"""To ruff, a `try` has run to its end when a handler starts, so its `del` has always happened."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ast_grep_py import SgNode

from reviewers.analyzers.analyzer import Diagnostic, Source
from reviewers.analyzers.python.provided import UNDEFINED, name_of
from reviewers.analyzers.tree_rules import kind, parts
from reviewers.source.syntax import line_of, select


def without_early_deletions(
    diagnostics: Sequence[Diagnostic], sources: Sequence[Source]
) -> list[Diagnostic]:
    """If more of the `try` follows the `del`, the name may really be gone: that is a Suggestion."""
    paths = {one.path for one in diagnostics if one.code == UNDEFINED}
    is_last = {
        (source.path, line, name): last
        for source in sources
        if source.path in paths and "del " in source.text and "except" in source.text
        for line, name, last in _deleted_in_handlers(source.tree())
    }
    kept = []
    for one in diagnostics:
        last = is_last.get((one.path, one.line, name_of(one))) if one.code == UNDEFINED else None
        if not last:
            kept.append(one if last is None else replace(one, severity="suggestion"))
    return kept


def _deleted_in_handlers(root: SgNode) -> Iterator[tuple[int, str, bool]]:
    """Each use in a handler of a name that the `try` deletes, and whether it does so at its end."""
    for attempt in select(root, "try_statement"):
        if not (body := attempt.field("body")) or not (deleted := _deletions(body)):
            continue
        work = [one.range() for one in _may_raise(body)]
        starts, ends = (work[0].start.index, work[-1].end.index) if work else (0, 0)
        # What is deleted before anything can raise is always gone.
        deleted = {name: at for name, at in deleted.items() if at > starts}
        for handler in (one for one in parts(attempt) if kind(one) == "except_clause"):
            own = _deletions(handler)
            for use in select(handler, "identifier"):
                name = use.text()
                if name in deleted and not (name in own and own[name] < _end(use)):
                    yield line_of(use), name, deleted[name] > ends


def _may_raise(body: SgNode) -> Iterator[SgNode]:
    """All but the deletion of a plain name: `del cache[key]` is work like any other."""
    for statement in parts(body):
        if kind(statement) == "delete_statement":
            yield from (one for one in _targets(statement) if kind(one) != "identifier")
        else:
            yield statement


def _targets(deletion: SgNode) -> Iterator[SgNode]:
    pending = parts(deletion)[::-1]
    while pending:
        part = pending.pop()
        if kind(part) in ("expression_list", "tuple", "list", "parenthesized_expression"):
            pending += parts(part)[::-1]
        else:
            yield part


def _deletions(block: SgNode) -> dict[str, int]:
    """Where the first `del` of each name ends."""
    return {
        target.text(): _end(target)
        for statement in reversed(select(block, "delete_statement"))
        for target in _targets(statement)
        if kind(target) == "identifier"
    }


def _end(node: SgNode) -> int:
    return node.range().end.index
