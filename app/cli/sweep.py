"""`ally sweep`."""

from typing import Annotated

import typer

from app.cli.failing import plain_errors


def sweep(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what a sweep would do, and change nothing.")
    ] = False,
    review: Annotated[
        bool, typer.Option(help="When no server is running, also run the queued reviews here.")
    ] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False,
) -> None:
    """Find the heads that were missed or failed, and repair them.

    Exit 0: swept. 1: some repository could not be swept. 2: could not sweep.
    """
    import asyncio
    import json

    from app import logs
    from app.cli.sweep_run import SweepError, rehearse, sweep_once
    from app.settings import Settings, from_environment
    from templates import render

    with plain_errors():
        settings = from_environment(Settings)
        logs.configure(
            settings.log_level if "log_level" in settings.model_fields_set else "warning"
        )
        try:
            work = rehearse(settings) if dry_run else sweep_once(settings, reviews=review)
            outcome = asyncio.run(work)
        except SweepError as error:
            typer.echo(error, err=True)
            raise typer.Exit(2) from None
    counts = {"left_reviews": 0, "left_jobs": 0} | outcome.counts
    values = {"subjects": outcome.subjects, "served": outcome.served, "dry_run": dry_run}
    typer.echo(json.dumps(counts) if as_json else render("sweep.txt", counts=counts, **values))
    raise typer.Exit(1 if counts["failed"] else 0)
