"""`ally serve`."""

from typing import Annotated

import typer

from app.cli.failing import plain_errors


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
