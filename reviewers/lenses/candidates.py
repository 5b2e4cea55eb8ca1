"""Checks what a model proposed against the repository. A proposal that passes is a candidate."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from reviewers.git.repository import split_lines
from reviewers.lenses.catalog import is_prose
from reviewers.lenses.context import Failed, LensContext, run_in_batches
from reviewers.lenses.listing import code_section, overview, with_positions, without_spaces
from reviewers.lenses.outputs import Citation, Corrections, Proposal
from reviewers.lenses.prompts import clip, notice, prompt
from reviewers.lenses.sources import Sources
from reviewers.llm.call import Call
from reviewers.source.secrets import MASK, mask
from reviewers.source.syntax import enclosing, parses
from reviewers.types.change import FileChange
from reviewers.types.findings import Finding, Place
from reviewers.types.problems import Problem
from reviewers.workers import Task, in_worker

_NEAR_LINES = 25
_MIN_FRAGMENT = 6
_MARK = re.compile(r"^\s*(?:\d+[+:]|[+-])(?: |$)|^[+-]", re.MULTILINE)
_REMOVED_ROW = re.compile(r"^- .*$", re.MULTILINE)

_MAX_REPLACEMENT = 20
_MAX_QUOTE = 1_500
_MAX_RELIED_ON = 3

Location = tuple[str, int]

_DIFF_SIZE = 24_000
_MAX_CLAIM = 3_000


@dataclass(frozen=True, slots=True)
class Span:
    first: int
    last: int
    whole: bool = False
    """The quote covers these lines completely."""


@dataclass(frozen=True, slots=True)
class Candidate:
    finding: Finding
    quote: str
    cause: Location
    """The changed line that introduces the defect."""
    pending_paths: frozenset[str]
    """The paths that do not count as read until this is verified."""
    relies_on: Sequence[Location] = ()
    """Code elsewhere that the proposal rests on, so that the judge need not look it up."""


@dataclass(frozen=True, slots=True)
class _Rejected:
    proposal: Proposal
    reason: str
    """The name of a macro in prompts/notices.md."""
    resolved: bool = False
    """The model has since withdrawn it, or located it in code that the change does not affect."""


async def to_candidates(
    context: LensContext,
    proposals: Sequence[Proposal],
    lenses: Sequence[str],
    paths: frozenset[str],
) -> tuple[list[Candidate], bool]:
    """The candidates, and whether a proposal that may be serious could not be located.

    `lenses` made the proposals after reading `paths`. A rejected proposal that may be serious
    goes back to the model for correction before it is dropped.
    """
    named = (p if p.lens in lenses else p.model_copy(update={"lens": lenses[0]}) for p in proposals)
    first = [await _check_proposal(context.sources, proposal, paths) for proposal in named]
    # If several proposals are all rejected, the whole pass is suspect, so all go back.
    all_missed = len(first) > 1 and all(isinstance(it, _Rejected) for it in first)
    to_relocate = [
        it
        for it in first
        if isinstance(it, _Rejected) and (all_missed or it.proposal.severity != "suggestion")
    ]
    second = await _relocate(context, to_relocate, paths)
    found = []
    for it in (*(it for it in first if it not in to_relocate), *second):
        if isinstance(it, Candidate):
            found.append(it)
        else:
            proposal = it.proposal
            context.drop_claim(
                proposal.lens, proposal.path, proposal.line, proposal.message, it.reason
            )
    unlocated = [it.proposal for it in second if isinstance(it, _Rejected) and not it.resolved]
    for proposal in unlocated:
        context.unread |= paths & {context.sources.resolve_path(proposal.path)} or paths
    return found, bool(unlocated)


async def _relocate(
    context: LensContext, rejected: Sequence[_Rejected], paths: frozenset[str]
) -> list[Candidate | _Rejected]:
    async def attempt(part: Sequence[_Rejected]) -> list[Candidate | _Rejected]:
        labelled = {f"u{number}": it for number, it in enumerate(part, 1)}
        call = await _relocation_call(context, labelled, paths)
        given = (await context.caller.ask(call)).value
        results = [await _corrected(context, key, it, given, paths) for key, it in labelled.items()]
        if any(isinstance(it, _Rejected) and not it.resolved for it in results):
            context.fail(Problem(code="FINDING_UNPLACED"))
            await context.caller.forget(call)
        return results

    results: list[Candidate | _Rejected] = []
    for part, outcome in await run_in_batches(rejected, attempt):
        if isinstance(outcome, Failed):
            context.fail(outcome.problem)
            results += part
        else:
            results += outcome
    return results


async def _relocation_call(
    context: LensContext, labelled: Mapping[str, _Rejected], paths: frozenset[str]
) -> Call[Corrections]:
    claims = (
        notice("rejected", id=label, proposal=it.proposal, why=notice(it.reason))
        for label, it in labelled.items()
    )
    text = "\n".join(clip(claim, _MAX_CLAIM) for claim in claims)
    files = [file for path, file in context.sources.changed.items() if path in paths]
    code_text = code_section([await overview(files, text, _DIFF_SIZE)])
    return context.new_call("place", Corrections, code_text, prompt("relocate", findings=text))


async def _corrected(
    context: LensContext, label: str, rejected: _Rejected, given: Corrections, paths: frozenset[str]
) -> Candidate | _Rejected:
    proposal = rejected.proposal
    own = (
        it for it in given.findings if (it.id == label if it.id else it.message == proposal.message)
    )
    if (correction := next(own, None)) is None:
        return _Rejected(proposal, "withdrawn", True) if label in given.withdrawn else rejected
    update = correction.model_dump(include={"path", "line", "quote", "cause"})
    update |= {"message": proposal.message or correction.message, "replacement": ""}
    checked = await _check_proposal(context.sources, proposal.model_copy(update=update), paths)
    if isinstance(checked, _Rejected) and checked.reason == "not_caused" and not correction.cause:
        return replace(checked, resolved=True)
    return checked


async def _check_proposal(
    sources: Sources, proposal: Proposal, paths: frozenset[str]
) -> Candidate | _Rejected:
    """Check a proposal against the repository. `paths` are the files that its lens read."""
    path = await _complete_path(sources, proposal.path)
    file, text = sources.changed.get(path), await sources.text(path)
    if file is None and text is None:
        return _Rejected(proposal, "no_file")
    deleted = file is not None and file.status == "deleted"
    lines = await sources.lines(path, sources.base if deleted else None)
    span = None if deleted else locate(proposal.quote, lines, proposal.line)
    direct = bool(span and file and _touches(file, span))
    if not direct and file and (gone := _locate_changed(proposal.quote, file, "-", proposal.line)):
        line = max(min(gone.first, len(lines)), 1)
        span, direct = Span(line, line), True
    if span is None or not proposal.message:
        return _Rejected(proposal, "misquoted")
    named = _cause(sources, proposal.cause, [path, *sorted(paths)])
    cause = named or ((path, span.first) if direct else None)
    if cause is None:
        return _Rejected(proposal, "not_caused")
    around = enclosing((await sources.definitions([path]))[path], [span.first]).get(span.first)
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
    pending_paths = paths & {path, cause[0]} or paths
    finding = finding.with_places(await _other_places(sources, proposal, paths))
    quote, relies_on = clip(proposal.quote, _MAX_QUOTE), await _relied_on(sources, proposal)
    return Candidate(finding, quote, cause, pending_paths, relies_on)


async def _other_places(sources: Sources, proposal: Proposal, paths: frozenset[str]) -> list[Place]:
    """Those that pass the same checks as the first place, whose cause they share."""
    shared = {"cause": proposal.cause or proposal.quote, "replacement": ""}
    bare = proposal.model_copy(update=shared | {"also_at": [], "relies_on": []})
    checked = [
        await _check_proposal(sources, bare.model_copy(update=dict(citation)), paths)
        for citation in proposal.also_at
    ]
    return [it.finding.places[0] for it in checked if isinstance(it, Candidate)]


async def _relied_on(sources: Sources, proposal: Proposal) -> list[Location]:
    named = [(sources.resolve_path(it.path), it.line) for it in proposal.relies_on[:_MAX_RELIED_ON]]
    return [(path, line) for path, line in named if 0 < line <= len(await sources.lines(path))]


async def _complete_path(sources: Sources, given: str) -> str:
    """Models sometimes omit a path's leading folders."""
    path = sources.resolve_path(given)
    if path in sources.changed or await sources.text(path) is not None:
        return path
    longer = [each for each in sources.changed if each.endswith(f"/{path.lstrip('/')}")]
    return longer[0] if len(longer) == 1 else path


