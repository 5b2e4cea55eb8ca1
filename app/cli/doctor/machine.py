"""The programs that Ally runs, and the folder that it writes in."""

import asyncio
import re
import shutil
import tempfile
from pathlib import Path

from ruff import find_ruff_bin  # type: ignore[import-untyped]
from ty import find_ty_bin

from app.cli.doctor.results import Result, Results, note, ok, one_line, problem
from reviewers.analyzers.analyzer import AnalyzerError
from reviewers.analyzers.execution import run_tool
from reviewers.git.process import Git, GitError

# The first with `merge-tree --write-tree`.
OLDEST_GIT = (2, 38)
_LITTLE_ROOM = 1024**3


async def git() -> Results:
    with tempfile.TemporaryDirectory(prefix="ally-") as folder:
        program = Git.isolated(Path(folder))
        try:
            said = (await program.run("version")).decode()
        except GitError as error:
            yield problem("no_git", cause=one_line(error.problem.detail), oldest=OLDEST_GIT)
            return
        version = tuple(map(int, re.findall(r"\d+", said)[:3]))
        if version < OLDEST_GIT:
            yield problem("old_git", version=version, oldest=OLDEST_GIT)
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
    if free < _LITTLE_ROOM:
        return note("little_room", folder=folder, megabytes=free // 1024**2)
    return ok("folder", folder=folder, gigabytes=free // 1024**3, exists=nearest == folder)
