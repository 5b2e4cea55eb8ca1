"""Brings a database to the present schema. It locks everything, so processes may start together."""

from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect, select

from app.settings import SettingsError
from app.store.database import allow_long_transaction
from app.store.tables import metadata

MIGRATIONS = Path(__file__).parent / "migrations"
_version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def revisions() -> list[str]:
    return sorted(file.name[:4] for file in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def stored_revision(connection: Connection) -> str | None:
    """None for an empty database."""
    if not inspect(connection).has_table(_version.name):
        return None
    return str(connection.scalar(select(_version.c.version_num)))


def migrate(connection: Connection) -> None:
    """Alembic is slow to import, so it is loaded only when there is something to upgrade."""
    known = revisions()
    present = stored_revision(connection)
    if present is None:
        metadata.create_all(connection, checkfirst=False)
        _version.create(connection)
        connection.execute(_version.insert(), {"version_num": known[-1]})
        return
    if present not in known:
        raise SettingsError(f"The database has format {present}, which a newer Ally wrote.")
    if present != known[-1]:
        upgrade(connection, "head")


def upgrade(connection: Connection, revision: str) -> None:
    allow_long_transaction(connection)
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)
