"""Writing to a terminal: results, errors and progress, with untrusted text escaped."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from reviewers.types.host import Progress
from templates import phrase

# Python's own status for a crash is 1, which would mean that something blocks.
FAILED = 2

_CONTROL = re.compile(
    r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    """On one line, with each control character escaped."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(*lines: str) -> None:
    print("ally: " + "\n".join(map(printable, lines)), file=sys.stderr, flush=True)


def fail(*lines: str) -> int:
    say(*lines)
    return FAILED


def crashed(error: Exception) -> int:
    return fail(phrase("terminal/words.txt", "crashed", error=f"{type(error).__name__}: {error}"))


def print_result(output: str, status: int) -> int:
    """Gives the exit status, which a reader that leaves early, as `head` does, does not change."""
    try:
        sys.stdout.buffer.write(f"{output}\n".encode(errors="replace"))
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python would otherwise try again at exit, and change the status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            return fail(phrase("terminal/words.txt", "unwritable", cause=error.strerror))
    return status


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    """Shown on standard error if that is a terminal, and erased at the end."""
    if not sys.stderr.isatty():
        yield lambda progress: None
        return

    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.SpinnerColumn(finished_text="[green]✓"),
        bars.TextColumn("{task.description}", markup=False),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.fields[detail]}", style="dim", markup=False),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as rows:
        whole = rows.add_task(phrase("terminal/words.txt", "working"), total=None, detail="")
        stages: dict[str, bars.TaskID] = {}

        def show(progress: Progress) -> None:
            if progress.kind == "started" and progress.stage not in stages:
                name = f"  {printable(progress.stage)}"
                stages[progress.stage] = rows.add_task(name, total=0, detail="")
            row = stages.get(progress.stage, whole)
            if row != whole and progress.kind == "started":
                task = rows.tasks[row]
                task.finished_time = None
                rows.update(row, total=(task.total or 0) + 1)
            elif row != whole and progress.kind == "finished":
                rows.advance(row)
            if progress.detail:
                rows.update(row, detail=printable(progress.detail)[:60])

        yield show
