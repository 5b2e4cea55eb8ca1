"""`ally concurrency` and `ally jobs`. They reach the running deployment through its database."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.commands import plain_errors

if TYPE_CHECKING:
    from app.jobs.listing import JobSummary
    from app.settings import Settings
    from app.store.database import Database


_WORDS = "operate.md"

jobs = typer.Typer(help="List, retry and cancel jobs.")
JobId = Annotated[int, typer.Argument(metavar="ID", help="As `ally jobs` shows it.")]


class Format(StrEnum):
    text = "text"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False)]


Installation = Annotated[
    int | None, typer.Option(min=1, max=2**63 - 1, metavar="ID", help="Only this installation.")
]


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


def concurrency(
    limit: Annotated[
        str | None, typer.Argument(metavar="[N]", help="Reviews at once for each installation.")
    ] = None,
    installation: Installation = None,
    reset: Annotated[
        bool, typer.Option("--reset", help="Go back to the limit for all, or ALLY_CONCURRENCY.")
    ] = False,
    output: FormatOption = Format.text,
) -> None:
    """Show or set how many reviews run at once. A change applies at once, and stops nothing."""
    from app.admin import operations
    from app.jobs import listing
    from app.jobs.gate import EVERY_INSTALLATION
    from templates import phrase

    with _deployment() as (settings, database):
        if limit is not None and reset:
            raise operations.RefusedError("Give a limit or --reset, not both.")
        known = {gate.installation_id for gate in database.read_now(listing.list_gates)}
        whose = installation or EVERY_INSTALLATION
        if limit is not None:
            database.write_now(operations.set_limit, operations.parse_limit(limit), whose)
        elif reset:
            database.write_now(operations.reset_limit, whose)
        if installation:
            shown = [database.read_now(listing.gate_of, installation, settings.concurrency)]
        else:
            shown = database.read_now(listing.list_gates, settings.concurrency)
    if output == Format.json:
        typer.echo(json.dumps([asdict(gate) for gate in shown], indent=2))
        return
    for gate in shown:
        if gate is shown[0] or gate.source == "installation" or gate.running or gate.waiting:
            repeats = gate is not shown[0] and gate.why_lower == shown[0].why_lower
            typer.echo(phrase(_WORDS, "gate", gate=gate, explain=not repeats))
    if limit and installation and installation not in known:
        note = phrase(_WORDS, "unknown_installation", installation_id=installation)
        typer.echo(note, err=True)


@jobs.command("list")
def list_jobs(
    state: States = None,
    queue: OneQueue = None,
    installation: Installation = None,
    limit: Limit = 100,
    output: FormatOption = Format.text,
) -> None:
    """Show what runs, what waits and in which position, and what failed."""
    from app.jobs import listing
    from templates import phrase

    states = state or [State.running, State.waiting, State.failed]
    with _deployment() as (_, database):
        listed = database.read_now(
            listing.list_jobs,
            states=[it.value for it in states],
            installation_id=installation,
            queue_name=queue.value if queue else None,
            limit=limit + 1,
        )
    shown = listed[:limit]
    if output == Format.json:
        rows = [asdict(it) | {"problem": it.problem and it.problem.model_dump()} for it in shown]
        typer.echo(json.dumps(rows, indent=2))
    else:
        typer.echo(_table(shown, time.time()) if shown else phrase(_WORDS, "no_jobs"))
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
    else:  # Options that come before the subcommand count as its own.
        given = {name: value for name, value in context.params.items() if value}
        context.default_map = {context.invoked_subcommand: given}


@jobs.command()
def retry(job_id: JobId, output: FormatOption = Format.text) -> None:
    """Run a failed, cancelled or incomplete job again, or end a waiting one's delay."""
    _act("retry", job_id, output)


@jobs.command()
def cancel(job_id: JobId, output: FormatOption = Format.text) -> None:
    """Stop a job. A cancelled review's check says so, and does not pass."""
    _act("cancel", job_id, output)


def _act(verb: str, job_id: int, output: Format) -> None:
    from app.admin import operations
    from templates import phrase

    with _deployment() as (_, database):
        job = database.write_now(getattr(operations, verb), job_id)
    if output == Format.json:
        typer.echo(json.dumps({"id": job.id, "state": job.state, "cancelling": job.cancelling}))
    else:
        typer.echo(phrase(_WORDS, verb, asked=job_id, job=job))


@contextmanager
def _deployment() -> Iterator[tuple["Settings", "Database"]]:
    from app.admin.operations import RefusedError
    from app.settings import Settings, from_environment
    from app.store.database import Database
    from app.store.schema import migrate

    with plain_errors(RefusedError):
        settings = from_environment(Settings)
        with closing(Database(settings)) as database:
            database.write_now(migrate)
            yield settings, database


def _table(listed: Sequence["JobSummary"], now: float) -> str:
    from templates import phrase

    rows = [phrase(_WORDS, "headings").split(), *(_cells(job, now) for job in listed)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _cells(job: "JobSummary", now: float) -> list[str]:
    from templates import phrase
    from templates.filters import duration, short

    since = job.finished_at or (job.started_at if job.state == "running" else job.queued_at)
    about = str(job.repository or job.repository_id or "")
    delay = job.due_at - now if job.state == "waiting" else 0
    return [
        str(job.id),
        job.kind,
        job.state,
        str(job.position or ""),
        duration(max(now - (since or now), 0)),
        str(job.installation_id or ""),
        f"{about}#{job.number}" if job.number else about,
        short(job.head or ""),
        " ".join(phrase(_WORDS, "note", job=job, delay=delay).split()),
    ]
