"""The model, and the native lens."""

import asyncio
import shutil
from pathlib import Path

from app.cli.doctor.results import Result, Results, note, ok, one_line, problem
from app.settings import Settings
from reviewers.llm import check_models, ping
from reviewers.types.problems import ReviewError
from templates import render


async def model(settings: Settings) -> Results:
    if (models := settings.models()) is None:
        yield ok("analyzers_only") if settings.model else note("no_model")
        return
    try:
        check_models(models)
        await ping(models)
    except ValueError as error:
        yield problem("unusable_model", cause=one_line(error))
    except ReviewError as error:
        name = "silent_model" if error.problem.transient else "refusing_model"
        yield problem(name, cause=one_line(error.problem.detail))
    else:
        yield ok("model", names=sorted(models.names))


async def native_lens(settings: Settings) -> Results:
    if name := settings.native_lens:
        yield await _native_lens(name) if settings.models() else problem("native_without_model")


async def _native_lens(name: str) -> Result:
    from reviewers.lenses.native.programs import PROGRAMS
    from reviewers.lenses.native.proxy import api_key
    from reviewers.lenses.native.sandbox import PORT, Sandbox, empty_snapshot

    agent = PROGRAMS[name]
    if not (program := shutil.which(name)):
        return problem("no_agent", name=name)
    if not api_key(agent.provider):
        return problem("no_agent_key", name=name, provider=agent.provider.name)
    if not (bwrap := shutil.which("bwrap")):
        return problem("no_bubblewrap", name=name)
    async with empty_snapshot() as snapshot:
        files = {inside: snapshot.folder.with_name(Path(inside).name) for inside in agent.files}
        for inside, file in files.items():
            file.write_text(render(agent.files[inside], port=PORT))
        confinement = Sandbox(bwrap, await asyncio.to_thread(Path(program).resolve), ())
        async with confinement.run(agent.trial, agent.environment, snapshot.folder, files) as trial:
            _, complaint = await trial.process.communicate(b"")
    if trial.process.returncode:
        return problem("unconfined", name=name, cause=one_line(complaint.decode(errors="replace")))
    return ok("native_lens", name=name)
