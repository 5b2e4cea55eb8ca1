"""`ally jobs`."""

from enum import StrEnum
from typing import Annotated

import typer

from app.cli.concurrency import Format, FormatOption, Installation

_WORDS = "operate.md"

jobs = typer.Typer(help="List, retry and cancel jobs.")
JobId = Annotated[int, typer.Argument(metavar="ID", help="As `ally jobs` shows it.")]


class State(StrEnum):
    running = "running"
    waiting = "waiting"
    failed = "failed"
    cancelled = "cancelled"
    done = "done"


class Queue(StrEnum):
    reviews = "reviews"
    deliveries = "deliveries"
    chores = "chores"


States = Annotated[
    list[State] | None,
    typer.Option(help="May be repeated. By default: running, waiting and failed."),
]
OneQueue = Annotated[Queue | None, typer.Option(help="Only this queue.")]
Limit = Annotated[int, typer.Option(min=1, max=1_000_000, help="At most so many.")]


@jobs.command("list")
def list_jobs(
    state: States = None,
    queue: OneQueue = None,
    installation: Installation = None,
    limit: Limit = 100,
    output: FormatOption = Format.text,
) -> None:
    """Show what runs, what waits and in which position, and what failed."""
    import json
    import time

    from app.admin import jobs as operations
    from app.admin import listing
    from app.admin.console import deployment
    from templates import phrase

    states = state or [State.running, State.waiting, State.failed]
    with deployment() as (_, database):
        listed = database.read_now(
            operations.list_jobs,
            states=[it.value for it in states],
            installation_id=installation,
            queue_name=queue.value if queue else None,
            limit=limit + 1,
        )
    shown = listed[:limit]
    if output == Format.json:
        typer.echo(json.dumps([listing.as_json(job) for job in shown], indent=2))
    else:
        typer.echo(listing.as_table(shown, time.time()) if shown else phrase(_WORDS, "no_jobs"))
    if len(listed) > limit:
        typer.echo(phrase(_WORDS, "more_jobs", shown=limit), err=True)


@jobs.callback(invoke_without_command=True)
def _by_default(
    context: typer.Context,
    state: States = None,
    queue: OneQueue = None,
    installation: Installation = None,
    limit: Limit = 100,
    output: FormatOption = Format.text,
) -> None:
    if context.invoked_subcommand is None:
        list_jobs(state, queue, installation, limit, output)


@jobs.command()
def retry(job_id: JobId, output: FormatOption = Format.text) -> None:
    """Run a failed, cancelled or incomplete job again, or end a waiting one's delay."""
    _act("retry", job_id, output)


@jobs.command()
def cancel(job_id: JobId, output: FormatOption = Format.text) -> None:
    """Stop a job. A cancelled review's check says so, and does not pass."""
    _act("cancel", job_id, output)


def _act(verb: str, job_id: int, output: Format) -> None:
    import json

    from app.admin import jobs as operations
    from app.admin.console import deployment
    from templates import phrase

    with deployment() as (_, database):
        job = database.write_now(getattr(operations, verb), job_id)
    if output == Format.json:
        typer.echo(json.dumps({"id": job.id, "state": job.state, "cancelling": job.cancelling}))
    else:
        typer.echo(phrase(_WORDS, verb, asked=job_id, job=job))
