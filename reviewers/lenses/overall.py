"""What the passes report besides findings: each lens's state, a summary, strengths and advice."""

from collections.abc import Sequence
from difflib import get_close_matches

from reviewers.lenses.catalog import Lens
from reviewers.lenses.context import Failed, LensContext
from reviewers.lenses.listing import without_spaces
from reviewers.lenses.outputs import FullReview
from reviewers.lenses.prompts import notice
from reviewers.lenses.quotes import locate_citation
from reviewers.lenses.run import WALKTHROUGH_FILES, PassResult, completed
from reviewers.source.lens_files import NATIVE
from reviewers.types.findings import ANALYZERS
from reviewers.types.report import LensRun, Step
from reviewers.types.stages import Assignment

_MAX_STRENGTHS = 2


def lens_runs(
    context: LensContext,
    assignment: Assignment,
    lenses: Sequence[Lens],
    results: Sequence[PassResult],
) -> tuple[LensRun, ...]:
    """Each lens's state for the report, including unknown lenses that the settings name."""
    rules, known = context.request.rules, [*(lens.name for lens in lenses), ANALYZERS, NATIVE]
    named = dict.fromkeys([*rules.lenses, *(name for rule in rules.paths for name in rule.lenses)])
    runs = [_lens_run(context, assignment, lens, results) for lens in lenses]
    for name in (name for name in named if name not in known):
        note = notice("no_such_lens", meant=get_close_matches(name, known, n=1))
        runs.append(LensRun(name=name, state="skipped", note=note))
    return tuple(runs)


def _lens_run(
    context: LensContext, assignment: Assignment, lens: Lens, results: Sequence[PassResult]
) -> LensRun:
    outcomes = [result.outcome for result in results if lens in result.lenses]
    if not outcomes:
        rules = context.request.rules
        switches = [rules.for_path(file.path).runs(lens.name) for file in assignment.files]
        on = any(switches) if switches else rules.lenses.get(lens.name, True)
        note = notice("nothing_to_read" if on else "switched_off")
        return LensRun(name=lens.name, state="skipped", note=note)
    notes = [notice("lens_cut") if lens.cut else "", context.shortfall]
    for outcome in outcomes:
        if isinstance(outcome, Failed):
            return LensRun(name=lens.name, state="failed", note=outcome.problem.code)
        notes.append(outcome.degraded)
    note = "; ".join(dict.fromkeys(filter(None, notes)))
    return LensRun(name=lens.name, state="degraded" if note else "ran", note=note)


def summary(results: Sequence[PassResult]) -> str:
    return next((value.summary for value in completed(results) if value.summary), "")


def _full_reviews(results: Sequence[PassResult]) -> list[FullReview]:
    return [value for value in completed(results) if isinstance(value, FullReview)]


def walkthrough(context: LensContext, results: Sequence[PassResult]) -> tuple[Step, ...]:
    remaining = set(context.sources.changed)
    if len(remaining) < WALKTHROUGH_FILES:
        return ()
    steps = []
    for group in (
        group for review in _full_reviews(results) for group in review.walkthrough if group.summary
    ):
        if paths := remaining & set(map(context.sources.resolve_path, group.paths)):
            steps.append(Step(paths=tuple(sorted(paths)), summary=group.summary))
            remaining -= paths
    return tuple(steps)


async def strengths(context: LensContext, results: Sequence[PassResult]) -> tuple[str, ...]:
    kept = []
    for strength in (
        each for review in _full_reviews(results) for each in review.strengths if each.text
    ):
        location = await locate_citation(context.sources, strength)
        if location and location[0] in context.sources.changed:
            kept.append(strength.text)
        else:
            context.drop_claim("strength", strength.path, strength.line, strength.text, "misquoted")
    return tuple(dict.fromkeys(kept))[:_MAX_STRENGTHS]


def advice(context: LensContext, results: Sequence[PassResult]) -> tuple[str, ...]:
    """Unmet acceptance criteria, if a linked issue really contains them."""
    issues = without_spaces(
        "".join(issue.text for issue in context.request.pull_context.issues)
    ).lower()
    real = {
        unmet.criterion: unmet.why
        for review in _full_reviews(results)
        for unmet in review.unmet
        if unmet.criterion and without_spaces(unmet.criterion).lower() in issues
    }
    return tuple(notice("unmet", criterion=criterion, why=why) for criterion, why in real.items())
