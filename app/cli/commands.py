"""Options and help. Each command imports its work when it runs, so that `--help` is quick."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

# The others run in a checkout under review, whose `.env` could send a key to any host.
_FOR_OPERATORS = {"serve", "worker", "doctor", "sweep", "backfill", "concurrency", "jobs"}


def _print_version(wanted: bool) -> None:
    if wanted:
        from app.cli.version import version

        typer.echo(f"ally {version()}")
        raise typer.Exit


def options(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    # os.path, since Path raises in a folder that may not be searched.
    wanted = context.invoked_subcommand in _FOR_OPERATORS and os.path.isfile(".env")
    if wanted and not os.environ.get("ALLY_NO_ENV_FILE"):
        from app.cli.env_file import EnvFileError, load_env_file

        with plain_errors(EnvFileError):
            load_env_file(Path(".env").absolute(), lambda line: typer.echo(line, err=True))


def review(
    url: Annotated[
        str | None, typer.Argument(help="A pull request to review instead of this checkout.")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="REF", help="What to compare with. Default: the default branch."),
    ] = None,
    head: Annotated[
        str | None,
        typer.Option(metavar="REF", help="A commit to review. Default: the working tree."),
    ] = None,
    staged: Annotated[
        bool, typer.Option("--staged", help="Review what is staged, by default against HEAD.")
    ] = False,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="provider:model, or none. Default: ALLY_MODEL."),
    ] = None,
    focus: Annotated[
        str, typer.Option(metavar="TEXT", help="Questions, or what to look at most closely.")
    ] = "",
    title: Annotated[
        str, typer.Option(metavar="TEXT", help="The change's title. Default: a pull request's own.")
    ] = "",
    description: Annotated[
        str, typer.Option(metavar="TEXT", help="What the change is meant to do.")
    ] = "",
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Print the likely cost, and call no model.")
    ] = False,
    form: Annotated[
        Literal["text", "markdown", "json", "sarif"],
        typer.Option("--format", case_sensitive=False, help="How to print the report."),
    ] = "text",
) -> None:
    """Review this checkout's changes, or a pull request.

    Exit status 0: nothing blocks. 1: a finding blocks. 2: it could not all be reviewed.
    """
    from reviewers.workers import warm_up

    warm_up()
    from app.cli.local.review import Options, run_review

    options = Options(url, base, head, staged, model, focus, estimate, form, title, description)
    raise typer.Exit(run_review(options))


def check(
    body: Annotated[
        Path, typer.Option(metavar="FILE", help="The description, or - for standard input.")
    ],
    template: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The template. Default: this checkout's, if it has one."),
    ] = None,
    title: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The pull request's title.")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="REF", help="What the change is from. Default: the default branch."),
    ] = None,
    form: Annotated[
        Literal["text", "json"],
        typer.Option("--format", case_sensitive=False, help="How to print the result."),
    ] = "text",
) -> None:
    """Check a pull request's description against the template.

    Exit status 0: it passes. 1: something is missing. 2: it could not be checked.
    """
    from app.cli.local.check import run_check

    raise typer.Exit(run_check(body, template, title, base, form))


def status(
    pull: Annotated[
        str | None,
        typer.Argument(help="A pull request's URL or number. Default: the current branch's."),
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait until Ally is done, or a person must act.")
    ] = False,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="The longest that --wait waits. Default: 1800."),
    ] = None,
    app: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            envvar="ALLY_APP",
            help="The App's slug or id, or github-actions. Default: ALLY_APP, or detected.",
        ),
    ] = None,
    form: Annotated[
        Literal["text", "json"],
        typer.Option("--format", case_sensitive=False, help="How to print the status."),
    ] = "text",
) -> None:
    """Show what Ally says of a pull request, and who must act next.

    Exit status 0: the checks pass. 1: something blocks. 2: an error, or an incomplete review.
    3: pending.
    """
    from app.cli.status.run import Options, run_status

    raise typer.Exit(run_status(Options(pull, wait, timeout, app, form)))


def mcp() -> None:
    """Offer status, review and check to a coding agent, as an MCP server on standard I/O."""
    from importlib.util import find_spec

    if find_spec("mcp") is None:
        from templates import phrase

        typer.echo(f"ally: {phrase('agents.md', 'missing_extra')}", err=True)
        raise typer.Exit(2)

    from app.cli.mcp_server import serve_tools

    serve_tools()


def init(
    template: Annotated[
        bool,
        typer.Option(
            "--template", help="Also write a pull request template, with strict settings."
        ),
    ] = False,
    action: Annotated[
        bool, typer.Option("--action", help="Also write a workflow that runs Ally with no server.")
    ] = False,
    agent: Annotated[
        bool, typer.Option("--agent", help="Also add instructions for coding agents to AGENTS.md.")
    ] = False,
) -> None:
    """Write a commented .github/ally.yml in this checkout. No file is overwritten."""
    from app.cli.init import add_instructions, scaffold
    from app.config.load import checkout_root

    root = checkout_root(Path.cwd())
    try:
        for line in add_instructions(root) if agent else ():
            typer.echo(line)
        for line in scaffold(root, template=template, action=action):
            typer.echo(line)
    except OSError as error:
        typer.echo(f"{error.filename}: {error.strerror}", err=True)
        raise typer.Exit(2) from None


def serve(
    worker: Annotated[
        bool, typer.Option(help="Run reviews here too. Without it, they wait for `ally worker`.")
    ] = True,
    poll: Annotated[
        bool, typer.Option("--poll", help="Ask GitHub for news, so no public address is needed.")
    ] = False,
) -> None:
    """Run the webhook server, the workers and the scheduler."""
    import asyncio

    from app.cli import process
    from app.settings import Settings, from_environment

    with plain_errors():
        settings = from_environment(Settings)
        settings = settings.model_copy(update={"poll": poll or settings.poll})
        asyncio.run(process.run(settings, web=True, reviews=worker))


def worker() -> None:
    """Run reviews from the shared queue, with no web server."""
    import asyncio

    from app.cli import process
    from app.settings import Settings, from_environment

    with plain_errors():
        asyncio.run(process.run(from_environment(Settings), web=False, reviews=True))


def doctor() -> None:
    """Check the set-up, and give the fix for each problem. Exit 1 if there is one."""
    import asyncio

    from app.cli.doctor import run_checks

    raise typer.Exit(0 if asyncio.run(run_checks(typer.echo)) else 1)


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

    from app import logs
    from app.cli.sweep import SweepError, dry_run_sweep, sweep_once
    from app.settings import Settings, from_environment
    from templates import render

    with plain_errors(SweepError):
        settings = from_environment(Settings)
        logs.configure(
            settings.log_level if "log_level" in settings.model_fields_set else "warning"
        )
        work = dry_run_sweep(settings) if dry_run else sweep_once(settings, reviews=review)
        outcome = asyncio.run(work)
    counts = {"left_reviews": 0, "left_jobs": 0} | outcome.counts
    values = {"subjects": outcome.subjects, "served": outcome.served, "dry_run": dry_run}
    typer.echo(json.dumps(counts) if as_json else render("sweep.txt", counts=counts, **values))
    raise typer.Exit(1 if counts["failed"] else 0)


def action() -> None:
    """Handle one event inside a GitHub Actions workflow, with no server."""
    import asyncio
    from tempfile import TemporaryDirectory

    from app.action.run import run
    from app.action.workflow import Workflow
    from app.settings import Settings, from_environment

    with plain_errors(), TemporaryDirectory(dir=os.environ.get("RUNNER_TEMP")) as folder:
        workflow = Workflow.read(os.environ)
        # A workflow may set these for the project's own tests.
        os.environ.update(ALLY_DATA_DIR=folder, DATABASE_URL="", PORT="")
        os.environ.setdefault("ALLY_GITHUB_API_URL", os.environ.get("GITHUB_API_URL", ""))
        code = asyncio.run(run(from_environment(Settings), workflow))
    raise typer.Exit(code)


@contextmanager
def plain_errors(*expected: type[Exception]) -> Iterator[None]:
    """Exit 2 with a message on wrong settings, an unusable database or an `expected` error."""
    from sqlalchemy.exc import DBAPIError

    from app.settings import SettingsError

    explained: tuple[type[Exception], ...] = (SettingsError, *expected)
    try:
        yield
    except explained as error:
        reason = str(error)
    except DBAPIError as error:
        reason = f"The database (DATABASE_URL, or else ALLY_DATA_DIR) is unusable: {error.orig}"
    else:
        return
    typer.echo(reason.strip(), err=True)
    raise typer.Exit(2)
