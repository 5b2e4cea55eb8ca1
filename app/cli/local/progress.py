"""What the review is doing, shown on a terminal's standard error and gone when it ends."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from app.cli.local.printable import printable
from reviewers.types.host import Progress
from templates import phrase


@contextmanager
def display() -> Iterator[Callable[[Progress], None]]:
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
