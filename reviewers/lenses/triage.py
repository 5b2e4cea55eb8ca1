"""Turns candidates into findings, by the judge's decision on all of them together."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace

from reviewers.lenses.candidates import Candidate
from reviewers.lenses.context import LensContext
from reviewers.lenses.judge import Claim, Decision, Earlier, judge
from reviewers.lenses.outputs import Judgement
from reviewers.lenses.prompts import notice
from reviewers.source.similarity import has_new_cause
from reviewers.types.change import FileChange
from reviewers.types.findings import ANALYZERS, SEVERITIES, Finding, Place, Severity
from reviewers.types.request import Remark
from reviewers.types.stages import Assignment


async def triage(
    context: LensContext,
    assignment: Assignment,
    found: Sequence[Candidate],
    ruled_out: Container[str],
) -> tuple[list[Finding], list[Finding]]:
    """The new findings in the judge's order, and the repeats, each with the id that it repeats.

    `ruled_out` has the ids of the open findings that this review ruled fixed.
    """
    fresh = _worth_judging(context, assignment, found)
    labelled = {f"c{number}": candidate for number, candidate in enumerate(fresh, 1)}
    claims = [_claim(label, candidate) for label, candidate in labelled.items()]
    decision = await judge(context, claims, _earlier(context, assignment, ruled_out))
    upheld = _upheld(context, labelled, decision)
    findings, repeats = [], []
    for group in _groups(context, upheld, decision):
        finding = _combined(group, upheld, decision)
        for label in group[1:]:
            context.drop(upheld[label], "merged")
        named = (decision.repeats.get(label) for label in group)
        repeated = (it for it in named if isinstance(it, Earlier))
        same = [it for it in repeated if _covers(context, assignment, it, finding)]
        if earlier := min(same, key=lambda it: it.state != "open", default=None):
            repeats.append(finding.model_copy(update={"id": earlier.finding.id}))
        elif finding.raised_by and not finding.serious:
            # A serious finding is kept, whoever raised it: Ally does not follow their thread.
            context.drop(finding, "repeated")
        elif _is_stale(finding, assignment):
            context.drop(finding, "old_code")
        else:
            findings.append(finding)
    return sorted(findings, key=lambda finding: finding.rank), repeats


def _worth_judging(
    context: LensContext, assignment: Assignment, found: Iterable[Candidate]
) -> list[Candidate]:
    """Without exact copies, and in an order that does not depend on which pass ended first."""
    kept: dict[tuple[object, ...], Candidate] = {}
    for candidate in sorted(
        found, key=lambda it: (it.finding.rank, it.finding.path, it.finding.line)
    ):
        finding = candidate.finding
        key = finding.places, finding.message
        if _is_stale(finding, assignment):
            context.drop(finding, "old_code")
        elif first := kept.get(key):
            kept[key] = replace(first, pending_paths=first.pending_paths | candidate.pending_paths)
            context.drop(finding, "merged")
        else:
            kept[key] = candidate
    return list(kept.values())


def _is_stale(finding: Finding, assignment: Assignment) -> bool:
    """Code that an earlier review read yields no new Suggestions."""
    if not assignment.follow_up or finding.serious:
        return False
    return not _any_within(finding.places, assignment.files)


def _any_within(places: Iterable[Place], files: Sequence[FileChange]) -> bool:
    return any(
        file.path == place.path and file.shows(place.line, place.line)
        for place in places
        for file in files
    )


def _claim(label: str, candidate: Candidate) -> Claim:
    """The judge is not told the proposed severity, which it would tend to keep."""
    finding = candidate.finding
    details = {"quote": candidate.quote, "cause": finding.cause, "claimed": True}
    text = notice("finding", id=label, finding=finding, **details)
    places = [(place.path, place.line) for place in finding.places]
    return Claim(label, text, [*places, candidate.cause, *candidate.relies_on])


def _earlier(
    context: LensContext, assignment: Assignment, ruled_out: Container[str]
) -> list[Earlier]:
    earlier = [
        Earlier(finding, "dismissed", assignment.waived[finding.id])
        if finding.id in assignment.waived
        else Earlier(finding, "fixed" if finding.id in ruled_out else "open")
        for finding in context.known
    ]
    earlier += [Earlier(it, "fixed") for it in assignment.closed_findings if it.lens != ANALYZERS]
    return [it for it in earlier if context.sources.is_visible(it.finding.path)]


def _upheld(
    context: LensContext, labelled: Mapping[str, Candidate], decision: Decision
) -> dict[str, Finding]:
    """In the judge's order."""
    upheld = {}
    for label, candidate in labelled.items():
        finding, verdict = candidate.finding, decision.verdicts.get(label)
        if verdict is None:
            context.unread |= candidate.pending_paths
            context.drop(finding, "unverified")
        elif verdict.verdict == "refuted":
            context.drop(finding, "refuted", reason=verdict.reason)
        else:
            upheld[label] = finding
    return {label: upheld[label] for label in decision.order if label in upheld}


