"""One review's use of the agent: whether it can run, and its runs."""

import asyncio
import json
import logging
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from reviewers.lenses.background import Background
from reviewers.lenses.desk import Desk, after
from reviewers.lenses.native.confinement import PORT, Confinement, Running, private_folders
from reviewers.lenses.native.gateway import Gateway, key_of
from reviewers.lenses.native.programs import PROGRAMS
from reviewers.lenses.native.snapshot import Snapshot, empty_snapshot
from reviewers.lenses.prompting import notice, prompt
from reviewers.llm.call import Call, Outcome, S
from reviewers.llm.failures import ModelFailure, without_keys
from reviewers.llm.shapes import schema
from reviewers.types.host import Progress
from templates import render

log = logging.getLogger(__name__)

_RUNS_AT_ONCE = 2
_TRIAL_SECONDS = 60
# An agent looks up one thing at a time, where a lens asks for several.
_ROUNDS_FACTOR = 2
_COMPLAINT_BYTES = 2_000


class _Unusable(Exception):
    """Holds the name of the notice that says why."""


class Agent:
    def __init__(self, desk: Desk, name: str, snapshot: Snapshot) -> None:
        self._desk = desk
        self._name = name
        self._program = PROGRAMS[name]
        self._snapshot = snapshot
        self._files: dict[str, Path] = {}
        self._slots = asyncio.Semaphore(_RUNS_AT_ONCE)
        self._preparing = asyncio.Lock()
        self._prepared: Confinement | _Unusable | None = None

    async def ask(self, call: Call[S], setting: Background) -> Outcome[S]:
        """If the agent cannot answer, the model does, and the outcome says so."""
        chosen = self._desk.models.by_lens.get(call.stage, "")
        provider, _, model = chosen.partition(":")
        options = ("--model", model) if provider.startswith(self._program.provider.name) else ()

        async def work(whole: Call[S]) -> Outcome[S]:
            return await self._answer(whole, options)

        own = replace(after(setting.text, call), model=" ".join((self._name, *options[1:])))
        try:
            async with self._slots:
                return await self._desk.caller.ask(own, work)
        except _Unusable as unusable:
            why = notice(str(unusable), name=self._name)
        except ModelFailure as failure:
            log.warning("The native lens failed: %s", failure)
            why = notice("agent_failed", name=self._name)
        outcome = await self._desk.ask(call, setting)
        notes = notice("asked_directly", why=why), outcome.degraded
        return replace(outcome, degraded="; ".join(filter(None, notes)))

    async def _answer(self, call: Call[S], options: Sequence[str]) -> Outcome[S]:
        confinement = await self._ready()
        rounds = call.rounds * _ROUNDS_FACTOR
        closing = prompt("agent", rounds=rounds, schema=json.dumps(schema(call.shape)))
        question = "\n\n".join((call.instructions, *call.parts, closing))
        gateway = Gateway(self._program.provider, self._desk.caller.purse, self._pulse, rounds)
        async with self._start(confinement, (*self._program.arguments, *options)) as running:
            if running.door is None:
                raise _Unusable("unconfined")
            async with gateway.serving(running.door):
                answer, complaint = await self._converse(running.process, question)
        if gateway.refusal:
            raise gateway.refusal
        if running.process.returncode:
            raise ModelFailure("MODEL_UNAVAILABLE", without_keys(f"{self._name}: {complaint}"))
        try:
            value = call.shape.parse(answer)
        except ValueError as error:
            raise ModelFailure("MODEL_BAD_OUTPUT", f"{self._name}: {error}") from None
        return Outcome(value, "" if self._snapshot.whole else notice("partial_snapshot"))

    async def _converse(self, process: asyncio.subprocess.Process, text: str) -> tuple[str, str]:
        """Its answer, and its last words on any failure."""
        assert process.stdin and process.stdout and process.stderr
        process.stdin.write(text.encode())
        process.stdin.close()
        answer, last = "", b""
        async with asyncio.TaskGroup() as group:
            errors = group.create_task(_tail(process.stderr))
            while not process.stdout.at_eof():
                with suppress(ValueError, AttributeError):
                    last = await process.stdout.readline() or last
                    answer = self._program.answer(json.loads(last)) or answer
                    self._pulse()
        await process.wait()
        return answer, (last or errors.result()).decode(errors="replace")

    async def _ready(self) -> Confinement:
        async with self._preparing:
            try:
                self._prepared = self._prepared or await self._prepare()
            except _Unusable as unusable:
                self._prepared = unusable
        if isinstance(self._prepared, _Unusable):
            raise self._prepared
        return self._prepared

    async def _prepare(self) -> Confinement:
        if not (program := shutil.which(self._name)):
            raise _Unusable("not_installed")
        if not key_of(self._program.provider):
            raise _Unusable("no_key")
        if not (bwrap := shutil.which("bwrap")):
            raise _Unusable("unconfined")
        repo, sources = self._desk.repo, self._desk.sources
        for inside, template in self._program.files.items():
            self._files[inside] = self._snapshot.folder.with_name(Path(inside).name)
            self._files[inside].write_text(render(template, port=PORT))
        confinement = await asyncio.to_thread(
            lambda: Confinement(bwrap, Path(program).resolve(), private_folders(repo.git.folder))
        )
        await self._try_out(confinement)
        await self._snapshot.fill(repo, sources.head, sources.changed, sources.is_open, self._pulse)
        return confinement

    async def _try_out(self, confinement: Confinement) -> None:
        try:
            async with (
                asyncio.timeout(_TRIAL_SECONDS),
                self._start(confinement, self._program.trial) as running,
            ):
                _, errors = await running.process.communicate(b"")
        except OSError as error:
            complaint = repr(error)
        else:
            if running.process.returncode == 0:
                return
            complaint = errors[-_COMPLAINT_BYTES:].decode(errors="replace")
        log.warning("%s does not run in its confinement: %s", self._name, complaint)
        raise _Unusable("unconfined")

    def _start(
        self, confinement: Confinement, arguments: Sequence[str]
    ) -> AbstractAsyncContextManager[Running]:
        environment = self._program.environment
        return confinement.run(arguments, environment, self._snapshot.folder, self._files)

    def _pulse(self) -> None:
        self._desk.host.progress(Progress("pulse"))


@asynccontextmanager
async def engaged(desk: Desk, name: str) -> AsyncIterator[Agent]:
    async with empty_snapshot() as snapshot:
        yield Agent(desk, name, snapshot)


async def _tail(stream: asyncio.StreamReader) -> bytes:
    tail = b""
    while chunk := await stream.read(65_536):
        tail = (tail + chunk)[-_COMPLAINT_BYTES:]
    return tail
