"""The user's checkout, which is only ever read. All writing goes to a scratch repository."""

import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from reviewers.git import disk
from reviewers.git.objects import Objects
from reviewers.git.process import INERT_CONFIG, INERT_ENV, Git, GitError
from reviewers.git.remote import FETCH_OPTIONS
from reviewers.git.repository import Repository

_GIT_PATHS = ("objects", "index", "shallow", "info")
# The user's git starts ssh and credential helpers, which need their environment but not these.
_OWN_KEYS = re.compile(r"^(?:ALLY|ANTHROPIC|OPENAI)_|_API_KEY$|_BEDROCK$", re.IGNORECASE)


class CannotReview(Exception):
    """Its message is one line that names the cause."""


@dataclass(frozen=True, slots=True)
class Checkout:
    git: Git
    """The user's own, with their configuration."""
    config: Mapping[str, str]
    git_dir: Path
    paths: Mapping[str, Path]
    """Where git keeps each of _GIT_PATHS. A linked worktree shares some with the main one."""
    top: Path | None
    """None in a bare repository."""
    object_format: str

    async def resolve(self, revs: Collection[str]) -> dict[str, str]:
        objects = Objects(self.git, None)
        try:
            found = await objects.find(f"{rev}^{{commit}}" for rev in revs)
        finally:
            await objects.close()
        return {name.removesuffix("^{commit}"): commit.id for name, commit in found.items()}

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator[Repository]:
        """A repository that borrows the checkout's objects, and none of its configuration."""
        with tempfile.TemporaryDirectory(prefix="ally-") as name:
            folder = Path(name)
            self._lay_out(folder)
            promisor = self._promisor()

            async def backfill(blobs: Collection[str]) -> None:
                git = self.git.using(
                    {"fetch.negotiationAlgorithm": "noop"},
                    {"GIT_OBJECT_DIRECTORY": str(folder / "objects")},
                )
                command = ("fetch", *FETCH_OPTIONS, "--filter=blob:none", "--", promisor or "")
                await git.run(*command, stdin="\n".join(blobs).encode())

            async with Repository(folder, backfill=backfill if promisor else None) as repo:
                yield repo

    def _lay_out(self, folder: Path) -> None:
        disk.lay_out(folder, self.object_format)
        (folder / "objects/info/alternates").write_bytes(bytes(self.paths["objects"]) + b"\n")
        if self.paths["shallow"].exists():
            shutil.copyfile(self.paths["shallow"], folder / "shallow")

    def _promisor(self) -> str | None:
        """The remote that a partial clone gets its missing blobs from."""
        for key, value in self.config.items():
            if key.startswith("remote.") and key.endswith(".promisor") and value == "true":
                return key.removeprefix("remote.").removesuffix(".promisor")
        return None


async def find_checkout(folder: Path) -> Checkout:
    env = {name: value for name, value in os.environ.items() if not _OWN_KEYS.search(name)}
    git = Git(folder, env | INERT_ENV, INERT_CONFIG)
    try:
        output = await git.run(
            *("rev-parse", "--show-object-format", "--is-inside-work-tree", "--absolute-git-dir"),
            *(part for name in _GIT_PATHS for part in ("--git-path", name)),
            "--show-cdup",
        )
    except GitError as error:
        if "not a git repository" in error.problem.detail:
            raise CannotReview(
                "Run this inside a git checkout, or give a pull request's URL."
            ) from None
        raise
    object_format, inside, git_dir, *lines = os.fsdecode(output).split("\n")
    settings = os.fsdecode(await git.run("config", "-z", "--list")).split("\0")
    return Checkout(
        git=git,
        config=dict(_setting(entry) for entry in settings if entry),
        git_dir=Path(git_dir),
        paths={name: folder / path for name, path in zip(_GIT_PATHS, lines, strict=False)},
        top=(folder / lines[len(_GIT_PATHS)]).resolve() if inside == "true" else None,
        object_format=object_format,
    )


def _setting(entry: str) -> tuple[str, str]:
    key, has_value, value = entry.partition("\n")
    return key, value if has_value else "true"
