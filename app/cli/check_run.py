"""One run of `ally check`, from its options to its output and exit status."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack, nullcontext
from dataclasses import asdict, replace
from pathlib import Path

from app.cli.local.description import CannotCheck, CheckoutFacts, CheckoutFiles
from app.cli.local.printable import printable
from app.config.load import checkout_root, load_checkout
from app.features.description.check import check, exemption
from app.features.description.discovery import (
    MAX_BYTES,
    TemplateError,
    TemplateFile,
    find_templates,
)
from app.features.description.model import Result, Submission
from templates import render

PASSED, PROBLEMS, FAILED = 0, 1, 2
MAX_CHARACTERS = 65_536
"""GitHub refuses a longer description."""


def run(body: Path, template: Path | None, title: str | None, base: str | None, form: str) -> int:
    try:
        result = asyncio.run(_check(body, template, title, base))
    except (CannotCheck, TemplateError) as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}")
    if form == "json":
        output = json.dumps({"ok": result.ok, **asdict(result)}, indent=2)
    else:
        output = _safe(render("description/terminal.txt", result=result))
    sys.stdout.buffer.write(f"{output}\n".encode(errors="replace"))
    return PASSED if result.ok else PROBLEMS


def _fail(message: str) -> int:
    print(f"ally: {_safe(message)}", file=sys.stderr)
    return FAILED


def _safe(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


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
