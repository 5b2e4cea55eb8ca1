"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "checks",
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("head", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("written", sa.Text(), nullable=False),
        sa.Column("touched_at", sa.Double()),
        sa.PrimaryKeyConstraint("repository_id", "head", "name"),
    )
    op.create_index("checks_touched", "checks", ["touched_at"])
    op.create_table(
        "comments",
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("topic", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("body", sa.JSON()),
        sa.Column("thread", sa.BigInteger()),
        sa.Column("only_edit", sa.Boolean(), nullable=False),
        sa.Column("posting", sa.Boolean(), nullable=False),
        sa.Column("github_id", sa.BigInteger()),
        sa.Column("shown", sa.Text()),
        sa.PrimaryKeyConstraint("repository_id", "number", "topic"),
    )
    op.create_table(
        "facts",
        sa.Column("key", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("value", sa.JSON()),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "gates",
        sa.Column("queue", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("installation_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("slots", sa.Integer()),
        sa.Column("served_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("queue", "installation_id"),
    )
    op.create_index("gates_turn", "gates", ["queue", "served_at", "installation_id"])
    op.create_table(
        "jobs",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("installation_id", sa.BigInteger(), nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("payload", sa.JSON()),
        sa.Column("result", sa.JSON()),
        sa.Column("lane", sa.Text()),
        sa.Column("key", sa.Text()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("queued_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double()),
        sa.Column("finished_at", sa.Double()),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("crashes", sa.Integer(), nullable=False),
        sa.Column("worker_id", sa.Text()),
        sa.Column("cancelling", sa.Boolean(), nullable=False),
        sa.Column("problem", sa.Text()),
        sa.Column("delivery", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("jobs_due", "jobs", ["state", "queue", "due_at"])
    op.create_index("jobs_finished", "jobs", ["finished_at"])
    op.create_index("jobs_key", "jobs", ["key", "state"])
    op.create_index("jobs_lane", "jobs", ["lane", "state"])
    op.create_index(
        "jobs_line", "jobs", ["state", "queue", "installation_id", "rank", "queued_at", "id"]
    )
    op.create_table(
        "memos",
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("key", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("result", sa.JSON()),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "number", "key"),
    )
    op.create_table(
        "merge_groups",
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("head", sa.Text(), nullable=False),
        sa.Column("deadline", sa.Double(), nullable=False),
        sa.Column("merge_group", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "head"),
    )
    op.create_table(
        "notes",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("notes_repository", "notes", ["repository_id"])
    op.create_table(
        "pulls",
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("open", sa.Boolean(), nullable=False),
        sa.Column("head", sa.Text(), nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("ledger", sa.Text()),
        sa.Column("touched_at", sa.Double()),
        sa.PrimaryKeyConstraint("repository_id", "number"),
    )
    op.create_index("pulls_head", "pulls", ["repository_id", "head"])
    op.create_index("pulls_touched", "pulls", ["touched_at", "open"])
    op.create_table(
        "repositories",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("installation_id", sa.BigInteger(), nullable=False),
        sa.Column("first_seen_at", sa.Double(), nullable=False),
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("config", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("repositories_installation", "repositories", ["installation_id"])
    op.create_table(
        "reviews",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("installation_id", sa.BigInteger(), nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("head", sa.Text(), nullable=False),
        sa.Column("current", sa.Boolean(), nullable=False),
        sa.Column("order", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("job_id", sa.BigInteger()),
        sa.Column("runs", sa.Integer(), nullable=False),
        sa.Column("problem", sa.Text()),
        sa.Column("verdict", sa.Text()),
        sa.Column("report", sa.Text()),
        sa.Column("ledger", sa.Text()),
        sa.Column("posting", sa.Boolean(), nullable=False),
        sa.Column("post", sa.Text()),
        sa.Column("timeline", sa.JSON()),
        sa.Column("queued_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double()),
        sa.Column("finished_at", sa.Double()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("reviews_finished", "reviews", ["finished_at"])
    op.create_index("reviews_installation", "reviews", ["installation_id", "finished_at"])
    op.create_index("reviews_job", "reviews", ["job_id"])
    op.create_index(
        "reviews_listing", "reviews", ["id", "repository_id", "number", "status", "verdict"]
    )
    op.create_index("reviews_pull", "reviews", ["repository_id", "number", "id"])
    op.create_table(
        "seen",
        sa.Column("key", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("seen_at", "seen", ["at"])
    op.create_table(
        "spend",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("installation_id", sa.BigInteger(), nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.Column("dollars", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("spend_day", "spend", ["installation_id", "at", "tokens", "dollars"])
    op.create_index("spend_pull", "spend", ["repository_id", "number"])
    op.create_table(
        "swept",
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id"),
    )
    op.create_table(
        "tallies",
        sa.Column("measure", sa.Text(), nullable=False),
        sa.Column("day", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("amount", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("measure", "day", "name"),
    )
    op.create_table(
        "watches",
        sa.Column("repository_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("reminded_head", sa.Text()),
        sa.Column("watch", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "number"),
    )
    op.create_index("watches_reminded", "watches", ["repository_id", "reminded_head"])
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("heartbeat_at", sa.Double(), nullable=False),
        sa.Column("lease", sa.Double(), nullable=False),
        sa.Column("capacity", sa.Integer(), nullable=False),
        sa.Column("concurrency", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
