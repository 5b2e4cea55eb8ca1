"""Answers what people ask: the focus of a request, and questions in the conversation."""

from collections.abc import Sequence

from reviewers.lenses.candidates import Candidate, cited
from reviewers.lenses.context import code_section, excerpts, overview
from reviewers.lenses.desk import Desk
from reviewers.lenses.outputs import FocusAnswers, Response
from reviewers.lenses.placing import place_all
from reviewers.lenses.prompting import clip, notice, prompt
from reviewers.lenses.rulings import proof, settlement
from reviewers.lenses.verification import verify
from reviewers.llm.call import S
from reviewers.llm.failures import Overflow
from reviewers.source.scope import scope
from reviewers.types.findings import Finding
from reviewers.types.problems import ReviewError
from reviewers.types.report import Answer
from reviewers.types.request import Remark
from reviewers.types.stages import Reply

FOCUS = "focus"
_DIFF_SIZE = 24_000
_LEAST_DIFF_SIZE = 1_500
_TURN_SIZE = 2_000
_MAX_TURNS = 12
_QUESTION_SIZE = 8_000


async def answer_focus(desk: Desk) -> tuple[list[Answer], list[Candidate]]:
    """The answers, and any defects that they turned up."""
    if not (focus := desk.request.pull_context.focus.strip()):
        return [], []
    try:
        result = await _ask(desk, FOCUS, FocusAnswers, prompt("focus"), focus, None)
    except ReviewError as error:
        desk.fail(error.problem)
        return [], []
    answers = []
    for given in result.answers:
        if place := await cited(desk.sources, given):
            path, line = place
            answers.append(
                Answer(question=given.question, answer=given.answer, path=path, line=line)
            )
        else:
            desk.drop_claim(FOCUS, given.path, given.line, given.answer, "misquoted")
            answers.append(Answer(question=given.question, answer=notice("unanswered")))
    changed = frozenset(desk.sources.changed)
    found, _ = await place_all(desk, result.findings, [FOCUS], changed)
    return answers, found


async def reply(
    desk: Desk, question: str, conversation: Sequence[Remark], finding: Finding | None
) -> Reply:
    if finding and not desk.sources.is_open(finding.path):
        finding = None
    turns = (f"{each.source}: {clip(each.text, _TURN_SIZE)}" for each in conversation[-_MAX_TURNS:])
    task = prompt(
        "answer",
        question=clip(question, _QUESTION_SIZE),
        conversation="\n\n".join(turns),
        omitted=max(len(conversation) - _MAX_TURNS, 0),
        finding=finding and notice("finding", id="f1", finding=finding),
    )
    given = await _ask(desk, "answer", Response, task, question, finding)
    disputed = finding if given.withdraw else None
    place = await (proof(desk, disputed, given) if disputed else cited(desk.sources, given))
    if place is None:
        return Reply(notice("unanswered"), usage=desk.caller.spent)
    withdraws = False
    if disputed:
        claim = settlement("c1", disputed, given.answer, place)
        verdicts = await verify(desk, [claim], settling=True)
        if claim.id not in verdicts:
            problem = next(iter(desk.problems.values()))
            raise ReviewError(problem.code, problem.detail)
        withdraws = verdicts[claim.id].verdict == "upheld"
    stands = given.withdraw and finding and not withdraws
    text = notice("reply", answer=given.answer, path=place[0], line=place[1], stands=stands)
    return Reply(text, withdraws, desk.caller.spent, place)


async def _ask(
    desk: Desk, stage: str, shape: type[S], task: str, about: str, finding: Finding | None
) -> S:
    """Shows the most relevant part of the diff; the tools reach the rest."""
    files = desk.sources.visible(scope(desk.sources.change, desk.request.rules).files)
    near = await excerpts(desk.sources, [(finding.path, finding.line)] if finding else [])
    setting = await desk.background({finding.path} if finding else {file.path for file in files})
    size = _DIFF_SIZE // 4 if finding else _DIFF_SIZE
    while True:
        material = code_section([*near, await overview(files, about, size)])
        try:
            return (await desk.ask(desk.call(stage, shape, material, task), setting)).value
        except Overflow:
            if (size := size // 2) < _LEAST_DIFF_SIZE:
                raise
