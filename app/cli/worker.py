"""`ally worker`."""

from app.cli.failing import plain_errors


def worker() -> None:
    """Run reviews from the shared queue, with no web server."""
    import asyncio

    from app.cli import process
    from app.settings import Settings, from_environment

    with plain_errors():
        asyncio.run(process.run(from_environment(Settings), web=False, reviews=True))
