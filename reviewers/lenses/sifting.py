"""From candidates to findings: merge, drop repeats, verify."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace

from reviewers.lenses.candidates import Candidate
from reviewers.lenses.desk import Desk
from reviewers.lenses.outputs import Verdict
from reviewers.lenses.prompting import notice
from reviewers.lenses.verification import Claim, Judged, verify
from reviewers.source.similarity import LOOSE, STRICT, repeats, similarity
from reviewers.types.findings import SEVERITIES, Finding
from reviewers.types.request import Remark
from reviewers.types.stages import Assignment

# The verifier refutes about as many as it upholds; more would be paid for and never shown.
_SUGGESTIONS_PER_PLACE = 2
_NEAR_THREAD = 3


async def sift(
    desk: Desk, assignment: Assignment, found: Sequence[Candidate], ruled_out: Container[str]
) -> list[Finding]:
    """An earlier finding whose id is in `ruled_out` is about to close, so nothing repeats it."""
    standing = [earlier for earlier in desk.known if earlier.id not in ruled_out]
    fresh = _fresh(desk, assignment, _merged(desk, found), standing)
    labelled = {f"c{number}": candidate for number, candidate in enumerate(fresh, 1)}
    claims = [_claim(label, candidate) for label, candidate in labelled.items()]
    verdicts = await verify(desk, claims, settling=False)
    upheld: dict[str, Finding] = {}
    for label, candidate in labelled.items():
        finding, verdict = candidate.finding, verdicts.get(label)
        if verdict is None:
            desk.unread |= candidate.holds_up
            desk.drop(finding, "unverified")
        elif verdict.verdict == "refuted":
            desk.drop(finding, "refuted", reason=verdict.reason)
        elif _only_echoes(finding := _amended(finding, verdict)) or any(
            verdict.repeats == earlier and _outweighs(desk, earlier, finding)
            for earlier in standing
        ):
            desk.drop(finding, "repeated")
        elif _is_stale(finding, assignment):
            desk.drop(finding, "old_code")
        else:
            upheld[label] = finding
    return _one_per_cause(desk, upheld, verdicts)


def _merged(desk: Desk, found: Iterable[Candidate]) -> list[Candidate]:
    by_path: dict[str, list[Candidate]] = defaultdict(list)
    for candidate in sorted(found, key=lambda each: each.finding.rank):
        kept = by_path[candidate.finding.path]
        twins = (
            at for at, each in enumerate(kept) if repeats(candidate.finding, each.finding, STRICT)
        )
        if (at := next(twins, None)) is None:
            kept.append(candidate)
        else:
            kept[at] = replace(kept[at], holds_up=kept[at].holds_up | candidate.holds_up)
            desk.drop(candidate.finding, "merged")
    return [candidate for kept in by_path.values() for candidate in kept]


def _fresh(
    desk: Desk, assignment: Assignment, found: Iterable[Candidate], standing: Sequence[Finding]
) -> list[Candidate]:
    kept = []
    room = desk.request.rules.max_suggestions * _SUGGESTIONS_PER_PLACE
    for candidate in found:
        authors = (
            t.source for t in desk.request.pull_context.threads if _echoes(candidate.finding, t)
        )
        finding = candidate.finding.model_copy(update={"raised_by": next(authors, "")})
        if any(repeats(finding, earlier, LOOSE) for earlier in standing) or _only_echoes(finding):
            desk.drop(finding, "repeated")
        elif _is_stale(finding, assignment):
            desk.drop(finding, "old_code")
        elif finding.severity == "suggestion" and (room := room - 1) < 0:
            desk.drop(finding, "surplus")
        else:
            kept.append(replace(candidate, finding=finding))
    return kept


def _echoes(finding: Finding, thread: Remark) -> bool:
    near = finding.line - _NEAR_THREAD <= thread.line <= finding.last_line + _NEAR_THREAD
    if finding.path != thread.path or not near:
        return False
    theirs = finding.model_copy(update={"message": thread.text, "replacement": None})
    return similarity(finding, theirs) >= STRICT


def _only_echoes(finding: Finding) -> bool:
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


def _amended(finding: Finding, verdict: Judged) -> Finding:
    severity = max(finding.severity, verdict.severity, key=SEVERITIES.index)
    replacement = None if verdict.bad_replacement else finding.replacement
    author = verdict.repeats.source if isinstance(verdict.repeats, Remark) else ""
    raised_by = finding.raised_by or author
    update = {"severity": severity, "replacement": replacement, "raised_by": raised_by}
    return finding.model_copy(update=update)


def _blocks(desk: Desk, finding: Finding) -> bool:
    return desk.request.rules.for_path(finding.path).blocks(finding.severity)


def _outweighs(desk: Desk, earlier: Finding, new: Finding) -> bool:
    return new.rank >= earlier.rank and _blocks(desk, earlier) >= _blocks(desk, new)


def _one_per_cause(
    desk: Desk, upheld: Mapping[str, Finding], verdicts: Mapping[str, Verdict]
) -> list[Finding]:
    """The gravest of each group that the verifier tied together, and the gravest that blocks."""
    kept = []
    causes: set[str] = set()
    blocking_causes: set[str] = set()
    for label, finding in sorted(upheld.items(), key=lambda item: item[1].rank):
        cause = {label, verdicts[label].same_as} & upheld.keys()
        blocking = _blocks(desk, finding)
        if cause & (blocking_causes if blocking else causes):
            desk.drop(finding, "merged")
        else:
            kept.append(finding)
        causes |= cause
        blocking_causes |= cause if blocking else set()
    return kept
