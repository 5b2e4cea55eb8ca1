"""What each repository keeps of its merged pull requests."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "merged_changes",
        sa.Column("repository_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("commit", sa.Text, nullable=False),
        sa.Column("undo_key", sa.Text),
        sa.Column("unread", sa.Boolean, nullable=False),
        sa.Column("change", sa.Text, nullable=False),
    )
    op.create_index("merged_commit", "merged_changes", ["repository_id", "commit"])
    op.create_index("merged_undo", "merged_changes", ["repository_id", "undo_key", "number"])
    op.create_index("merged_unread", "merged_changes", ["repository_id", "unread", "number"])
    op.create_table(
        "uncleared_paths",
        sa.Column("repository_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("path", sa.Text, primary_key=True, autoincrement=False),
    )