def _groups(
    context: LensContext, upheld: Mapping[str, Finding], decision: Decision
) -> list[list[str]]:
    """The ids of the claims with one cause, led by the one that states it best."""
    links = [(one, other) for one, other in decision.same if one != other and other in upheld]
    first: dict[object, str] = {}
    for label, finding in upheld.items():
        # The ledger cannot tell two findings apart that have the same line and words.
        wording = finding.places[0], decision.verdicts[label].message or finding.message
        links.append((label, first.setdefault(wording, label)))
        if isinstance(earlier := decision.repeats.get(label), Earlier):
            links.append((label, first.setdefault(earlier, label)))
    # Paths that block differently stay apart, so that each is held to its own level.
    level = {
        label: context.request.rules.for_path(it.path).block_on for label, it in upheld.items()
    }
    links = [
        (one, other) for one, other in links if level.get(one) == level[other] and one != other
    ]
    group_of = {label: {label} for label in upheld}
    for one, other in links:
        joined = group_of[one] | group_of[other]
        group_of |= dict.fromkeys(joined, joined)
    followers = {one for one, _ in links}
    groups = dict.fromkeys(tuple(it for it in upheld if it in group_of[label]) for label in upheld)
    return [sorted(group, key=lambda label: label in followers) for group in groups]


def _combined(group: Sequence[str], upheld: Mapping[str, Finding], decision: Decision) -> Finding:
    """The first claim as the judge corrected it, at every claim's places and highest severity."""
    first, verdicts = upheld[group[0]], [decision.verdicts[label] for label in group]
    verdict = verdicts[0]
    severities = [_severity(upheld[it], decision.verdicts[it], first, verdict) for it in group]
    severity = min(severities, key=SEVERITIES.index)
    gravest = verdicts[severities.index(severity)]
    why = gravest.why_blocking or verdict.why_blocking or gravest.reason
    threads = (it for label in group if isinstance(it := decision.repeats.get(label), Remark))
    update = {
        "severity": severity,
        "message": verdict.message or first.message,
        "remedy": verdict.remedy or first.remedy,
        "why_blocking": "" if severity == "suggestion" else why,
        "replacement": None if verdict.bad_replacement else first.replacement,
        "raised_by": next((thread.source for thread in threads), ""),
        "also_at": (),
    }
    struck = {place.strip() for it in verdicts for place in it.not_at}
    places = (place for label in group for place in upheld[label].places)
    kept = (place for place in places if f"{place.path}:{place.line}" not in struck)
    return first.model_copy(update=update).with_places(kept)


def _severity(claim: Finding, verdict: Judgement, first: Finding, on_first: Judgement) -> Severity:
    """If the judge gave none: what it gave its group's `first`, if that claimed as much."""
    if verdict.severity:
        return verdict.severity
    if verdict.why_blocking:
        return claim.severity if claim.serious else "important"
    return on_first.severity if on_first.severity and first.rank <= claim.rank else claim.severity


def _covers(context: LensContext, assignment: Assignment, earlier: Earlier, new: Finding) -> bool:
    """Whether the earlier finding can stand for the new one, which must lose no block by that."""
    old = earlier.finding
    if _blocks(context, new) > _blocks(context, old) or new.serious > old.serious:
        return False
    if earlier.state == "fixed" and new.serious != old.serious:
        return False  # A Suggestion does not reopen a serious finding.
    if earlier.state == "dismissed" and _any_within(new.outside(old), assignment.new_code):
        return False  # Whoever dismissed it did not see that code.
    # A dismissal outlasts a second opinion on the severity of the same code.
    return new.rank >= old.rank or (earlier.state == "dismissed" and not has_new_cause(new, old))


def _blocks(context: LensContext, finding: Finding) -> bool:
    rules = context.request.rules
    return any(rules.for_path(place.path).blocks(finding.severity) for place in finding.places)
