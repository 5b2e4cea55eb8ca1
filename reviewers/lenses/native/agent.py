"""Runs the native lens's agent for one review, and checks first that it can run."""

import asyncio
import json
import logging
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from reviewers.lenses.background import Background
from reviewers.lenses.context import LensContext, with_background
from reviewers.lenses.native.programs import PROGRAMS
from reviewers.lenses.native.proxy import Proxy, api_key
from reviewers.lenses.native.sandbox import PORT, Sandbox, private_folders
from reviewers.lenses.native.snapshot import Snapshot, empty_snapshot
from reviewers.lenses.prompts import notice, prompt
from reviewers.llm.call import Call, Outcome, S, schema
from reviewers.llm.errors import ModelError, without_keys
from reviewers.types.host import Progress
from templates import render

log = logging.getLogger(__name__)

_MAX_CONCURRENT_RUNS = 2
_TRIAL_SECONDS = 60
# An agent looks up one thing at a time, where a lens asks for several.
_ROUNDS_FACTOR = 2
_MAX_ERROR_BYTES = 2_000


class Unusable(Exception):
    """The agent cannot run here. `reason` names a macro in prompts/notices.md."""

    def __init__(self, reason: str, detail: str = "") -> None:
        self.reason, self.detail = reason, detail


class Agent:
    def __init__(self, context: LensContext, name: str, snapshot: Snapshot) -> None:
        self._context = context
        self._name = name
        self._program = PROGRAMS[name]
        self._snapshot = snapshot
        self._slots = asyncio.Semaphore(_MAX_CONCURRENT_RUNS)
        self._preparing = asyncio.Lock()
        self._prepared: Sandbox | Unusable | None = None

    async def ask(self, call: Call[S], background: Background) -> Outcome[S]:
        """If the agent cannot answer, the model does, and the outcome says so."""
        chosen = self._context.models.by_lens.get(call.stage, "")
        provider, _, model = chosen.partition(":")
        options = ("--model", model) if provider.startswith(self._program.provider.name) else ()

        async def runner(full_call: Call[S]) -> Outcome[S]:
            return await self._answer(full_call, options)

        own = replace(
            with_background(background.parts, call), model=" ".join((self._name, *options[1:]))
        )
        try:
            async with self._slots:
                return await self._context.caller.ask(own, runner)
        except Unusable as unusable:
            why = notice(unusable.reason, name=self._name)
        except ModelError as failure:
            log.warning("The native lens failed: %s", failure)
            why = notice("agent_failed", name=self._name)
        outcome = await self._context.ask(call, background)
        notes = notice("asked_directly", why=why), outcome.degraded
        return replace(outcome, degraded="; ".join(filter(None, notes)))

    async def _answer(self, call: Call[S], options: Sequence[str]) -> Outcome[S]:
        sandbox = await self._ready()
        rounds = call.rounds * _ROUNDS_FACTOR
        closing = prompt("agent", rounds=rounds, schema=json.dumps(schema(call.output_type)))
        question = "\n\n".join((call.instructions, *call.parts, closing))
        proxy = Proxy(
            self._program.provider, self._context.caller.budget, self._on_progress, rounds
        )
        async with sandbox.run((*self._program.arguments, *options)) as running:
            if running.listener is None:
                raise Unusable("no_sandbox")
            async with proxy.serving(running.listener):
                answer, error_output = await self._communicate(running.process, question)
        if proxy.cap_error:
            raise proxy.cap_error
        if running.process.returncode:
            raise ModelError("MODEL_UNAVAILABLE", without_keys(f"{self._name}: {error_output}"))
        try:
            value = call.output_type.parse(answer)
        except ValueError as error:
            raise ModelError("MODEL_BAD_OUTPUT", f"{self._name}: {error}") from None
        return Outcome(value, "" if self._snapshot.complete else notice("partial_snapshot"))

    async def _communicate(self, process: asyncio.subprocess.Process, text: str) -> tuple[str, str]:
        """Send the prompt. Returns the answer, and the last output for an error message."""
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
                    self._on_progress()
        await process.wait()
        return answer, (last or errors.result()).decode(errors="replace")

    async def _ready(self) -> Sandbox:
        """Prepare on first use, and only once, even if that fails."""
        async with self._preparing:
            self._prepared = self._prepared or await self._prepare()
        if isinstance(self._prepared, Unusable):
            raise self._prepared
        return self._prepared

    async def _prepare(self) -> Sandbox | Unusable:
        repo, sources = self._context.repo, self._context.sources
        private = await asyncio.to_thread(private_folders, repo.git.folder)
        try:
            sandbox = await prepare_sandbox(self._name, self._snapshot, private)
        except Unusable as unusable:
            if unusable.detail:
                log.warning("%s does not run in its sandbox: %s", self._name, unusable.detail)
            return unusable
        await self._snapshot.fill(
            repo, sources.head, sources.changed, sources.is_visible, self._on_progress
        )
        return sandbox

    def _on_progress(self) -> None:
        self._context.host.progress(Progress("pulse"))


@asynccontextmanager
async def open_agent(context: LensContext, name: str) -> AsyncIterator[Agent]:
    async with empty_snapshot() as snapshot:
        yield Agent(context, name, snapshot)


async def prepare_sandbox(name: str, snapshot: Snapshot, private: Sequence[Path]) -> Sandbox:
    """A sandbox in which the agent has passed a trial run. Raises Unusable."""
    program = PROGRAMS[name]
    if not (found := shutil.which(name)):
        raise Unusable("not_installed")
    if not api_key(program.provider):
        raise Unusable("no_key")
    if not (bwrap := shutil.which("bwrap")):
        raise Unusable("no_bubblewrap")
    files = {inside: snapshot.folder.with_name(Path(inside).name) for inside in program.files}
    for inside, file in files.items():
        file.write_text(render(program.files[inside], port=PORT))
    executable = await asyncio.to_thread(Path(found).resolve)
    sandbox = Sandbox(bwrap, executable, program.environment, snapshot.folder, files, private)
    try:
        async with asyncio.timeout(_TRIAL_SECONDS), sandbox.run(program.trial) as trial:
            _, errors = await trial.process.communicate(b"")
    except OSError as error:
        raise Unusable("no_sandbox", repr(error)) from None
    if trial.process.returncode:
        detail = errors[-_MAX_ERROR_BYTES:].decode(errors="replace")
        raise Unusable("no_sandbox", detail or f"exit status {trial.process.returncode}")
    return sandbox


async def _tail(stream: asyncio.StreamReader) -> bytes:
    tail = b""
    while chunk := await stream.read(65_536):
        tail = (tail + chunk)[-_MAX_ERROR_BYTES:]
    return tail
