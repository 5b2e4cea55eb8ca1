"""How a command that needs the operator's settings ends when they are wrong."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer


@contextmanager
def plain_errors() -> Iterator[None]:
    from sqlalchemy.exc import DBAPIError

    from app.settings import SettingsError

    try:
        yield
    except SettingsError as error:
        reason = str(error)
    except DBAPIError as error:
        reason = f"The database (DATABASE_URL, or else ALLY_DATA_DIR) is unusable: {error.orig}"
    else:
        return
    typer.echo(reason.strip(), err=True)
    raise typer.Exit(2)
