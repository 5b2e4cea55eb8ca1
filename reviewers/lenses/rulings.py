"""Asks what became of earlier blocking findings. Only checked and verified code settles one."""

from collections.abc import Sequence

from reviewers.lenses.candidates import Place, cited
from reviewers.lenses.context import code_section, excerpts, overview
from reviewers.lenses.desk import Desk, Failed, in_parts, together
from reviewers.lenses.outputs import Citation, Opinion, Opinions
from reviewers.lenses.prompting import notice, prompt
from reviewers.lenses.quotes import appears
from reviewers.lenses.verification import Claim, verify
from reviewers.types.change import FileChange
from reviewers.types.findings import Finding
from reviewers.types.stages import Ruling

_FINDINGS_PER_CALL = 8
_PUSH_SIZE = 6_000


async def rule(desk: Desk, findings: Sequence[Finding], push: Sequence[FileChange]) -> list[Ruling]:
    """`push` is the newly read part of the diff, where a fix in another file would be."""

    async def attempt(part: Sequence[Finding]) -> list[tuple[Finding, Opinion]]:
        return await _opinions(desk, part, push)

    visible = [finding for finding in findings if desk.sources.is_open(finding.path)]
    starts = range(0, len(visible), _FINDINGS_PER_CALL)
    done = await together(in_parts(visible[at : at + _FINDINGS_PER_CALL], attempt) for at in starts)
    opinions = []
    for _, outcome in (each for parts in done for each in parts):
        if isinstance(outcome, Failed):
            desk.fail(outcome.problem)
        else:
            opinions += outcome
    return await _upheld(desk, opinions)


async def _opinions(
    desk: Desk, findings: Sequence[Finding], push: Sequence[FileChange]
) -> list[tuple[Finding, Opinion]]:
    labelled = {f"f{number}": finding for number, finding in enumerate(findings, 1)}
    text = "\n".join(notice("finding", id=key, finding=each) for key, each in labelled.items())
    code = await excerpts(desk.sources, [(finding.path, finding.line) for finding in findings])
    material = code_section([*code, await overview(push, text, _PUSH_SIZE)])
    call = desk.call("prior findings", Opinions, material, prompt("rule", findings=text))
    given = {opinion.id: opinion for opinion in (await desk.caller.ask(call)).value.rulings}
    return [(finding, given[key]) for key, finding in labelled.items() if key in given]


async def _upheld(desk: Desk, opinions: Sequence[tuple[Finding, Opinion]]) -> list[Ruling]:
    rulings, claims = [], []
    pending: dict[str, tuple[Finding, Ruling]] = {}
    for finding, opinion in opinions:
        stands = opinion.state == "still-present"
        place = await (cited(desk.sources, opinion) if stands else proof(desk, finding, opinion))
        if place is None:
            _drop(desk, finding, opinion.reason, "misquoted")
            continue
        ruling = Ruling(finding.id, opinion.state, opinion.reason, *place)
        if stands:
            rulings.append(ruling)
        else:
            label = f"c{len(pending) + 1}"
            pending[label] = finding, ruling
            claims.append(settlement(label, finding, opinion.reason, place))
    verdicts = await verify(desk, claims, settling=True)
    for label, (finding, ruling) in pending.items():
        if label not in verdicts:
            _drop(desk, finding, ruling.reason, "unverified")
        elif verdicts[label].verdict == "refuted":
            _drop(desk, finding, ruling.reason, "refuted", reason=verdicts[label].reason)
        else:
            rulings.append(ruling)
    return rulings


async def proof(desk: Desk, finding: Finding, citation: Citation) -> Place | None:
    """The cited code at the head or, if the finding's own code is gone, the place where it was."""
    if place := await cited(desk.sources, citation):
        return place
    file = desk.sources.changed.get(finding.path)
    if file and file.status != "deleted" and file.content != "text":
        return None
    gone = not appears(finding.evidence, await desk.sources.lines(finding.path))
    return (finding.path, finding.line) if gone else None


def settlement(label: str, finding: Finding, reason: str, place: Place) -> Claim:
    described = notice("finding", id=label, finding=finding)
    text = notice("settlement", finding=described, reason=reason, path=place[0], line=place[1])
    return Claim(label, text, [place, (finding.path, finding.line)])


def _drop(desk: Desk, finding: Finding, said: str, why: str, /, **values: object) -> None:
    desk.drop_claim("ruling", finding.path, finding.line, said, why, **values)
