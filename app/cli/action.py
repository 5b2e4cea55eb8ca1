"""`ally action`."""

import typer

from app.cli.failing import plain_errors


def action() -> None:
    """Handle one event inside a GitHub Actions workflow, with no server."""
    import asyncio
    import os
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
