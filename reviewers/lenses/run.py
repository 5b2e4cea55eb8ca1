"""Runs the lenses over the assigned files, and collects what they report besides findings."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from importlib import import_module
from typing import Self

from reviewers.lenses.background import Background
from reviewers.lenses.candidates import locate_citation
from reviewers.lenses.catalog import Lens, catalog
from reviewers.lenses.context import (
    Failed,
    LensContext,
    split_on_overflow,
    with_background,
)
from reviewers.lenses.listing import (
    Section,
    diff_sections,
    display_path,
    listing,
    without_spaces,
)
from reviewers.lenses.outputs import Findings, FullReview
from reviewers.lenses.plan import Batch, Pass, halves, plan
from reviewers.lenses.prompts import clip, notice, prompt
from reviewers.lenses.schedule import Schedule
from reviewers.lenses.uses import Related
from reviewers.llm.call import Call, Outcome
from reviewers.source.lens_files import NATIVE
from reviewers.tasks import run_all
from reviewers.types.change import FileChange
from reviewers.types.findings import ANALYZERS
from reviewers.types.report import LensRun, Step
from reviewers.types.stages import Assignment

_WALKTHROUGH_FILES = 10
_OTHERS_SIZE = 1_500

_Ask = Callable[[Call[Findings], Background], Awaitable[Outcome[Findings]]]

_MAX_STRENGTHS = 2


@dataclass(frozen=True, slots=True)
class PassResult:
    """The outcome of one pass over some files."""

    lenses: tuple[Lens, ...]
    paths: frozenset[str]
    outcome: Outcome[Findings] | Failed


@dataclass(frozen=True, slots=True)
class Passes:
    context: LensContext
    follow_up: bool
    lenses: Sequence[Lens]
    files: Sequence[FileChange]
    batches: Sequence[Batch]
    schedule: Schedule

    @classmethod
    async def prepare(cls, context: LensContext, assignment: Assignment) -> Self:
        sources, request = context.sources, context.request
        files = sources.visible(assignment.files)
        lenses = await catalog(context.repo, request)
        sections = await diff_sections(sources, files)
        batches = await asyncio.to_thread(plan, sections, lenses, request.rules, context.models)
        schedule = Schedule(context, batches)
        await schedule.prepare()
        return cls(context, assignment.follow_up, lenses, files, batches, schedule)

    async def run(self) -> list[PassResult]:
        async with self._native() as native:
            done = await self.schedule.run(partial(self._read_batch, native=native), _proposals)
        return [
            result
            for batch, results in zip(self.batches, done, strict=True)
            for result in (_unread(batch, results) if isinstance(results, Failed) else results)
        ]

    async def calls(self) -> list[Call[Findings]]:
        """The calls that `run` starts with."""
        calls = []
        for batch in self.batches:
            background, code_text = await self._shared(batch)
            calls += [
                with_background(background.parts, self._call(batch, p, code_text))
                for p in batch.passes
            ]
        return calls

    @asynccontextmanager
    async def _native(self) -> AsyncIterator[_Ask]:
        """The function that runs the native lens's calls."""
        if not (name := self.context.models.native):
            yield self.context.ask
            return
        await asyncio.to_thread(import_module, "reviewers.lenses.native.agent")
        from reviewers.lenses.native.agent import open_agent

        async with open_agent(self.context, name) as agent:
            yield agent.ask

    async def _shared(self, batch: Batch) -> tuple[Background, str]:
        background = await self.context.background({section.path for section in batch.sections})
        related = await self.context.related.of(self.files, batch.sections)
        return background, await asyncio.to_thread(self._code_text, batch.sections, related)

    async def _read_batch(self, batch: Batch, native: _Ask) -> list[PassResult]:
        background, code_text = await self._shared(batch)
        cached = {each.model: asyncio.Event() for each in batch.passes}
        leaders = {each.model: each for each in reversed(batch.passes)}

        async def read(each: Pass) -> list[PassResult]:
            ask = native if each.lenses[0].name == NATIVE else self.context.ask

            async def attempt(sections: Sequence[Section]) -> Outcome[Findings]:
                # A part of a batch that did not fit has no room for related code.
                whole = sections is batch.sections
                shown = code_text if whole else self._code_text(sections, Related("", ""))
                call = replace(self._call(batch, each, shown), on_delta=cached[each.model].set)
                outcome = await ask(call, background)
                if background.cut and not outcome.degraded:
                    return replace(outcome, degraded=notice("guidelines_cut"))
                return outcome

            # A provider caches a prompt only once it has begun to answer it.
            if each is not leaders[each.model]:
                await cached[each.model].wait()
            parts = await split_on_overflow(batch.sections, attempt, halves)
            cached[each.model].set()
            return [
                PassResult(each.lenses, frozenset(section.path for section in sections), outcome)
                for sections, outcome in parts
            ]

        return [result for part in await run_all(map(read, batch.passes)) for result in part]

    def _code_text(self, sections: Sequence[Section], related: Related) -> str:
        paths = dict.fromkeys(section.path for section in sections)
        others = (
            () if self.follow_up else (p for p in self.context.sources.changed if p not in paths)
        )
        return prompt(
            "diff",
            diff=listing(sections),
            related=related,
            others=clip("\n".join(map(display_path, others)), _OTHERS_SIZE),
        )

    def _call(self, batch: Batch, each: Pass, code_text: str) -> Call[Findings]:
        task = prompt(
            "review",
            lenses=each.lenses,
            partial=self.follow_up or len(self.batches) > 1,
            follow_up=self.follow_up,
            first_pass=each is batch.passes[0],
            first_batch=batch is self.batches[0],
            issues=self.context.request.pull_context.issues,
            walkthrough=len(self.context.sources.changed) >= _WALKTHROUGH_FILES,
        )
        stage = ", ".join(lens.name for lens in each.lenses)
        # The schema precedes the prompt in a provider's cache, so all passes share one.
        output_type: type[Findings] = Findings if self.follow_up else FullReview
        call = self.context.new_call(stage, output_type, code_text, task, effort=batch.effort)
        return replace(call, model=each.model)


def _proposals(results: Sequence[PassResult]) -> int:
    return sum(len(value.findings) for value in _completed(results))


def _unread(batch: Batch, failed: Failed) -> list[PassResult]:
    paths = frozenset(section.path for section in batch.sections)
    return [PassResult(each.lenses, paths, failed) for each in batch.passes]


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


def _completed(results: Sequence[PassResult]) -> list[Findings]:
    return [result.outcome.value for result in results if not isinstance(result.outcome, Failed)]


def summary(results: Sequence[PassResult]) -> str:
    return next((value.summary for value in _completed(results) if value.summary), "")


def _full_reviews(results: Sequence[PassResult]) -> list[FullReview]:
    return [value for value in _completed(results) if isinstance(value, FullReview)]


def walkthrough(context: LensContext, results: Sequence[PassResult]) -> tuple[Step, ...]:
    remaining = set(context.sources.changed)
    if len(remaining) < _WALKTHROUGH_FILES:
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
