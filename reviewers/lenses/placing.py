"""Places a model's proposals in the code. One that may matter is never dropped unasked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from reviewers.lenses.candidates import Candidate, check
from reviewers.lenses.context import code_section, overview
from reviewers.lenses.desk import Desk, Failed, in_parts, together
from reviewers.lenses.outputs import Corrections, Proposal
from reviewers.lenses.prompting import clip, notice, prompt
from reviewers.llm.call import Call
from reviewers.types.problems import Problem

_PROPOSALS_PER_CALL = 8
_DIFF_SIZE = 24_000
_MAX_CLAIM = 3_000


@dataclass(frozen=True, slots=True)
class _Rejected:
    proposal: Proposal
    reason: str
    answered: bool = False
    """The model has since withdrawn it, or placed it in code that the change does not affect."""


async def place_all(
    desk: Desk, proposals: Sequence[Proposal], lenses: Sequence[str], paths: frozenset[str]
) -> tuple[list[Candidate], bool]:
    """The candidates, and whether a proposal that may matter was left without a place.

    Any source of findings enters here, with the lenses that it stands for and what it read.
    """
    named = (p if p.lens in lenses else p.model_copy(update={"lens": lenses[0]}) for p in proposals)
    first = [await _check(desk, proposal, paths) for proposal in named]
    # Several proposals that all miss the change put the whole pass in doubt.
    all_missed = len(first) > 1 and all(isinstance(it, _Rejected) for it in first)
    doubtful = [
        it
        for it in first
        if isinstance(it, _Rejected) and (all_missed or it.proposal.severity != "suggestion")
    ]
    second = await _send_back(desk, doubtful, paths)
    found = []
    for it in (*(it for it in first if it not in doubtful), *second):
        if isinstance(it, Candidate):
            found.append(it)
        else:
            said = it.proposal
            desk.drop_claim(said.lens, said.path, said.line, said.message, it.reason)
    unplaced = [it.proposal for it in second if isinstance(it, _Rejected) and not it.answered]
    for proposal in unplaced:
        desk.unread |= paths & {desk.sources.spelling(proposal.path)} or paths
    return found, bool(unplaced)


async def _check(desk: Desk, proposal: Proposal, paths: frozenset[str]) -> Candidate | _Rejected:
    checked = await check(desk.sources, proposal, paths)
    return checked if isinstance(checked, Candidate) else _Rejected(proposal, checked)


async def _send_back(
    desk: Desk, rejected: Sequence[_Rejected], paths: frozenset[str]
) -> list[Candidate | _Rejected]:
    async def attempt(part: Sequence[_Rejected]) -> list[Candidate | _Rejected]:
        labelled = {f"u{number}": it for number, it in enumerate(part, 1)}
        call = await _call(desk, labelled, paths)
        given = (await desk.caller.ask(call)).value
        results = [await _corrected(desk, key, it, given, paths) for key, it in labelled.items()]
        if any(isinstance(it, _Rejected) and not it.answered for it in results):
            desk.fail(Problem(code="FINDING_UNPLACED"))
            await desk.caller.forget(call)
        return results

    starts = range(0, len(rejected), _PROPOSALS_PER_CALL)
    done = await together(
        in_parts(rejected[at : at + _PROPOSALS_PER_CALL], attempt) for at in starts
    )
    results: list[Candidate | _Rejected] = []
    for part, outcome in (each for parts in done for each in parts):
        if isinstance(outcome, Failed):
            desk.fail(outcome.problem)
            results += part
        else:
            results += outcome
    return results


async def _call(
    desk: Desk, labelled: Mapping[str, _Rejected], paths: frozenset[str]
) -> Call[Corrections]:
    claims = (
        notice("rejected", id=label, proposal=it.proposal, why=notice(it.reason))
        for label, it in labelled.items()
    )
    text = "\n".join(clip(claim, _MAX_CLAIM) for claim in claims)
    files = [file for path, file in desk.sources.changed.items() if path in paths]
    material = code_section([await overview(files, text, _DIFF_SIZE)])
    return desk.call("place", Corrections, material, prompt("place", findings=text))


async def _corrected(
    desk: Desk, label: str, rejected: _Rejected, given: Corrections, paths: frozenset[str]
) -> Candidate | _Rejected:
    said = rejected.proposal
    own = (it for it in given.findings if (it.id == label if it.id else it.message == said.message))
    if (correction := next(own, None)) is None:
        return _Rejected(said, "taken_back", True) if label in given.withdrawn else rejected
    update = correction.model_dump(include={"path", "line", "quote", "cause"})
    update |= {"message": said.message or correction.message, "replacement": ""}
    checked = await _check(desk, said.model_copy(update=update), paths)
    if isinstance(checked, _Rejected) and checked.reason == "not_caused" and not correction.cause:
        return replace(checked, answered=True)
    return checked
