"""How a command reaches the running deployment: through its database."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import typer

from app.admin.gates import RefusedError
from app.cli.failing import plain_errors
from app.settings import Settings, from_environment
from app.store.database import Database
from app.store.schema import migrate


@contextmanager
def deployment() -> Iterator[tuple[Settings, Database]]:
    with plain_errors():
        settings = from_environment(Settings)
        with closing(Database(settings)) as database:
            database.write_now(migrate)
            try:
                yield settings, database
            except RefusedError as refusal:
                typer.echo(str(refusal), err=True)
                raise typer.Exit(2) from None
