"""Answers what people ask: the focus of a request, and questions in the conversation."""

from collections.abc import Sequence

from reviewers.lenses.candidates import Candidate, to_candidates
from reviewers.lenses.context import LensContext
from reviewers.lenses.judge import confirm
from reviewers.lenses.listing import code_section, excerpts, overview
from reviewers.lenses.outputs import FocusAnswers, QuestionAnswer
from reviewers.lenses.prompts import clip, notice, prompt
from reviewers.lenses.quotes import locate_citation
from reviewers.lenses.rulings import evidence_location, resolution_claim
from reviewers.llm.call import S
from reviewers.llm.errors import ContextOverflow
from reviewers.types.findings import Finding
from reviewers.types.problems import ReviewError
from reviewers.types.report import Answer
from reviewers.types.request import Remark
from reviewers.types.stages import Reply

FOCUS = "focus"
_MAX_PLACES = 21
_DIFF_SIZE = 24_000
_MIN_DIFF_SIZE = 1_500
_TURN_SIZE = 2_000
_MAX_TURNS = 12
_QUESTION_SIZE = 8_000


async def answer_focus(context: LensContext) -> tuple[list[Answer], list[Candidate]]:
    """The answers, and any defects that they turned up."""
    if not (focus := context.request.pull_context.focus.strip()):
        return [], []
    try:
        result = await _ask(context, FOCUS, FocusAnswers, prompt("focus"), focus, None)
    except ReviewError as error:
        context.fail(error.problem)
        return [], []
    answers = []
    for given in result.answers:
        if location := await locate_citation(context.sources, given):
            path, line = location
            answers.append(
                Answer(question=given.question, answer=given.answer, path=path, line=line)
            )
        else:
            context.drop_claim(FOCUS, given.path, given.line, given.answer, "misquoted")
            answers.append(Answer(question=given.question, answer=notice("unanswered")))
    changed = frozenset(context.sources.changed)
    found, _ = await to_candidates(context, result.findings, [FOCUS], changed)
    return answers, found


async def reply(
    context: LensContext, question: str, conversation: Sequence[Remark], finding: Finding | None
) -> Reply:
    if finding and not context.sources.is_visible(finding.path):
        finding = None
    turns = (f"{each.source}: {clip(each.text, _TURN_SIZE)}" for each in conversation[-_MAX_TURNS:])
    task = prompt(
        "answer",
        question=clip(question, _QUESTION_SIZE),
        conversation="\n\n".join(turns),
        omitted=max(len(conversation) - _MAX_TURNS, 0),
        finding=finding and notice("finding", id="f1", finding=finding),
    )
    given = await _ask(context, "answer", QuestionAnswer, task, question, finding)
    disputed = finding if given.withdraw else None
    location = await (
        evidence_location(context, disputed, given)
        if disputed
        else locate_citation(context.sources, given)
    )
    if location is None:
        return Reply(notice("unanswered"), usage=context.caller.spent)
    withdraws = False
    if disputed:
        claim = resolution_claim("c1", disputed, given.answer, location)
        verdicts = await confirm(context, [claim])
        if claim.id not in verdicts:
            problem = next(iter(context.problems.values()))
            raise ReviewError(problem.code, problem.detail)
        withdraws = verdicts[claim.id].verdict == "upheld"
    stands = given.withdraw and finding and not withdraws
    text = notice("reply", answer=given.answer, path=location[0], line=location[1], stands=stands)
    return Reply(text, withdraws, context.caller.spent, location)


async def _ask(
    context: LensContext,
    stage: str,
    output_type: type[S],
    task: str,
    about: str,
    finding: Finding | None,
) -> S:
    """Shows the most relevant part of the diff; the tools reach the rest."""
    files = context.sources.in_scope
    places = finding.places[:_MAX_PLACES] if finding else ()
    near = await excerpts(context.sources, [(place.path, place.line) for place in places])
    background = await context.background(
        {finding.path} if finding else {file.path for file in files}
    )
    size = _DIFF_SIZE // 4 if finding else _DIFF_SIZE
    while True:
        code_text = code_section([*near, await overview(files, about, size)])
        try:
            return (
                await context.ask(context.new_call(stage, output_type, code_text, task), background)
            ).value
        except ContextOverflow:
            if (size := size // 2) < _MIN_DIFF_SIZE:
                raise
