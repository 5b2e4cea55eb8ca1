"""Checks what a model proposed against the repository. A proposal that passes is a candidate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from reviewers.lenses.context import Failed, LensContext, run_in_batches
from reviewers.lenses.listing import code_section, overview, with_positions
from reviewers.lenses.outputs import Corrections, Proposal
from reviewers.lenses.prompts import clip, notice, prompt
from reviewers.lenses.quotes import Location, Span, locate, locate_changed
from reviewers.lenses.replacements import checked_replacement
from reviewers.lenses.sources import Sources
from reviewers.llm.call import Call
from reviewers.source.secrets import mask
from reviewers.source.syntax import enclosing
from reviewers.types.change import FileChange
from reviewers.types.findings import Finding, Place
from reviewers.types.problems import Problem

_MAX_QUOTE = 1_500
_MAX_RELIED_ON = 3

_DIFF_SIZE = 24_000
_MAX_CLAIM = 3_000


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
    if not direct and file and (gone := locate_changed(proposal.quote, file, "-", proposal.line)):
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
        replacement=await checked_replacement(proposal.replacement, file, text or "", span),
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
        if span := locate_changed(quote, file, "+") or locate_changed(quote, file, "-"):
            return file.path, span.first
    # A rename, or the deletion of a binary, has no line to quote.
    moved = (file for file in files if file.status in ("renamed", "deleted"))
    return next(((f.path, 1) for f in moved if f.old_path in quote or f.path in quote), None)
