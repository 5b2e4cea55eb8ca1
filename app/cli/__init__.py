"""The `ally` command. Each command imports its work when it runs, so that `--help` is quick."""

import typer

from app.cli import (
    action,
    admin,
    check,
    doctor_command,
    init,
    review,
    serve,
    sweep,
    worker,
)

cli = typer.Typer(
    help="Ally reviews pull requests, one exact commit at a time.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

cli.command()(review.review)
cli.command()(check.check)
cli.command()(init.init)
cli.command()(serve.serve)
cli.command()(worker.worker)
cli.command()(doctor_command.doctor)
cli.command()(sweep.sweep)
# So that -1 reaches the limit's own check, and is not taken for an option.
cli.command(context_settings={"ignore_unknown_options": True})(admin.concurrency)
cli.command()(action.action)
cli.add_typer(admin.jobs, name="jobs")
