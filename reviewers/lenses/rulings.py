"""Asks whether earlier blocking findings are fixed. A fix needs cited code and the judge."""

from collections.abc import Sequence
from dataclasses import replace

from reviewers.lenses.context import Failed, LensContext, run_in_batches
from reviewers.lenses.judge import Claim, confirm
from reviewers.lenses.listing import code_section, excerpts, overview
from reviewers.lenses.outputs import Citation, ProposedRuling, ProposedRulings
from reviewers.lenses.prompts import notice, prompt
from reviewers.lenses.quotes import Location, appears, locate_citation
from reviewers.types.change import FileChange
from reviewers.types.findings import Finding
from reviewers.types.stages import Ruling

_PUSH_SIZE = 6_000


async def rule_on_findings(
    context: LensContext, findings: Sequence[Finding], push: Sequence[FileChange]
) -> list[Ruling]:
    """`push` is the newly read part of the diff, where a fix in another file would be."""

    async def attempt(part: Sequence[Finding]) -> list[tuple[Finding, ProposedRuling]]:
        return await _ask_for_rulings(context, part, push)

    places = (place for finding in findings for place in finding.by_place())
    visible = [place for place in places if context.sources.is_visible(place.path)]
    proposals = []
    for _, outcome in await run_in_batches(visible, attempt):
        if isinstance(outcome, Failed):
            context.fail(outcome.problem)
        else:
            proposals += outcome
    rulings = await _upheld(context, proposals)
    return [ruling for finding in findings if (ruling := _for_all_places(finding, rulings))]


def _for_all_places(finding: Finding, rulings: Sequence[Ruling]) -> Ruling | None:
    """A finding stands if it does at any place, and is settled only if it is at every one."""
    own = [ruling for ruling in rulings if ruling.finding_id == finding.id]
    if stands := next((it for it in own if it.state == "still-present"), None):
        where = notice("still_at", path=stands.path, line=stands.line, reason=stands.reason)
        return replace(stands, reason=where) if finding.also_at else stands
    if len(own) < len(finding.places):
        return None
    return min(own, key=lambda it: it.state != "fixed")


async def _ask_for_rulings(
    context: LensContext, findings: Sequence[Finding], push: Sequence[FileChange]
) -> list[tuple[Finding, ProposedRuling]]:
    labelled = {f"f{number}": finding for number, finding in enumerate(findings, 1)}
    text = "\n".join(notice("finding", id=key, finding=each) for key, each in labelled.items())
    code = await excerpts(context.sources, [(finding.path, finding.line) for finding in findings])
    code_text = code_section([*code, await overview(push, text, _PUSH_SIZE)])
    call = context.new_call(
        "prior findings", ProposedRulings, code_text, prompt("rulings", findings=text)
    )
    background = await context.background({finding.path for finding in findings}, findings=False)
    given = {it.id: it for it in (await context.ask(call, background)).value.rulings}
    return [(finding, given[key]) for key, finding in labelled.items() if key in given]


async def _upheld(
    context: LensContext, proposals: Sequence[tuple[Finding, ProposedRuling]]
) -> list[Ruling]:
    rulings, claims = [], []
    pending: dict[str, tuple[Finding, Ruling]] = {}
    for finding, proposed in proposals:
        stands = proposed.state == "still-present"
        location = await (
            locate_citation(context.sources, proposed)
            if stands
            else evidence_location(context, finding, proposed)
        )
        if location is None:
            _drop(context, finding, proposed.reason, "misquoted")
            continue
        ruling = Ruling(finding.id, proposed.state, proposed.reason, *location, finding.places[0])
        if stands:
            rulings.append(ruling)
        else:
            label = f"c{len(pending) + 1}"
            pending[label] = finding, ruling
            claims.append(resolution_claim(label, finding, proposed.reason, location))
    verdicts = await confirm(context, claims)
    for label, (finding, ruling) in pending.items():
        if label not in verdicts:
            _drop(context, finding, ruling.reason, "unverified")
        elif verdicts[label].verdict == "refuted":
            _drop(context, finding, ruling.reason, "refuted", reason=verdicts[label].reason)
        else:
            rulings.append(ruling)
    return rulings


async def evidence_location(
    context: LensContext, finding: Finding, citation: Citation
) -> Location | None:
    """The cited code at the head or, if the finding's own code is gone, the place where it was."""
    if location := await locate_citation(context.sources, citation):
        return location
    file = context.sources.changed.get(finding.path)
    if file and file.status != "deleted" and file.content != "text":
        return None
    lines = await context.sources.lines(finding.path)
    gone = not finding.also_at and not appears(finding.evidence, lines)
    return (finding.path, finding.line) if gone else None


def resolution_claim(label: str, finding: Finding, reason: str, location: Location) -> Claim:
    described = notice("finding", id=label, finding=finding)
    text = notice(
        "resolution", finding=described, reason=reason, path=location[0], line=location[1]
    )
    return Claim(label, text, [*((place.path, place.line) for place in finding.places), location])


def _drop(
    context: LensContext, finding: Finding, message: str, why: str, /, **values: object
) -> None:
    context.drop_claim("ruling", finding.path, finding.line, message, why, **values)
