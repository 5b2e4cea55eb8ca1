"""A checkout's files and changes, as the description check asks for them.

Most descriptions need no git at all, so that code is loaded only when one does.
"""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from app.features.description.model import OpenPull
from reviewers.types.problems import ReviewError

if TYPE_CHECKING:
    from reviewers.git.repository import Repository
    from reviewers.types.change import Change


class CannotCheck(Exception):
    """Its message names the cause."""


@dataclass(frozen=True, slots=True)
class LocalEntry:
    name: str
    path: str
    type: str
    size: int


class CheckoutFiles:
    def __init__(self, root: Path) -> None:
        self._root = root

    async def list(self, path: str) -> Sequence[LocalEntry]:
        found = sorted((self._root / path).glob("*"))
        # As on GitHub, a link counts only if it leads to a file in the repository.
        inside = (it for it in found if it.exists() and it.resolve().is_relative_to(self._root))
        return [
            LocalEntry(
                it.name,
                it.relative_to(self._root).as_posix(),
                "file" if it.is_file() else "dir",
                it.stat().st_size,
            )
            for it in inside
        ]

    async def text(self, entry: LocalEntry) -> str:
        return (self._root / entry.path).read_text("utf-8-sig", errors="replace")

    def url(self, entry: LocalEntry) -> str:
        return ""


class CheckoutFacts:
    """The working tree against the default branch, as `ally review` sees it."""

    def __init__(
        self, root: Path, base: str | None, stack: AsyncExitStack, *, needed: bool, leave_out: Path
    ) -> None:
        self._root = root
        self._base = base
        self._stack = stack
        self._needed = needed
        self._leave_out = leave_out.resolve()
        self._opened: tuple[Repository, Change] | None = None

    async def head(self) -> str | None:
        return await self._ask_git("rev-parse", "--quiet", "--verify", "HEAD") or None

    async def branch(self) -> str:
        return await self._ask_git("symbolic-ref", "--quiet", "--short", "HEAD")

    async def changed(self) -> Mapping[str, bool] | None:
        from app.cli.local.subject import CannotReview

        try:
            _, change = await self._open()
        except (CannotReview, ReviewError) as error:
            if self._needed:
                raise CannotCheck(f"The changed files cannot be listed. {error}") from error
            return None
        files = (file for file in change.files if self._root / file.path != self._leave_out)
        return {file.path: file.status != "deleted" for file in files}

    async def versions(self, path: str) -> tuple[str, str]:
        repo, change = await self._open()
        return await repo.text(change.base, path) or "", await repo.text(change.head, path) or ""

    async def open_pulls(self) -> Sequence[OpenPull]:
        return ()

    async def _open(self) -> "tuple[Repository, Change]":
        from app.cli.local.changes import open_checkout

        if self._opened is None:
            if not (self._root / ".git").exists():
                raise ReviewError("GIT_FAILED", "this is not a git checkout")
            opening = open_checkout(self._root, base=self._base, head=None, staged=False)
            subject = await self._stack.enter_async_context(opening)
            self._opened = subject.repo, await subject.repo.change(subject.base, subject.head)
        return self._opened

    async def _ask_git(self, *arguments: str) -> str:
        """Empty outside a checkout, on no branch, or before the first commit."""
        from app.cli.local.checkout import find_checkout
        from app.cli.local.subject import CannotReview

        try:
            checkout = await find_checkout(self._root)
            return (await checkout.git.run(*arguments)).decode(errors="replace").strip()
        except (CannotReview, ReviewError):
            return ""
