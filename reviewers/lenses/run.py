"""Runs the lenses over the assigned files."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Self

from reviewers.lenses.background import Background
from reviewers.lenses.catalog import Lens, catalog
from reviewers.lenses.context import Failed, LensContext, split_on_overflow, with_background
from reviewers.lenses.listing import Section, diff_sections, display_path, listing
from reviewers.lenses.outputs import Findings, FullReview
from reviewers.lenses.plan import Batch, Pass, halves, plan
from reviewers.lenses.prompts import clip, notice, prompt
from reviewers.lenses.schedule import Schedule
from reviewers.lenses.uses import Related
from reviewers.llm.call import Call, Outcome
from reviewers.source.lens_files import NATIVE
from reviewers.tasks import run_all, run_both
from reviewers.types.change import FileChange
from reviewers.types.stages import Assignment

WALKTHROUGH_FILES = 10
_OTHERS_SIZE = 1_500

_Ask = Callable[[Call[Findings], Background], Awaitable[Outcome[Findings]]]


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
        background, related = await run_both(
            self.context.background({section.path for section in batch.sections}),
            self.context.related.of(self.files, batch.sections),
        )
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
            walkthrough=len(self.context.sources.changed) >= WALKTHROUGH_FILES,
        )
        stage = ", ".join(lens.name for lens in each.lenses)
        # The schema precedes the prompt in a provider's cache, so all passes share one.
        output_type: type[Findings] = Findings if self.follow_up else FullReview
        call = self.context.new_call(stage, output_type, code_text, task, effort=batch.effort)
        return replace(call, model=each.model)


def _proposals(results: Sequence[PassResult]) -> int:
    return sum(len(value.findings) for value in completed(results))


def _unread(batch: Batch, failed: Failed) -> list[PassResult]:
    paths = frozenset(section.path for section in batch.sections)
    return [PassResult(each.lenses, paths, failed) for each in batch.passes]


def completed(results: Sequence[PassResult]) -> list[Findings]:
    return [result.outcome.value for result in results if not isinstance(result.outcome, Failed)]
