"""Checks what a review needs: git, the analyzers, the data folder and the model."""

import asyncio
import re
import shutil
import tempfile
from pathlib import Path

from ruff import find_ruff_bin  # type: ignore[import-untyped]
from ty import find_ty_bin

from app.doctor.results import Result, Results, note, ok, one_line, problem
from app.settings import Settings
from reviewers.analyzers.analyzer import AnalyzerError
from reviewers.analyzers.execution import run_tool
from reviewers.git.process import Git, GitError
from reviewers.llm import check_models, ping
from reviewers.types.problems import ReviewError

# The first with `merge-tree --write-tree`.
MIN_GIT = (2, 38)
_LOW_DISK_BYTES = 1024**3


async def git() -> Results:
    with tempfile.TemporaryDirectory(prefix="ally-") as folder:
        program = Git.isolated(Path(folder))
        try:
            output = (await program.run("version")).decode()
        except GitError as error:
            yield problem("no_git", cause=one_line(error.problem.detail), oldest=MIN_GIT)
            return
        version = tuple(map(int, re.findall(r"\d+", output)[:3]))
        if version < MIN_GIT:
            yield problem("old_git", version=version, oldest=MIN_GIT)
            return
        try:
            # The helper for HTTPS is a program of its own. This question needs no network.
            await program.run("remote-https", "origin", "https://host.invalid", stdin=b"\n")
        except GitError as error:
            yield problem("no_https", cause=one_line(error.problem.detail))
        else:
            yield ok("git", version=version)


async def analyzers() -> Results:
    for name, find in (("ruff", find_ruff_bin), ("ty", find_ty_bin)):
        try:
            version = await run_tool([find(), "--version"], {})
        except (OSError, AnalyzerError) as error:
            yield problem("no_analyzer", name=name, cause=one_line(error))
        else:
            yield ok("analyzer", version=one_line(version.decode()))


async def data_folder(folder: Path) -> Results:
    yield await asyncio.to_thread(_data_folder, folder)


def _data_folder(folder: Path) -> Result:
    try:
        nearest = next(it for it in (folder, *folder.parents) if it.exists())
        with tempfile.TemporaryFile(dir=nearest):
            free = shutil.disk_usage(nearest).free
    except OSError as error:
        return problem("unwritable", folder=folder, cause=error.strerror)
    if free < _LOW_DISK_BYTES:
        return note("little_room", folder=folder, megabytes=free // 1024**2)
    return ok("folder", folder=folder, gigabytes=free // 1024**3, exists=nearest == folder)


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
    from reviewers.lenses.native.agent import Unusable, prepare_sandbox
    from reviewers.lenses.native.programs import PROGRAMS
    from reviewers.lenses.native.snapshot import empty_snapshot

    try:
        async with empty_snapshot() as snapshot:
            await prepare_sandbox(name, snapshot, private=())
    except Unusable as unusable:
        return {
            "not_installed": problem("no_agent", name=name),
            "no_key": problem("no_agent_key", name=name, provider=PROGRAMS[name].provider.name),
            "no_bubblewrap": problem("no_bubblewrap", name=name),
            "no_sandbox": problem("unconfined", name=name, cause=one_line(unusable.detail)),
        }[unusable.reason]
    return ok("native_lens", name=name)
