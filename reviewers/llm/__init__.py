"""Calls to language models. Importing this package loads no provider."""

from reviewers.types.settings import Models


def check_models(models: Models) -> None:
    """Raise ValueError for a model that cannot be used, such as one whose key is missing."""
    from reviewers.llm.client import Client

    for name in models.names:
        Client(name)


def warm_up(models: Models) -> None:
    """Load what would make the first call slow. This blocks, so a server runs it in a thread."""
    from reviewers.llm.client import Client

    for name in models.names:
        Client(name).warm_up()


async def ping(models: Models) -> None:
    """Send each model one tiny request. Raises ReviewError for the first that fails."""
    from reviewers.llm.client import connect

    for name in models.names:
        await (await connect(name)).ping()
