"""What the passes say besides findings, and what is truthfully said of the passes."""

from collections.abc import Sequence
from difflib import get_close_matches

from reviewers.lenses.candidates import cited
from reviewers.lenses.catalog import NATIVE, Lens
from reviewers.lenses.desk import Desk, Failed
from reviewers.lenses.outputs import Findings, Survey
from reviewers.lenses.passes import WALKTHROUGH_FILES, Result
from reviewers.lenses.prompting import notice
from reviewers.lenses.quotes import squeezed
from reviewers.types.findings import ANALYZERS
from reviewers.types.report import LensRun, Step
from reviewers.types.stages import Assignment

_MAX_STRENGTHS = 2


def lens_runs(
    desk: Desk, assignment: Assignment, lenses: Sequence[Lens], results: Sequence[Result]
) -> tuple[LensRun, ...]:
    """Also one for each name in the settings that no lens has."""
    rules, known = desk.request.rules, [*(lens.name for lens in lenses), ANALYZERS, NATIVE]
    named = dict.fromkeys([*rules.lenses, *(name for rule in rules.paths for name in rule.lenses)])
    runs = [_run(desk, assignment, lens, results) for lens in lenses]
    for name in (name for name in named if name not in known):
        note = notice("no_such_lens", meant=get_close_matches(name, known, n=1))
        runs.append(LensRun(name=name, state="skipped", note=note))
    return tuple(runs)


def _run(desk: Desk, assignment: Assignment, lens: Lens, results: Sequence[Result]) -> LensRun:
    outcomes = [result.outcome for result in results if lens in result.lenses]
    if not outcomes:
        rules = desk.request.rules
        switches = [rules.for_path(file.path).runs(lens.name) for file in assignment.files]
        on = any(switches) if switches else rules.lenses.get(lens.name, True)
        note = notice("nothing_to_read" if on else "switched_off")
        return LensRun(name=lens.name, state="skipped", note=note)
    notes = [notice("lens_cut")] if lens.cut else []
    for outcome in outcomes:
        if isinstance(outcome, Failed):
            return LensRun(name=lens.name, state="failed", note=outcome.problem.code)
        notes.append(outcome.degraded)
    note = "; ".join(dict.fromkeys(filter(None, notes)))
    return LensRun(name=lens.name, state="degraded" if note else "ran", note=note)


def _completed(results: Sequence[Result]) -> list[Findings]:
    return [result.outcome.value for result in results if not isinstance(result.outcome, Failed)]


def summary(results: Sequence[Result]) -> str:
    return next((value.summary for value in _completed(results) if value.summary), "")


def surveys(results: Sequence[Result]) -> list[Survey]:
    return [value for value in _completed(results) if isinstance(value, Survey)]


def walkthrough(desk: Desk, surveys: Sequence[Survey]) -> tuple[Step, ...]:
    untold = set(desk.sources.changed)
    if len(untold) < WALKTHROUGH_FILES:
        return ()
    steps = []
    for group in (group for survey in surveys for group in survey.walkthrough if group.summary):
        if paths := untold & set(map(desk.sources.spelling, group.paths)):
            steps.append(Step(paths=tuple(sorted(paths)), summary=group.summary))
            untold -= paths
    return tuple(steps)


async def strengths(desk: Desk, surveys: Sequence[Survey]) -> tuple[str, ...]:
    kept = []
    for strength in (each for survey in surveys for each in survey.strengths if each.text):
        place = await cited(desk.sources, strength)
        if place and place[0] in desk.sources.changed:
            kept.append(strength.text)
        else:
            desk.drop_claim("strength", strength.path, strength.line, strength.text, "misquoted")
    return tuple(dict.fromkeys(kept))[:_MAX_STRENGTHS]


def advice(desk: Desk, surveys: Sequence[Survey]) -> tuple[str, ...]:
    """Only for criteria that a linked issue really has."""
    issues = squeezed("".join(issue.text for issue in desk.request.pull_context.issues)).lower()
    real = {
        unmet.criterion: unmet.why
        for survey in surveys
        for unmet in survey.unmet
        if unmet.criterion and squeezed(unmet.criterion).lower() in issues
    }
    return tuple(notice("unmet", criterion=criterion, why=why) for criterion, why in real.items())
