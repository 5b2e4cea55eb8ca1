"""`ally backfill`. It imports its work when it runs, so that `--help` is quick."""

from typing import Annotated

import typer

from app.cli.admin import Installation
from app.cli.commands import plain_errors

_WORDS = "backfill.txt"


def backfill(
    repositories: Annotated[
        list[str] | None,
        typer.Argument(metavar="[OWNER/NAME]...", help="Only these repositories. Default: all."),
    ] = None,
    installation: Installation = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the N last updated.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the estimate, and queue nothing.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before queueing.")] = False,
) -> None:
    """Review the pull requests that were open before Ally was installed.

    It shows the estimated cost first, and asks. Exit 0: queued, or nothing to do. 1: declined, or
    some could not be estimated. 2: it could not run.
    """
    import asyncio

    from app import logs
    from app.admin.operations import RefusedError
    from app.cli.backfill_plan import Selection, make_plan, start
    from app.settings import Settings, from_environment
    from templates import phrase

    with plain_errors(RefusedError):
        settings = from_environment(Settings)
        logs.configure("warning")
        selection = Selection(repositories or (), installation, limit)
        plan = asyncio.run(make_plan(settings, selection, _show_progress))
        typer.echo(phrase(_WORDS, "estimate", plan=plan))
        if plan.planned and not dry_run:
            if not (yes or _confirmed(phrase(_WORDS, "question", count=len(plan.planned)))):
                typer.echo(phrase(_WORDS, "declined"), err=True)
                raise typer.Exit(1)
            served = start(settings, plan)
            typer.echo(phrase(_WORDS, "queued", count=len(plan.planned), served=served))
    raise typer.Exit(1 if plan.failures else 0)


def _confirmed(question: str) -> bool:
    try:
        return typer.confirm(question)
    except typer.Abort:
        return False


def _show_progress(done: int, total: int) -> None:
    from templates import phrase

    if done % 50 == 0:
        typer.echo(phrase(_WORDS, "progress", done=done, total=total), err=True)
