"""Checks what a model proposed against the repository. What passes is a candidate."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from reviewers.git.repository import split_lines
from reviewers.lenses.catalog import is_prose
from reviewers.lenses.listing import placed
from reviewers.lenses.outputs import Citation, Proposal
from reviewers.lenses.prompting import clip
from reviewers.lenses.quotes import Span, locate, locate_changed
from reviewers.lenses.sources import Sources
from reviewers.source.secrets import MASK, mask
from reviewers.source.syntax import enclosing, parses
from reviewers.types.change import FileChange
from reviewers.types.findings import Finding

_MAX_REPLACEMENT = 20
_MAX_QUOTE = 1_500

Place = tuple[str, int]


@dataclass(frozen=True, slots=True)
class Candidate:
    finding: Finding
    quote: str
    cause: Place
    """The changed line that brings the defect in."""
    holds_up: frozenset[str]
    """The paths that do not count as read until this is verified."""


async def cited(sources: Sources, citation: Citation) -> Place | None:
    """Where the citation's quote really is at the head."""
    path = sources.spelling(citation.path)
    span = locate(citation.quote, await sources.lines(path), citation.line)
    return (path, span.first) if span else None


async def check(sources: Sources, proposal: Proposal, paths: frozenset[str]) -> Candidate | str:
    """The candidate, or the name of the reason against it. `paths` is what its source read."""
    path = await _meant(sources, proposal.path)
    file, text = sources.changed.get(path), await sources.text(path)
    if file is None and text is None:
        return "no_file"
    deleted = file is not None and file.status == "deleted"
    lines = await sources.lines(path, sources.base if deleted else None)
    span = None if deleted else locate(proposal.quote, lines, proposal.line)
    direct = bool(span and file and _touches(file, span))
    if not direct and file and (gone := locate_changed(proposal.quote, file, "-", proposal.line)):
        line = max(min(gone.first, len(lines)), 1)
        span, direct = Span(line, line), True
    if span is None or not proposal.message:
        return "misquoted"
    named = _cause(sources, proposal.cause, [path, *sorted(paths)])
    cause = named or ((path, span.first) if direct else None)
    if cause is None:
        return "not_caused"
    around = enclosing((await sources.definitions([path]))[path], span.first)
    finding = Finding(
        severity=proposal.severity,
        lens=proposal.lens,
        path=path,
        line=span.first,
        end_line=span.last if span.last > span.first else None,
        message=proposal.message,
        remedy=proposal.remedy,
        evidence=mask("\n".join(lines[span.first - 1 : span.last])),
        symbol=around.qualified_name if around else "",
        cause=mask(clip(proposal.cause, _MAX_QUOTE)) if named else "",
        replacement=await _replacement(proposal.replacement, file, text or "", span),
    )
    holds_up = paths & {path, cause[0]} or paths
    return Candidate(finding, clip(proposal.quote, _MAX_QUOTE), cause, holds_up)


async def _meant(sources: Sources, given: str) -> str:
    """Models leave off a path's first folders."""
    path = sources.spelling(given)
    if path in sources.changed or await sources.text(path) is not None:
        return path
    longer = [each for each in sources.changed if each.endswith(f"/{path.lstrip('/')}")]
    return longer[0] if len(longer) == 1 else path


def _touches(file: FileChange, span: Span) -> bool:
    """The span has an added line, or borders on lines that were removed with nothing for them."""
    for hunk in file.hunks:
        rows = list(placed(hunk))
        added = {place for place, line in rows if line.mark == "+"}
        holes = {place for place, line in rows if line.mark == "-"} - added
        if any(span.first <= place <= span.last for place in added):
            return True
        if any(span.first <= place <= span.last + 1 for place in holes):
            return True
    return False


def _cause(sources: Sources, quote: str, paths: Sequence[str]) -> Place | None:
    files = [sources.changed[path] for path in paths if quote and path in sources.changed]
    for file in files:
        if span := locate_changed(quote, file, "+") or locate_changed(quote, file, "-"):
            return file.path, span.first
    # A rename, or the deletion of a binary, has no line to quote.
    moved = (file for file in files if file.status in ("renamed", "deleted"))
    return next(((f.path, 1) for f in moved if f.old_path in quote or f.path in quote), None)


async def _replacement(code: str, file: FileChange | None, text: str, span: Span) -> str | None:
    if not (code.strip() and span.whole and file and file.shows(span.first, span.last)):
        return None
    lines, new = split_lines(text), split_lines(code)
    old = lines[span.first - 1 : span.last]
    if new == old or max(len(old), len(new)) > _MAX_REPLACEMENT:
        return None
    if MASK in mask("\n".join([*old, *new])):
        return None
    edited = "\n".join([*lines[: span.first - 1], *new, *lines[span.last :], ""])
    sound = await asyncio.to_thread(parses, file.path, edited)
    return "\n".join(new) if sound or is_prose(file.path) else None
