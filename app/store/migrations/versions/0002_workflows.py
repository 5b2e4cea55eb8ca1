"""A job names the DBOS workflow that runs it."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("workflow_id", sa.Text))
    held = sa.text("worker_id IS NOT NULL")
    op.create_index("jobs_worker", "jobs", ["worker_id"], sqlite_where=held, postgresql_where=held)
