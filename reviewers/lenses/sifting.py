"""From candidates to findings: merge, drop repeats, verify."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from reviewers.findings import SEVERITIES, Finding
from reviewers.lenses.candidates import Candidate
from reviewers.lenses.desk import Desk
from reviewers.lenses.merging import echoes, repeats, same_cause
from reviewers.lenses.outputs import Verdict
from reviewers.lenses.prompting import notice
from reviewers.lenses.verification import Claim, Judged, verify
from reviewers.reading import Assignment
from reviewers.verdict import blocks

# The verifier refutes about as many as it upholds; more would be paid for and never shown.
_SUGGESTIONS_PER_PLACE = 2


async def sift(
    desk: Desk, assignment: Assignment, found: Sequence[Candidate]
) -> tuple[list[Finding], frozenset[str]]:
    """The findings, and the paths whose candidates could not be verified."""
    fresh = _fresh(desk, assignment, _merged(desk, found))
    labelled = {f"c{number}": candidate for number, candidate in enumerate(fresh, 1)}
    claims = [_claim(label, candidate) for label, candidate in labelled.items()]
    verdicts = await verify(desk, claims, settling=False)
    upheld: dict[str, Finding] = {}
    unverified: set[str] = set()
    for label, candidate in labelled.items():
        finding, verdict = candidate.finding, verdicts.get(label)
        if verdict is None:
            unverified |= candidate.holds_up
            desk.drop(finding, "unverified")
        elif verdict.verdict == "refuted":
            desk.drop(finding, "refuted", reason=verdict.reason)
        elif verdict.repeats == "" or _only_echoes(desk, finding := _amended(finding, verdict)):
            desk.drop(finding, "repeated")
        elif _is_stale(finding, assignment):
            desk.drop(finding, "old_code")
        else:
            upheld[label] = finding
    return _one_per_cause(desk, upheld, verdicts), frozenset(unverified)


def _merged(desk: Desk, found: Iterable[Candidate]) -> list[Candidate]:
    by_path: dict[str, list[Candidate]] = defaultdict(list)
    for candidate in sorted(found, key=lambda each: each.finding.rank):
        kept = by_path[candidate.finding.path]
        twins = (at for at, each in enumerate(kept) if same_cause(candidate.finding, each.finding))
        if (at := next(twins, None)) is None:
            kept.append(candidate)
        else:
            kept[at] = replace(kept[at], holds_up=kept[at].holds_up | candidate.holds_up)
            desk.drop(candidate.finding, "merged")
    return [candidate for kept in by_path.values() for candidate in kept]


def _fresh(desk: Desk, assignment: Assignment, found: Iterable[Candidate]) -> list[Candidate]:
    kept = []
    room = desk.request.rules.max_suggestions * _SUGGESTIONS_PER_PLACE
    for candidate in found:
        authors = (t.source for t in desk.request.brief.threads if echoes(candidate.finding, t))
        finding = candidate.finding.model_copy(update={"raised_by": next(authors, "")})
        if any(repeats(finding, earlier) for earlier in desk.known) or _only_echoes(desk, finding):
            desk.drop(finding, "repeated")
        elif _is_stale(finding, assignment):
            desk.drop(finding, "old_code")
        elif finding.severity == "suggestion" and (room := room - 1) < 0:
            desk.drop(finding, "surplus")
        else:
            kept.append(replace(candidate, finding=finding))
    return kept


def _only_echoes(desk: Desk, finding: Finding) -> bool:
    """A defect that blocks is kept, whoever else has raised it: their thread fails no check."""
    block_on = desk.request.rules.for_path(finding.path).block_on
    return bool(finding.raised_by) and not blocks(finding.severity, block_on)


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
    text = notice(
        "finding", id=label, finding=finding, quote=candidate.quote, cause=candidate.cause_quote
    )
    return Claim(label, text, [(finding.path, finding.line), candidate.cause])


def _amended(finding: Finding, verdict: Judged) -> Finding:
    severity = max(finding.severity, verdict.severity, key=SEVERITIES.index)
    replacement = None if verdict.bad_replacement else finding.replacement
    raised_by = finding.raised_by or verdict.repeats or ""
    update = {"severity": severity, "replacement": replacement, "raised_by": raised_by}
    return finding.model_copy(update=update)


def _one_per_cause(
    desk: Desk, upheld: Mapping[str, Finding], verdicts: Mapping[str, Verdict]
) -> list[Finding]:
    """The gravest of each group that the verifier tied together."""
    kept = []
    causes: set[str] = set()
    for label, finding in sorted(upheld.items(), key=lambda item: item[1].rank):
        cause = {label, verdicts[label].same_as} & upheld.keys()
        if cause & causes:
            desk.drop(finding, "merged")
        else:
            kept.append(finding)
        causes |= cause
    return kept
