"""`ally serve`."""

from typing import Annotated

import typer

from app.cli.failing import plain_errors


def serve(
    worker: Annotated[
        bool, typer.Option(help="Run reviews here too. Without it, they wait for `ally worker`.")
    ] = True,
) -> None:
    """Run the webhook server, the workers and the scheduler."""
    import asyncio

    from app import process
    from app.settings import Settings, from_environment

    with plain_errors():
        asyncio.run(process.run(from_environment(Settings), web=True, reviews=worker))
