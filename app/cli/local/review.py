"""One run of `ally review`, from its options to its output and exit status."""

import asyncio
import json
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

from app.cli.local.checkout import CannotReview
from app.cli.local.sarif import sarif
from app.cli.local.subject import Subject, open_checkout
from app.cli.local.text import render_text
from app.cli.terminal import FAILED, fail, print_result, printable, progress_display, say
from app.config.load import load_checkout
from app.features.review.request import with_settings
from app.settings import ModelSettings, SettingsError, from_environment
from reviewers import engine
from reviewers.ledger import Ledger
from reviewers.markdown import render_report
from reviewers.source.prepare import with_trusted_folders
from reviewers.source.scope import is_ignored
from reviewers.source.secrets import mask
from reviewers.types.host import Host, LocalMeter, Progress
from reviewers.types.problems import Problem, ReviewError
from reviewers.types.report import Report, Skipped, Usage
from reviewers.types.request import Request
from reviewers.types.settings import Models, ReviewRules
from templates import phrase

PASSED, BLOCKED = 0, 1
WORDS = "terminal/words.txt"


@dataclass(frozen=True, slots=True)
class Options:
    url: str | None
    base: str | None
    head: str | None
    staged: bool
    model: str | None
    focus: str
    estimate: bool
    format: str
    title: str = ""
    description: str = ""


def run_review(options: Options) -> int:
    # The report names every failure, and a log line would reach the terminal unscrubbed.
    logging.getLogger().addHandler(logging.NullHandler())
    try:
        _validate(options)
        if options.url is None:
            _warn_of_invalid_settings()
        with progress_display() as progress:
            output, status = asyncio.run(_review(options, progress))
    except (CannotReview, SettingsError) as error:
        return fail(str(error).replace("\n", " "))
    except ReviewError as error:
        return fail(phrase(WORDS, "explain", problem=error.problem))
    except asyncio.CancelledError:
        return 128 + signal.SIGTERM
    except Exception as error:
        problem = Problem(code="INTERNAL_ERROR", detail=mask(f"{type(error).__name__}: {error}"))
        return fail(phrase(WORDS, "explain", problem=problem))
    return print_result(output, status)


def _validate(options: Options) -> None:
    if options.url is not None and (options.base or options.head or options.staged):
        raise CannotReview("A pull request's URL cannot go with --base, --head or --staged.")
    if options.head and options.staged:
        raise CannotReview("Give --head or --staged, not both.")
    if options.estimate and options.format == "sarif":
        raise CannotReview("An estimate has no SARIF form. Use --format json.")


def _warn_of_invalid_settings() -> None:
    """The default branch's are in force, so an edit here could otherwise go unnoticed."""
    with suppress(OSError):
        for mistake in load_checkout(Path.cwd()).mistakes:
            say(mask(phrase("config/mistakes.md", "in_working_tree", mistake=mistake)))


async def _review(options: Options, progress: Callable[[Progress], None]) -> tuple[str, int]:
    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    settings = from_environment(ModelSettings)
    async with _open(options, progress) as subject:
        request = await _request(subject, settings.models(options.model), options)
        if options.estimate:
            if request.withheld:
                raise ReviewError(request.withheld.code, request.withheld.detail)
            usage = await engine.estimate(subject.repo, request) if request.models else Usage()
            return _estimate(usage, request.models, options.format), PASSED
        meter, seconds = LocalMeter(settings.review_cap), settings.cap_review_cpu_seconds
        host = Host(progress=progress, meter=meter, cpu_seconds=seconds)
        report, _ = await engine.review(subject.repo, request, Ledger(), host)
        rules = (await with_trusted_folders(subject.repo, request)).rules
        skipped = [_shown(file, rules) for file in report.skipped]
        report = report.model_copy(update={"skipped": tuple(skipped)})
        status = {"blocked": BLOCKED, "incomplete": FAILED}.get(report.verdict, PASSED)
        return await _format(report, subject, options.format), status


def _shown(file: Skipped, rules: ReviewRules) -> Skipped:
    """An ignored file is counted and not named, since agents and CI logs read this output."""
    return Skipped(path="", reason="ignored") if is_ignored(rules, file.path) else file


def _open(
    options: Options, progress: Callable[[Progress], None]
) -> AbstractAsyncContextManager[Subject]:
    if options.url is None:
        return open_checkout(
            Path.cwd(), base=options.base, head=options.head, staged=options.staged
        )

    from app.cli.local.pull import open_pull

    fetching = Progress("pulse", detail=phrase(WORDS, "fetching"))
    return open_pull(options.url, lambda: progress(fetching))


async def _request(subject: Subject, models: Models | None, options: Options) -> Request:
    given = {"focus": options.focus, "title": options.title, "description": options.description}
    request = Request(
        base=subject.base,
        head=subject.head,
        trusted_commit=subject.trusted,
        models=models,
        pull_context=subject.pull_context.model_copy(update={k: v for k, v in given.items() if v}),
    )
    return await with_settings(subject.repo, request, subject.loaded, outsider=subject.from_outside)


async def _format(report: Report, subject: Subject, form: str) -> str:
    if form == "json":
        return json.dumps(report.model_dump(mode="json", exclude={"dropped"}), indent=2)
    if form == "sarif":
        return json.dumps(sarif(report), indent=2)
    if form == "markdown":
        return render_report(report)
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return await render_text(report, subject, colour=sys.stdout.isatty() and not plain)


def _estimate(usage: Usage, models: Models | None, form: str) -> str:
    model = models.default if models else None
    if form == "json":
        return json.dumps({"model": model, **usage.model_dump(mode="json")}, indent=2)
    return printable(phrase(WORDS, "estimate", usage=usage, model=model))
