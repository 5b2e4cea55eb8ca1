"""How a command that needs the operator's settings ends when they are wrong."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer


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