def _touches(file: FileChange, span: Span) -> bool:
    """The span has an added line, or is next to lines that were removed and not replaced."""
    for hunk in file.hunks:
        rows = list(with_positions(hunk))
        added = {position for position, line in rows if line.mark == "+"}
        removed = {position for position, line in rows if line.mark == "-"} - added
        if any(span.first <= position <= span.last for position in added):
            return True
        if any(span.first <= position <= span.last + 1 for position in removed):
            return True
    return False


def _cause(sources: Sources, quote: str, paths: Sequence[str]) -> Location | None:
    files = [sources.changed[path] for path in paths if quote and path in sources.changed]
    for file in files:
        if span := _locate_changed(quote, file, "+") or _locate_changed(quote, file, "-"):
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
    if MASK in mask("\n".join([*old, *new])) or not _keeps_indentation(old, new):
        return None
    sides = reversed(lines[: span.first - 1]), lines[span.last :]
    if any(_repeats_neighbour(side, old, new) for side in sides):
        return None
    edited = "\n".join([*lines[: span.first - 1], *new, *lines[span.last :], ""])
    valid = await in_worker(Task(file.path, parses, file.path, edited), otherwise=False)
    return "\n".join(new) if valid or is_prose(file.path) else None


def _keeps_indentation(old: Sequence[str], new: Sequence[str]) -> bool:
    """It starts at the same depth, and no line leaves the block. Parsing does not show that."""
    before, after = (
        [line.removesuffix(line.lstrip()) for line in lines if line.strip()] for lines in (old, new)
    )
    outermost = min(before, key=len, default="")
    return before[:1] == after[:1] and all(indent.startswith(outermost) for indent in after)


