"""The `ally` command."""

import typer

from app.cli import admin, backfill, commands

cli = typer.Typer(
    help="Ally reviews pull requests, one exact commit at a time.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

cli.callback()(commands.options)
cli.command()(commands.review)
cli.command()(commands.check)
cli.command()(commands.status)
cli.command()(commands.mcp)
cli.command()(commands.init)
cli.command()(commands.serve)
cli.command()(commands.worker)
cli.command()(commands.doctor)
cli.command()(commands.sweep)
cli.command()(backfill.backfill)
# So that -1 reaches the limit's own check, and is not taken for an option.
cli.command(context_settings={"ignore_unknown_options": True})(admin.concurrency)
cli.command()(commands.action)
cli.add_typer(admin.jobs, name="jobs")
