"""The model's part of a review: lenses propose, code checks, and a verifier tries to refute."""

from collections.abc import Sequence
from dataclasses import replace

from reviewers.git.repository import Repository
from reviewers.lenses import account
from reviewers.lenses.candidates import Candidate
from reviewers.lenses.desk import Desk, Failed, side_by_side, together
from reviewers.lenses.passes import Passes, Result
from reviewers.lenses.placing import place_all
from reviewers.lenses.prompting import notice
from reviewers.lenses.questions import answer_focus, reply
from reviewers.lenses.rulings import rule
from reviewers.lenses.sifting import sift
from reviewers.llm.client import prices_of
from reviewers.llm.turn import Turn
from reviewers.source.prepare import prepare, with_trusted_folders
from reviewers.types.change import Change
from reviewers.types.findings import Finding
from reviewers.types.host import Host
from reviewers.types.report import Usage
from reviewers.types.request import Remark, Request
from reviewers.types.stages import Assignment, LensResults, Reply, ruled_out

_USUAL_REPLY_BYTES = 6_000


async def read(
    repo: Repository, request: Request, assignment: Assignment, host: Host
) -> LensResults:
    """Trouble with a model does not raise: it comes back as problems, with what was read."""
    desk = _desk(repo, request, assignment, host)
    passes = await Passes.prepare(desk, assignment)
    # Every source of candidates runs here, and all that they find is sifted together.
    async with side_by_side() as group:
        looking = group.create_task(passes.run())
        answering = group.create_task(answer_focus(desk))
        ruling = group.create_task(rule(desk, assignment.open_findings, passes.files))
    results, (answers, from_focus) = looking.result(), answering.result()
    checked = await together(_checked(desk, result) for result in results)
    results = [result for result, _ in checked]
    found = [candidate for _, passed in checked for candidate in passed]
    findings = await sift(desk, assignment, [*found, *from_focus], ruled_out(ruling.result()))
    surveys = account.surveys(results)
    failed = [result.paths for result in results if isinstance(result.outcome, Failed)]
    return LensResults(
        read=frozenset(file.path for file in passes.files).difference(desk.unread, *failed),
        findings=tuple(findings),
        rulings=tuple(ruling.result()),
        lenses=account.lens_runs(desk, assignment, passes.lenses, results),
        problems=tuple(desk.problems.values()),
        answers=tuple(answers),
        summary=account.summary(results),
        walkthrough=account.walkthrough(desk, surveys),
        strengths=await account.strengths(desk, surveys),
        advice=account.advice(desk, surveys),
        dropped=tuple(desk.dropped),
        usage=desk.caller.spent,
    )


async def estimate(repo: Repository, request: Request, assignment: Assignment) -> Usage:
    """The likely use of the lens passes, before any lookups or verification. Calls no model."""
    desk = _desk(repo, request, assignment, Host())
    total = Usage()
    for call in await (await Passes.prepare(desk, assignment)).calls():
        size = Turn(call.instructions, call.parts, call.shape, desk.lookups.tools).size
        total += (await prices_of(call.model)).likely(size, _USUAL_REPLY_BYTES)
    return total


async def answer(
    repo: Repository,
    request: Request,
    change: Change,
    question: str,
    conversation: Sequence[Remark],
    finding: Finding | None,
    host: Host,
) -> Reply:
    """Raises ReviewError."""
    request = await with_trusted_folders(repo, request)
    change = await prepare(repo, change, request)
    return await reply(Desk(repo, request, change, host), question, conversation, finding)


def _desk(repo: Repository, request: Request, assignment: Assignment, host: Host) -> Desk:
    known = dict.fromkeys((*assignment.open_findings, *assignment.known_findings))
    return Desk(repo, request, assignment.change, host, list(known))


async def _checked(desk: Desk, result: Result) -> tuple[Result, list[Candidate]]:
    """A pass is degraded if it has only proposals that could not be placed."""
    if isinstance(result.outcome, Failed):
        desk.fail(result.outcome.problem)
        return result, []
    names = [lens.name for lens in result.lenses]
    outcome = result.outcome
    found, unplaced = await place_all(desk, outcome.value.findings, names, result.paths)
    if unplaced and not found:
        note = "; ".join(filter(None, (outcome.degraded, notice("ungrounded"))))
        result = replace(result, outcome=replace(outcome, degraded=note))
    return result, found
