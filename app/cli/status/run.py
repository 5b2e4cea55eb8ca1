"""One run of `ally status`, from its options to its output and exit status."""

import json
import math
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from app.cli.status.api import Api, RateLimited, api_url, find_token
from app.cli.status.branch import find_pull, local_head
from app.cli.status.errors import WORDS, CannotTell
from app.cli.status.reader import Reader
from app.cli.terminal import crashed, fail, print_result, printable, say
from app.github.addresses import OtherServer
from app.github.errors import GitHubError
from app.github.status_format import PullStatus, UnknownFormat
from templates import phrase, render

EXIT_CODES = {"passed": 0, "blocked": 1, "incomplete": 2, "pending": 3}
_DEFAULT_TIMEOUT = 1800
_FIRST_PAUSE, _LONGEST_PAUSE, _GROWTH = 0.5, 5, 1.3
# Without --wait, a 502 is tried again for this long.
_RETRY_SECONDS = 3


@dataclass(frozen=True, slots=True)
class Options:
    pull: str | None
    wait: bool
    timeout: float | None
    app: str | None
    format: str


def run_status(options: Options) -> int:
    try:
        with _progress_line(shown=options.wait) as progress:
            status = _status(options, progress)
        output = _format(status, options.format)
    except (CannotTell, OtherServer) as error:
        return fail(str(error))
    except UnknownFormat:
        return fail(phrase(WORDS, "unknown_format"))
    except GitHubError as error:
        return fail(phrase(WORDS, "github_failed", error=error))
    except Exception as error:
        return crashed(error)
    if options.pull is None and (local := local_head()) != status.head:
        say(phrase(WORDS, "other_head", local=local, head=status.head))
    return print_result(output, EXIT_CODES[status.result])


def _status(options: Options, progress: Callable[[str], None]) -> PullStatus:
    timeout = _DEFAULT_TIMEOUT if options.timeout is None else options.timeout
    if options.timeout is not None and not (options.wait and 0 <= timeout < math.inf):
        raise CannotTell("bad_timeout")
    deadline = time.monotonic() + (timeout if options.wait else _RETRY_SECONDS)
    url = api_url()
    api = Api(url, find_token(url), deadline if options.wait else None)
    reader = cache(lambda: Reader(api, *find_pull(api, options.pull), options.app))
    pause = _FIRST_PAUSE
    while True:
        try:
            status = reader().read()
        except GitHubError as error:
            seconds = error.seconds if isinstance(error, RateLimited) else pause
            if not error.transient or time.monotonic() + seconds > deadline:
                raise
            progress(phrase(WORDS, "trying_again", error=error))
        else:
            seconds = min(pause, deadline - time.monotonic())
            if not options.wait or status.next.actor != "ally" or seconds <= 0:
                return status
            progress(phrase(WORDS, "progress", status=status))
        time.sleep(seconds)
        pause = min(pause * _GROWTH, _LONGEST_PAUSE)


def _format(status: PullStatus, form: str) -> str:
    if form == "json":
        return json.dumps(status.model_dump(mode="json"), indent=2)

    def line(text: object) -> str:
        return printable(" ".join(str(text).split()))

    return render("terminal/status_report.txt", status=status, line=line)


@contextmanager
def _progress_line(*, shown: bool) -> Iterator[Callable[[str], None]]:
    """On standard error: rewritten in place on a terminal, and elsewhere a line for each change."""
    started, last = time.monotonic(), ""
    in_place = shown and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    def show(text: str) -> None:
        nonlocal last
        if in_place:
            timed = phrase(WORDS, "timed", text=printable(text), seconds=time.monotonic() - started)
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\x1b[K{timed[:width]}", end="", file=sys.stderr, flush=True)
        elif shown and text != last:
            say(text)
        last = text

    try:
        yield show
    finally:
        if in_place and last:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
