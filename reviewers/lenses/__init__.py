"""The model's part of a review: lenses propose, code checks, and a judge decides."""

from collections.abc import Sequence
from dataclasses import replace

from reviewers.git.repository import Repository
from reviewers.lenses import overall
from reviewers.lenses.candidates import Candidate, to_candidates
from reviewers.lenses.context import Failed, LensContext
from reviewers.lenses.prompts import notice
from reviewers.lenses.questions import answer_focus, reply
from reviewers.lenses.rulings import rule_on_findings
from reviewers.lenses.run import Passes, PassResult
from reviewers.lenses.triage import triage
from reviewers.llm.estimate import likely_usage
from reviewers.source.prepare import prepare, with_trusted_folders
from reviewers.tasks import run_all, task_group
from reviewers.types.change import Change
from reviewers.types.findings import Finding
from reviewers.types.host import Host
from reviewers.types.report import Usage
from reviewers.types.request import Remark, Request
from reviewers.types.stages import Assignment, LensResults, Reply, ruled_out
from reviewers.workers.budget import budget_for

_PASSES_PER_JUDGING = 16


async def read(
    repo: Repository, request: Request, assignment: Assignment, host: Host
) -> LensResults:
    """Model errors do not raise: they are returned as problems, along with what was read."""
    context = _context(repo, request, assignment, host)
    passes = await Passes.prepare(context, assignment)
    async with task_group() as group:
        lens_task = group.create_task(passes.run())
        focus_task = group.create_task(answer_focus(context))
        rulings_task = group.create_task(
            rule_on_findings(context, assignment.open_findings, passes.files)
        )
    results, (answers, from_focus) = lens_task.result(), focus_task.result()
    checked = await run_all(_checked(context, result) for result in results)
    results = [result for result, _ in checked]
    found = [candidate for _, passed in checked for candidate in passed]
    rulings = rulings_task.result()
    findings, repeats = await triage(context, assignment, [*found, *from_focus], ruled_out(rulings))
    failed = [result.paths for result in results if isinstance(result.outcome, Failed)]
    return LensResults(
        read=frozenset(file.path for file in passes.files).difference(context.unread, *failed),
        unverified=frozenset(context.unread),
        findings=tuple(findings),
        repeats=tuple(repeats),
        rulings=tuple(rulings),
        lenses=overall.lens_runs(context, assignment, passes.lenses, results),
        problems=tuple(context.problems.values()),
        answers=tuple(answers),
        summary=overall.summary(results),
        walkthrough=overall.walkthrough(context, results),
        strengths=await overall.strengths(context, results),
        advice=overall.advice(context, results),
        dropped=tuple(context.dropped),
        usage=context.caller.budget.counted,
        uncounted=context.caller.budget.uncounted,
    )


async def estimate(repo: Repository, request: Request, assignment: Assignment) -> Usage:
    """The typical usage of the lens passes and of judging what they find. Calls no model."""
    context = _context(repo, request, assignment, Host())
    calls = await (await Passes.prepare(context, assignment)).calls()
    # The judge reads about as much as one pass does.
    model = context.models.verifier or context.models.default
    judging = (replace(call, model=model) for call in calls[::_PASSES_PER_JUDGING])
    return sum([await likely_usage(call, context.toolbox) for call in (*calls, *judging)], Usage())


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
    context = LensContext(repo, request, change, host)
    with budget_for(host):
        return await reply(context, question, conversation, finding)


def _context(repo: Repository, request: Request, assignment: Assignment, host: Host) -> LensContext:
    known = dict.fromkeys((*assignment.open_findings, *assignment.known_findings))
    return LensContext(repo, request, assignment.change, host, list(known))


async def _checked(context: LensContext, result: PassResult) -> tuple[PassResult, list[Candidate]]:
    """A pass is degraded if it has only proposals that could not be located."""
    if isinstance(result.outcome, Failed):
        context.fail(result.outcome.problem)
        return result, []
    names = [lens.name for lens in result.lenses]
    outcome = result.outcome
    found, unlocated = await to_candidates(context, outcome.value.findings, names, result.paths)
    if unlocated and not found:
        note = "; ".join(filter(None, (outcome.degraded, notice("ungrounded"))))
        result = replace(result, outcome=replace(outcome, degraded=note))
    return result, found
