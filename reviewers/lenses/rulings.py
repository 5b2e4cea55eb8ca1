"""Asks whether earlier blocking findings are fixed. A fix needs cited code and the verifier."""

from collections.abc import Sequence

from reviewers.lenses.candidates import Location, appears, locate_citation
from reviewers.lenses.context import Failed, LensContext, run_in_batches
from reviewers.lenses.listing import code_section, excerpts, overview
from reviewers.lenses.outputs import Citation, ProposedRuling, ProposedRulings
from reviewers.lenses.prompts import notice, prompt
from reviewers.lenses.triage import Claim, verify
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

    visible = [finding for finding in findings if context.sources.is_visible(finding.path)]
    proposals = []
    for _, outcome in await run_in_batches(visible, attempt):
        if isinstance(outcome, Failed):
            context.fail(outcome.problem)
        else:
            proposals += outcome
    return await _upheld(context, proposals)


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
    given = {proposed.id: proposed for proposed in (await context.caller.ask(call)).value.rulings}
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
        ruling = Ruling(finding.id, proposed.state, proposed.reason, *location)
        if stands:
            rulings.append(ruling)
        else:
            label = f"c{len(pending) + 1}"
            pending[label] = finding, ruling
            claims.append(resolution_claim(label, finding, proposed.reason, location))
    verdicts = await verify(context, claims, resolving=True)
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
    gone = not appears(finding.evidence, await context.sources.lines(finding.path))
    return (finding.path, finding.line) if gone else None


def resolution_claim(label: str, finding: Finding, reason: str, location: Location) -> Claim:
    described = notice("finding", id=label, finding=finding)
    text = notice(
        "resolution", finding=described, reason=reason, path=location[0], line=location[1]
    )
    return Claim(label, text, [location, (finding.path, finding.line)])


def _drop(
    context: LensContext, finding: Finding, message: str, why: str, /, **values: object
) -> None:
    context.drop_claim("ruling", finding.path, finding.line, message, why, **values)
