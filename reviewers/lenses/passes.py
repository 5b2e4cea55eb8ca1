"""Runs the lenses over the assigned files."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Self

from reviewers.git.repository import Match
from reviewers.lenses.background import Background
from reviewers.lenses.batching import halves
from reviewers.lenses.catalog import NATIVE, Lens, catalog
from reviewers.lenses.context import callers, diff_pieces
from reviewers.lenses.desk import TOOL_ROUNDS, Desk, Failed, after, in_parts, together
from reviewers.lenses.listing import Piece, listing, spelled
from reviewers.lenses.outputs import Findings, Survey
from reviewers.lenses.plan import Batch, Pass, plan
from reviewers.lenses.prompting import clip, notice, prompt
from reviewers.lenses.tools import match_rows
from reviewers.llm.call import Call, Outcome
from reviewers.types.change import FileChange
from reviewers.types.stages import Assignment

WALKTHROUGH_FILES = 10
_CALLERS_SIZE = 4_000
_OTHERS_SIZE = 1_500

_Ask = Callable[[Call[Findings], Background], Awaitable[Outcome[Findings]]]


@dataclass(frozen=True, slots=True)
class Result:
    """What came of one pass over some files."""

    lenses: tuple[Lens, ...]
    paths: frozenset[str]
    outcome: Outcome[Findings] | Failed


@dataclass(frozen=True, slots=True)
class Passes:
    desk: Desk
    follow_up: bool
    lenses: Sequence[Lens]
    files: Sequence[FileChange]
    batches: Sequence[Batch]
    callers: Mapping[str, Sequence[Match]]

    @classmethod
    async def prepare(cls, desk: Desk, assignment: Assignment) -> Self:
        sources, request = desk.sources, desk.request
        files = sources.visible(assignment.files)
        lenses = await catalog(desk.repo, request.trusted, native=bool(desk.models.native))
        pieces = await diff_pieces(sources, files)
        batches = plan(pieces, lenses, request.rules, desk.models)
        uses = await callers(sources, files)
        return cls(desk, assignment.follow_up, lenses, files, batches, uses)

    async def run(self) -> list[Result]:
        async with self._native() as native:
            done = await together(self._read_batch(batch, native) for batch in self.batches)
        return [result for results in done for result in results]

    async def calls(self) -> list[Call[Findings]]:
        """The calls that `run` starts with."""
        calls = []
        for batch in self.batches:
            setting, material = await self._shared(batch)
            calls += [after(setting.text, self._call(batch, p, material)) for p in batch.passes]
        return calls

    @asynccontextmanager
    async def _native(self) -> AsyncIterator[_Ask]:
        """Who answers for the native lens."""
        if not (name := self.desk.models.native):
            yield self.desk.ask
            return
        await asyncio.to_thread(import_module, "reviewers.lenses.native.agent")
        from reviewers.lenses.native.agent import engaged

        async with engaged(self.desk, name) as agent:
            yield agent.ask

    async def _shared(self, batch: Batch) -> tuple[Background, str]:
        setting = await self.desk.background({piece.path for piece in batch.pieces})
        return setting, await asyncio.to_thread(self._material, batch.pieces)

    async def _read_batch(self, batch: Batch, native: _Ask) -> list[Result]:
        setting, material = await self._shared(batch)
        cached = {each.model: asyncio.Event() for each in batch.passes}
        leaders = {each.model: each for each in reversed(batch.passes)}

        async def read(each: Pass) -> list[Result]:
            ask = native if each.lenses[0].name == NATIVE else self.desk.ask

            async def attempt(pieces: Sequence[Piece]) -> Outcome[Findings]:
                shown = material if pieces is batch.pieces else self._material(pieces)
                call = replace(self._call(batch, each, shown), on_delta=cached[each.model].set)
                outcome = await ask(call, setting)
                if setting.cut and not outcome.degraded:
                    return replace(outcome, degraded=notice("guidelines_cut"))
                return outcome

            # A provider caches a prompt only once it has begun to answer it.
            if each is not leaders[each.model]:
                await cached[each.model].wait()
            parts = await in_parts(batch.pieces, attempt, halves)
            cached[each.model].set()
            return [
                Result(each.lenses, frozenset(piece.path for piece in pieces), outcome)
                for pieces, outcome in parts
            ]

        return [result for part in await together(map(read, batch.passes)) for result in part]

    def _material(self, pieces: Sequence[Piece]) -> str:
        paths = dict.fromkeys(piece.path for piece in pieces)
        uses = dict.fromkeys(match for path in paths for match in self.callers.get(path, ()))
        others = () if self.follow_up else (p for p in self.desk.sources.changed if p not in paths)
        return prompt(
            "diff",
            diff=listing(pieces),
            callers=clip("\n".join(match_rows(uses)), _CALLERS_SIZE),
            others=clip("\n".join(map(spelled, others)), _OTHERS_SIZE),
        )

    def _call(self, batch: Batch, each: Pass, material: str) -> Call[Findings]:
        task = prompt(
            "review",
            lenses=each.lenses,
            partial=self.follow_up or len(self.batches) > 1,
            follow_up=self.follow_up,
            leads=each is batch.passes[0],
            whole=batch is self.batches[0],
            issues=self.desk.request.pull_context.issues,
            walkthrough=len(self.desk.sources.changed) >= WALKTHROUGH_FILES,
        )
        stage = ", ".join(lens.name for lens in each.lenses)
        # The schema precedes the prompt in a provider's cache, so all passes share one.
        shape: type[Findings] = Findings if self.follow_up else Survey
        call = self.desk.call(stage, shape, material, task)
        return replace(call, model=each.model, rounds=TOOL_ROUNDS[batch.effort])
