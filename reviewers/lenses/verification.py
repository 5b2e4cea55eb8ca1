"""A separate pass that tries to refute each claim. Its silence is a failure, never a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from reviewers.lenses.candidates import Place
from reviewers.lenses.context import code_section, excerpts
from reviewers.lenses.desk import Desk, Failed, in_parts, together
from reviewers.lenses.outputs import Verdict, Verdicts
from reviewers.lenses.prompting import notice, prompt
from reviewers.types.findings import Finding
from reviewers.types.problems import Problem
from reviewers.types.request import Remark

_CLAIMS_PER_CALL = 8


@dataclass(frozen=True, slots=True)
class Claim:
    id: str
    text: str
    places: Sequence[Place]


class Judged(Verdict):
    repeats: Finding | Remark | None = None
    """The earlier finding or the thread that `same_as` names."""


async def verify(desk: Desk, claims: Sequence[Claim], *, settling: bool) -> dict[str, Judged]:
    """Verdicts by id. A claim that is `settling` says that an earlier finding no longer stands."""

    async def attempt(part: Sequence[Claim]) -> dict[str, Judged]:
        return await _ask(desk, part, settling)

    ordered = sorted(claims, key=lambda claim: claim.places[-1])
    starts = range(0, len(ordered), _CLAIMS_PER_CALL)
    done = await together(in_parts(ordered[at : at + _CLAIMS_PER_CALL], attempt) for at in starts)
    verdicts: dict[str, Judged] = {}
    for part, outcome in (each for parts in done for each in parts):
        if isinstance(outcome, Failed):
            _fail(desk, outcome.problem)
            continue
        verdicts |= outcome
        if silent := len(part) - len(outcome):
            detail = f"the verifier gave no verdict on {silent} of {len(part)} claims"
            desk.fail(Problem(code="VERIFICATION_FAILED", detail=detail))
    return verdicts


def _fail(desk: Desk, cause: Problem) -> None:
    """A cap or a refusal keeps its own code, which names the cure."""
    if not cause.transient:
        desk.fail(cause)
    if not cause.code.startswith("CAP_"):
        desk.fail(Problem(code="VERIFICATION_FAILED", detail=cause.detail))


async def _ask(desk: Desk, claims: Sequence[Claim], settling: bool) -> dict[str, Judged]:
    ids = [claim.id for claim in claims]
    places = [place for claim in claims for place in claim.places]
    setting = await desk.background({path for path, _ in places})

    def lacks(result: Verdicts) -> str:
        silent = [each for each in ids if each not in {verdict.id for verdict in result.verdicts}]
        return notice("no_verdict", ids=silent) if silent else ""

    task = prompt("verify", settling=settling, claims="\n".join(claim.text for claim in claims))
    call = desk.call("verify", Verdicts, code_section(await excerpts(desk.sources, places)), task)
    call = replace(call, model=desk.models.verifier or call.model, lacks=lacks)
    return {
        verdict.id: Judged(**dict(verdict), repeats=setting.points.get(verdict.same_as))
        for verdict in (await desk.ask(call, setting)).value.verdicts
        if verdict.id in ids
    }
