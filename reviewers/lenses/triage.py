"""Turns candidates into findings: merges duplicates, drops repeats, and verifies the rest."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from reviewers.lenses.candidates import Candidate, Location
from reviewers.lenses.context import Failed, LensContext, run_in_batches
from reviewers.lenses.listing import code_section, excerpts
from reviewers.lenses.outputs import Verdict, Verdicts
from reviewers.lenses.prompts import notice, prompt
from reviewers.source.similarity import LOOSE, STRICT, repeats, similarity
from reviewers.types.findings import SEVERITIES, Finding
from reviewers.types.problems import Problem
from reviewers.types.request import Remark
from reviewers.types.stages import Assignment

# The verifier refutes about as many as it upholds; more would be paid for and never shown.
_VERIFIED_PER_SHOWN_SUGGESTION = 2
_NEAR_THREAD = 3


@dataclass(frozen=True, slots=True)
class Claim:
    id: str
    text: str
    locations: Sequence[Location]


class ResolvedVerdict(Verdict):
    repeats: Finding | Remark | None = None
    """The earlier finding or the thread that `same_as` names."""


async def triage(
    context: LensContext,
    assignment: Assignment,
    found: Sequence[Candidate],
    ruled_out: Container[str],
) -> list[Finding]:
    """An earlier finding whose id is in `ruled_out` is about to close, so nothing repeats it."""
    still_open = [earlier for earlier in context.known if earlier.id not in ruled_out]
    fresh = _worth_verifying(context, assignment, _merge_duplicates(context, found), still_open)
    labelled = {f"c{number}": candidate for number, candidate in enumerate(fresh, 1)}
    claims = [_claim(label, candidate) for label, candidate in labelled.items()]
    verdicts = await verify(context, claims, resolving=False)
    upheld: dict[str, Finding] = {}
    for label, candidate in labelled.items():
        finding, verdict = candidate.finding, verdicts.get(label)
        if verdict is None:
            context.unread |= candidate.pending_paths
            context.drop(finding, "unverified")
        elif verdict.verdict == "refuted":
            context.drop(finding, "refuted", reason=verdict.reason)
        elif _is_minor_repeat(finding := _apply_verdict(finding, verdict)) or any(
            verdict.repeats == earlier and _covers(context, earlier, finding)
            for earlier in still_open
        ):
            context.drop(finding, "repeated")
        elif _is_stale(finding, assignment):
            context.drop(finding, "old_code")
        else:
            upheld[label] = finding
    return _one_per_cause(context, upheld, verdicts)


async def verify(
    context: LensContext, claims: Sequence[Claim], *, resolving: bool
) -> dict[str, ResolvedVerdict]:
    """Ask the verifier to refute each claim. A missing verdict is recorded as a failure.

    With `resolving`, each claim is that an earlier finding no longer applies.
    """

    async def attempt(part: Sequence[Claim]) -> dict[str, ResolvedVerdict]:
        return await _ask_verifier(context, part, resolving)

    ordered = sorted(claims, key=lambda claim: claim.locations[-1])
    verdicts: dict[str, ResolvedVerdict] = {}
    for part, outcome in await run_in_batches(ordered, attempt):
        if isinstance(outcome, Failed):
            _record_failure(context, outcome.problem)
            continue
        verdicts |= outcome
        if missing := len(part) - len(outcome):
            detail = f"the verifier gave no verdict on {missing} of {len(part)} claims"
            context.fail(Problem(code="VERIFICATION_FAILED", detail=detail))
    return verdicts


def _record_failure(context: LensContext, cause: Problem) -> None:
    """A cap or a refusal keeps its own code, which tells the user what to do."""
    if not cause.transient:
        context.fail(cause)
    if not cause.code.startswith("CAP_"):
        context.fail(Problem(code="VERIFICATION_FAILED", detail=cause.detail))


async def _ask_verifier(
    context: LensContext, claims: Sequence[Claim], resolving: bool
) -> dict[str, ResolvedVerdict]:
    ids = [claim.id for claim in claims]
    locations = [location for claim in claims for location in claim.locations]
    background = await context.background({path for path, _ in locations})

    def omissions(result: Verdicts) -> str:
        missing = [each for each in ids if each not in {verdict.id for verdict in result.verdicts}]
        return notice("no_verdict", ids=missing) if missing else ""

    task = prompt("verify", resolving=resolving, claims="\n".join(claim.text for claim in claims))
    code_text = code_section(await excerpts(context.sources, locations))
    call = context.new_call("verify", Verdicts, code_text, task)
    call = replace(call, model=context.models.verifier or call.model, omissions=omissions)
    return {
        verdict.id: ResolvedVerdict(
            **dict(verdict), repeats=background.references.get(verdict.same_as)
        )
        for verdict in (await context.ask(call, background)).value.verdicts
        if verdict.id in ids
    }


def _merge_duplicates(context: LensContext, found: Iterable[Candidate]) -> list[Candidate]:
    by_path: dict[str, list[Candidate]] = defaultdict(list)
    for candidate in sorted(found, key=lambda each: each.finding.rank):
        kept = by_path[candidate.finding.path]
        duplicates = (
            at for at, each in enumerate(kept) if repeats(candidate.finding, each.finding, STRICT)
        )
        if (at := next(duplicates, None)) is None:
            kept.append(candidate)
        else:
            kept[at] = replace(
                kept[at], pending_paths=kept[at].pending_paths | candidate.pending_paths
            )
            context.drop(candidate.finding, "merged")
    return [candidate for kept in by_path.values() for candidate in kept]


def _worth_verifying(
    context: LensContext,
    assignment: Assignment,
    found: Iterable[Candidate],
    still_open: Sequence[Finding],
) -> list[Candidate]:
    kept = []
    threads = context.request.pull_context.threads
    room = context.request.rules.max_suggestions * _VERIFIED_PER_SHOWN_SUGGESTION
    for candidate in found:
        authors = (each.source for each in threads if _repeats_thread(candidate.finding, each))
        finding = candidate.finding.model_copy(update={"raised_by": next(authors, "")})
        already_open = any(repeats(finding, earlier, LOOSE) for earlier in still_open)
        if already_open or _is_minor_repeat(finding):
            context.drop(finding, "repeated")
        elif _is_stale(finding, assignment):
            context.drop(finding, "old_code")
        elif finding.severity == "suggestion" and (room := room - 1) < 0:
            context.drop(finding, "too_many_suggestions")
        else:
            kept.append(replace(candidate, finding=finding))
    return kept


def _repeats_thread(finding: Finding, thread: Remark) -> bool:
    near = finding.line - _NEAR_THREAD <= thread.line <= finding.last_line + _NEAR_THREAD
    if finding.path != thread.path or not near:
        return False
    theirs = finding.model_copy(update={"message": thread.text, "replacement": None})
    return similarity(finding, theirs) >= STRICT


def _is_minor_repeat(finding: Finding) -> bool:
    """A serious finding is kept, whoever else has raised it: Ally does not follow their thread."""
    return bool(finding.raised_by) and not finding.serious


def _is_stale(finding: Finding, assignment: Assignment) -> bool:
    """Code that an earlier review read yields no new Suggestions."""
    if not assignment.follow_up or finding.severity != "suggestion":
        return False
    return not any(
        file.path == finding.path and file.shows(finding.line, finding.line)
        for file in assignment.files
    )


def _claim(label: str, candidate: Candidate) -> Claim:
    finding = candidate.finding
    text = notice("finding", id=label, finding=finding, quote=candidate.quote, cause=finding.cause)
    return Claim(label, text, [(finding.path, finding.line), candidate.cause])


def _apply_verdict(finding: Finding, verdict: ResolvedVerdict) -> Finding:
    severity = max(finding.severity, verdict.severity, key=SEVERITIES.index)
    replacement = None if verdict.bad_replacement else finding.replacement
    author = verdict.repeats.source if isinstance(verdict.repeats, Remark) else ""
    raised_by = finding.raised_by or author
    update = {"severity": severity, "replacement": replacement, "raised_by": raised_by}
    return finding.model_copy(update=update)


def _blocks(context: LensContext, finding: Finding) -> bool:
    return context.request.rules.for_path(finding.path).blocks(finding.severity)


def _covers(context: LensContext, earlier: Finding, new: Finding) -> bool:
    """The earlier finding is at least as severe, and blocks if the new one would."""
    return new.rank >= earlier.rank and _blocks(context, earlier) >= _blocks(context, new)


def _one_per_cause(
    context: LensContext, upheld: Mapping[str, Finding], verdicts: Mapping[str, Verdict]
) -> list[Finding]:
    """Of findings with the same cause, keep the most severe, and the most severe that blocks."""
    kept = []
    causes: set[str] = set()
    blocking_causes: set[str] = set()
    for label, finding in sorted(upheld.items(), key=lambda item: item[1].rank):
        cause = {label, verdicts[label].same_as} & upheld.keys()
        blocking = _blocks(context, finding)
        if cause & (blocking_causes if blocking else causes):
            context.drop(finding, "merged")
        else:
            kept.append(finding)
        causes |= cause
        blocking_causes |= cause if blocking else set()
    return kept
