"""The schema. A change here needs a migration in `migrations/versions/`.

Times are seconds since the epoch. People's text lives only inside JSON, where every character
is safe on both databases.
"""

import time
from typing import Any

from pydantic import BaseModel
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TextClause,
    TypeDecorator,
    text,
)

metadata = MetaData()

_Serial = BigInteger().with_variant(Integer, "sqlite")
_HELD = text("worker_id IS NOT NULL")
# A query uses a partial index only if it repeats the condition word for word.
OVERRIDDEN = text("""record LIKE '%"override":{%'""")
HAS_PROBLEM = text("problem IS NOT NULL")
RESERVED = text("basis = 'reserved'")


class Document(TypeDecorator[Any]):
    """Takes a pydantic value, and gives back its JSON text for the reader to validate."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: BaseModel | None, dialect: Dialect) -> str | None:
        return None if value is None else value.model_dump_json()


def _required(name: str, kind: Any, default: object = None) -> Column[Any]:
    return Column(name, kind, nullable=False, default=default)


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _touched() -> Column[Any]:
    """When the row last changed, for expiry."""
    return Column("touched_at", Double, default=time.time, onupdate=time.time)


def _partial(name: str, *columns: str, where: TextClause) -> Index:
    return Index(name, *columns, sqlite_where=where, postgresql_where=where)


def _of_pull() -> list[Column[Any]]:
    return [
        _required("installation_id", BigInteger),
        _required("repository_id", BigInteger),
        _required("number", Integer),
    ]


jobs = Table(
    "jobs",
    metadata,
    Column("id", _Serial, primary_key=True),
    _required("kind", Text),
    _required("queue", Text),
    *_of_pull(),
    Column("payload", JSON),
    Column("result", JSON),
    Column("lane", Text),
    Column("key", Text),
    _required("state", Text),
    _required("rank", Integer),
    _required("queued_at", Double),
    _required("due_at", Double),
    Column("started_at", Double),
    Column("finished_at", Double),
    _required("attempt", Integer, 0),
    _required("failures", Integer, 0),
    _required("crashes", Integer, 0),
    Column("worker_id", Text),
    _required("cancelling", Boolean, False),
    Column("problem", Document),
    Column("delivery", Text),
    Column("workflow_id", Text),
    _partial("jobs_worker", "worker_id", where=_HELD),
    Index("jobs_line", "state", "queue", "installation_id", "rank", "queued_at", "id"),
    Index("jobs_due", "state", "queue", "due_at"),
    Index("jobs_lane", "lane", "state"),
    Index("jobs_key", "key", "state"),
    Index("jobs_finished", "finished_at"),
    sqlite_autoincrement=True,
)

gates = Table(
    "gates",
    metadata,
    _key("queue", Text),
    _key("installation_id", BigInteger),
    Column("slots", Integer),
    _required("served_at", Double, 0.0),
    Index("gates_turn", "queue", "served_at", "installation_id"),
)

workers = Table(
    "workers",
    metadata,
    _key("id", Text),
    _required("started_at", Double),
    _required("heartbeat_at", Double),
    _required("lease", Double),
    _required("capacity", Integer),
    _required("concurrency", Integer),
)

tallies = Table(
    "tallies",
    metadata,
    _key("measure", Text),
    _key("day", Integer),
    _key("name", Text),
    _required("amount", Double),
)

seen = Table(
    "seen",
    metadata,
    _key("key", Text),
    _required("at", Double),
    Index("seen_at", "at"),
)

facts = Table("facts", metadata, _key("key", Text), Column("value", JSON))

repositories = Table(
    "repositories",
    metadata,
    _key("id", BigInteger),
    _required("installation_id", BigInteger),
    _required("first_seen_at", Double),
    _required("repository", Document),
    _required("config", Document),
    Index("repositories_installation", "installation_id"),
)

pulls = Table(
    "pulls",
    metadata,
    _key("repository_id", BigInteger),
    _key("number", Integer),
    _required("open", Boolean),
    _required("head", Text),
    _required("record", Document),
    Column("ledger", Document),
    _touched(),
    Index("pulls_head", "repository_id", "head"),
    # With `open` first, SQLite would take it for selective, and walk every open pull request.
    Index("pulls_touched", "touched_at", "open"),
    _partial("pulls_overridden", "touched_at", where=OVERRIDDEN),
)

reviews = Table(
    "reviews",
    metadata,
    Column("id", _Serial, primary_key=True),
    *_of_pull(),
    _required("head", Text),
    _required("current", Boolean),
    _required("order", Document),
    _required("status", Text),
    Column("job_id", BigInteger),
    _required("runs", Integer, 1),
    Column("problem", Document),
    Column("verdict", Text),
    Column("report", Document),
    Column("ledger", Document),
    _required("posting", Boolean, False),
    Column("post", Document),
    Column("timeline", JSON),
    _required("queued_at", Double),
    Column("started_at", Double),
    Column("finished_at", Double),
    Index("reviews_pull", "repository_id", "number", "id"),
    Index("reviews_installation", "installation_id", "finished_at"),
    Index("reviews_finished", "finished_at"),
    _partial("reviews_problem", "finished_at", where=HAS_PROBLEM),
    Index("reviews_job", "job_id"),
    Index("reviews_listing", "id", "repository_id", "number", "status", "verdict"),
    sqlite_autoincrement=True,
)

checks = Table(
    "checks",
    metadata,
    _key("repository_id", BigInteger),
    _key("head", Text),
    _key("name", Text),
    _required("written", Document),
    _touched(),
    Index("checks_touched", "touched_at"),
)

merge_groups = Table(
    "merge_groups",
    metadata,
    _key("repository_id", BigInteger),
    _key("head", Text),
    _required("deadline", Double),
    _required("merge_group", Document),
)

comments = Table(
    "comments",
    metadata,
    _key("repository_id", BigInteger),
    _key("number", Integer),
    _key("topic", Text),
    Column("body", JSON),
    Column("thread", BigInteger),
    _required("only_edit", Boolean, False),
    _required("posting", Boolean, False),
    Column("github_id", BigInteger),
    Column("shown", Text),
)

notes = Table(
    "notes",
    metadata,
    Column("id", _Serial, primary_key=True),
    _required("repository_id", BigInteger),
    _required("note", Document),
    _required("author", Text),
    _required("created_at", Double),
    Index("notes_repository", "repository_id"),
    sqlite_autoincrement=True,
)

spend = Table(
    "spend",
    metadata,
    Column("id", _Serial, primary_key=True),
    *_of_pull(),
    _required("purpose", Text),
    _required("at", Double),
    _required("tokens", BigInteger),
    _required("dollars", Double),
    # `reserved`, `estimated`, or null for what the provider counted.
    Column("basis", Text),
    Index("spend_pull", "repository_id", "number"),
    Index("spend_day", "installation_id", "at", "tokens", "dollars"),
    _partial("spend_reserved", "at", where=RESERVED),
    sqlite_autoincrement=True,
)

# Daily totals of `spend`, which outlive their pull requests.
costs = Table(
    "costs",
    metadata,
    _key("day", Integer),
    _key("repository_id", BigInteger),
    _key("model", Text),
    _key("kind", Text),
    _required("requests", BigInteger),
    _required("tokens", BigInteger),
    _required("dollars", Double),
)

# The latest outcome of each settled finding. With no `number`, it outlives its pull request.
outcomes = Table(
    "outcomes",
    metadata,
    _key("repository_id", BigInteger),
    _key("pull", Integer),
    _key("finding", Text),
    _required("day", Integer),
    _required("lens", Text),
    _required("outcome", Text),
    Index("outcomes_day", "day", "lens", "outcome", "repository_id"),
)

memos = Table(
    "memos",
    metadata,
    _key("repository_id", BigInteger),
    _key("number", Integer),
    _key("key", Text),
    Column("result", JSON),
    _required("at", Double),
)

merged_changes = Table(
    "merged_changes",
    metadata,
    _key("repository_id", BigInteger),
    _key("number", Integer),
    _required("commit", Text),
    # The content key of its exact revert. Null until the merge has been checked against git.
    Column("undo_key", Text),
    _required("unread", Boolean, False),
    _required("change", Document),
    Index("merged_commit", "repository_id", "commit"),
    Index("merged_undo", "repository_id", "undo_key", "number"),
    Index("merged_unread", "repository_id", "unread", "number"),
)

# A digest of each path that was ever merged without being cleared, or with an open finding.
uncleared_paths = Table(
    "uncleared_paths", metadata, _key("repository_id", BigInteger), _key("path", Text)
)

swept = Table("swept", metadata, _key("repository_id", BigInteger), _required("state", Document))

watches = Table(
    "watches",
    metadata,
    _key("repository_id", BigInteger),
    _key("number", Integer),
    Column("reminded_head", Text),
    _required("watch", Document),
    Index("watches_reminded", "repository_id", "reminded_head"),
)
