"""One run of `ally check`. Most descriptions need no git, so that code is loaded on demand."""

import asyncio
import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from app.cli.terminal import crashed, fail, print_result, printable
from app.config.load import checkout_root, load_checkout
from app.features.description.check import check, exemption
from app.features.description.discovery import (
    MAX_BYTES,
    TemplateError,
    TemplateFile,
    find_templates,
)
from app.features.description.model import OpenPull, Result, Submission
from reviewers.types.problems import ReviewError
from templates import render

if TYPE_CHECKING:
    from reviewers.git.repository import Repository
    from reviewers.types.change import Change


PASSED, PROBLEMS = 0, 1
MAX_CHARACTERS = 65_536
"""GitHub refuses a longer description."""


class CannotCheck(Exception):
    """Its message names the cause."""


def run_check(
    body: Path, template: Path | None, title: str | None, base: str | None, form: str
) -> int:
    try:
        result = asyncio.run(_check(body, template, title, base))
    except (CannotCheck, TemplateError) as error:
        return fail(*str(error).split("\n"))
    except OSError as error:
        return fail(f"{error.filename}: {error.strerror}")
    except Exception as error:
        return crashed(error)
    if form == "json":
        output = json.dumps({"ok": result.ok, **asdict(result)}, indent=2)
    else:
        lines = render("description/terminal.txt", result=result).split("\n")
        output = "\n".join(map(printable, lines))
    return print_result(output, PASSED if result.ok else PROBLEMS)


async def _check(body: Path, template: Path | None, title: str | None, base: str | None) -> Result:
    if str(body) == str(template) == "-":
        raise CannotCheck("Only one of --body and --template can be standard input.")
    root = checkout_root(Path.cwd())
    loaded = load_checkout(root)
    if loaded.mistakes:
        raise CannotCheck("\n".join(map(str, loaded.mistakes)))
    settings, files = loaded.settings.description, CheckoutFiles(root)
    pull = Submission(_read_description(body), title)
    if template:
        templates = [TemplateFile(str(template), _read(template))]
    else:
        templates = await find_templates(files)
    if exempt := exemption(pull, settings):
        return Result(exemption=exempt)
    # Advice can do without the change. A rule that fails the check cannot.
    needed = bool(base) or settings.rules.tests_with_source or settings.rules.lockfile_with_manifest
    async with AsyncExitStack() as stack:
        facts = CheckoutFacts(root, base, stack, needed=needed, leave_out=body)
        if base:
            await facts.changed()
        if settings.trackers:
            pull = replace(pull, branch=await facts.branch())
        return await check(pull, settings, templates, facts, files)


def _read_description(file: Path) -> str:
    text = _read(file).replace("\r\n", "\n")
    if len(text.rstrip()) > MAX_CHARACTERS:
        raise CannotCheck(
            f"{file} has {len(text):,} characters; GitHub's limit is {MAX_CHARACTERS:,}."
        )
    return text


def _read(file: Path) -> str:
    with nullcontext(sys.stdin.buffer) if str(file) == "-" else file.open("rb") as opened:
        content = opened.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise CannotCheck(f"{file} is over the limit of {MAX_BYTES:,} bytes.")
    try:
        if b"\0" not in content:
            return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    raise CannotCheck(f"{file} is not UTF-8 text. Save it as UTF-8.")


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
        from app.cli.local.checkout import CannotReview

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
        from app.cli.local.subject import open_checkout

        if self._opened is None:
            if not (self._root / ".git").exists():
                raise ReviewError("GIT_FAILED", "this is not a git checkout")
            opening = open_checkout(self._root, base=self._base, head=None, staged=False)
            subject = await self._stack.enter_async_context(opening)
            self._opened = subject.repo, await subject.repo.change(subject.base, subject.head)
        return self._opened

    async def _ask_git(self, *arguments: str) -> str:
        """Empty outside a checkout, on no branch, or before the first commit."""
        from app.cli.local.checkout import CannotReview, find_checkout

        try:
            checkout = await find_checkout(self._root)
            return (await checkout.git.run(*arguments)).decode(errors="replace").strip()
        except (CannotReview, ReviewError):
            return ""
