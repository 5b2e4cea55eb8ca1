"""A process starts one server, and a test run starts hundreds. This work is done once for all.

A spawned `ally` shares none of it, and so tests the start from nothing.
"""

import os
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import httpcore2
from dbos import DBOS
from sqlalchemy import Engine
from sqlalchemy.util import LRUCache

from app.github import credentials
from app.runtime import Runtime
from app.store.database import Database
from app.store.schema import migrate
from tests.support.postgres import settings_for

# Validating an RSA key takes 40 ms.
credentials.load_pem_private_key = cache(credentials.load_pem_private_key)


def migrated_runtime(settings, **options):
    """A Runtime whose SQLite files, unless it has some, are copies of migrated ones."""
    folder = settings.data_dir
    if not (settings.database_url or any(folder.glob("*.db"))):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, content in _empty_databases().items():
            (folder / name).write_bytes(content)
    return Runtime(settings, **options)


@cache
def _empty_databases():
    with TemporaryDirectory() as folder:
        DBOS.migrate(f"sqlite:///{folder}/workflows.db")
        with closing(Database(settings_for(Path(folder), {}))) as database:
            database.write_now(migrate)
        return {name: Path(folder, name).read_bytes() for name in ("workflows.db", "ally.db")}


class _CompiledStatements(LRUCache):
    """SQLAlchemy's keys begin with the engine's own dialect object, which is left out here."""

    def get(self, key):
        return super().get(key[1:])

    def __setitem__(self, key, compiled):
        super().__setitem__(key[1:], compiled)


_compiled = _CompiledStatements(1000)
_connect = Engine.connect


def _connect_with_shared_statements(engine):
    if engine.dialect.name == "sqlite" and "compiled_cache" not in engine.get_execution_options():
        engine.update_execution_options(compiled_cache=_compiled)
    return _connect(engine)


# Not an event: any listener on Engine sends every statement down a slower path.
Engine.connect = _connect_with_shared_statements


_new_context, _contexts = httpcore2.default_ssl_context, {}


def _shared_context(**options):
    """Each model client would read all of the system's certificates, even for plain HTTP."""
    key = (os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR"), *options.items())
    if key not in _contexts:
        _contexts[key] = _new_context(**options)
    return _contexts[key]


httpcore2.default_ssl_context = _shared_context