def _repeats_neighbour(side: Iterable[str], old: Sequence[str], new: Sequence[str]) -> bool:
    """Models add the lines around their quote, which committing the fix would double."""
    nearest = next((without_spaces(line) for line in side if re.search(r"\w", line)), None)
    before, after = (sum(without_spaces(it) == nearest for it in lines) for lines in (old, new))
    return after > before


async def locate_citation(sources: Sources, citation: Citation) -> Location | None:
    """Where the citation's quote really is at the head."""
    path = sources.resolve_path(citation.path)
    span = locate(citation.quote, await sources.lines(path), citation.line)
    return (path, span.first) if span else None


def locate(quote: str, lines: Sequence[str], line: int) -> Span | None:
    """The match nearest to `line`, or a distant match if it is unique. Spacing is ignored."""
    start = max(line - _NEAR_LINES, 1)
    window = lines[start - 1 : max(line + _NEAR_LINES + quote.count("\n"), 0)]
    if near := _nearest(_matches(quote, window, start), line):
        return near
    spans = list(_matches(quote, lines, 1))
    return spans[0] if len({(span.first, span.last) for span in spans}) == 1 else None


def _locate_changed(quote: str, file: FileChange, mark: str, line: int = 0) -> Span | None:
    """Where the quote has lines that were added ("+") or removed ("-"), as lines of the head.

    In a deleted file, as lines of the base.
    """
    found = []
    for hunk in file.hunks:
        side = [
            (position, row) for position, row in with_positions(hunk) if row.mark in (mark, " ")
        ]
        for span in _matches(quote, [row.text for _, row in side], 0):
            changed = [pair for pair in side[span.first : span.last + 1] if pair[1].mark == mark]
            if changed:
                position, row = changed[0]
                position = row.old or 1 if file.status == "deleted" else position
                found.append(Span(position, position))
    return _nearest(iter(found), line)


def appears(quote: str, lines: Sequence[str]) -> bool:
    return without_spaces(quote) in without_spaces(mask("\n".join(lines)))


def _nearest(spans: Iterator[Span], line: int) -> Span | None:
    return min(spans, key=lambda span: max(span.first - line, line - span.last, 0), default=None)


def _matches(quote: str, lines: Sequence[str], start: int) -> Iterator[Span]:
    if MASK in quote:
        lines = mask("\n".join(lines)).split("\n")
    flat = [without_spaces(line) for line in lines]
    ends = list(accumulate(map(len, flat)))
    text = "".join(flat)
    for needle in _variants(quote):
        at = text.find(needle)
        while at >= 0:
            first, last = bisect_right(ends, at), bisect_right(ends, at + len(needle) - 1)
            whole = ends[last] - ends[first] + len(flat[first]) == len(needle)
            if whole or len(needle) >= _MIN_FRAGMENT:
                yield Span(start + first, start + last, whole)
            at = text.find(needle, at + len(needle))


def _variants(quote: str) -> list[str]:
    """Models copy the listing's marks although they are told not to."""
    versions = (quote, _MARK.sub("", quote), _MARK.sub("", _REMOVED_ROW.sub("", quote)))
    return [
        needle
        for needle in dict.fromkeys(map(without_spaces, versions))
        if re.search(r"\w", needle)
    ]
