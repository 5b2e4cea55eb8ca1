"""Spending and settled findings by repository and day, and indexes for the dashboard."""

from collections import Counter, defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_DAY = 86_400


def upgrade() -> None:
    op.add_column("spend", sa.Column("basis", sa.Text))
    costs = op.create_table(
        "costs",
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("repository_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("requests", sa.BigInteger, nullable=False),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("dollars", sa.Double, nullable=False),
    )
    op.create_table(
        "outcomes",
        sa.Column("repository_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("pull", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("finding", sa.Text, primary_key=True),
        sa.Column("day", sa.Integer, nullable=False),
        sa.Column("lens", sa.Text, nullable=False),
        sa.Column("outcome", sa.Text, nullable=False),
    )
    op.create_index("outcomes_day", "outcomes", ["day", "lens", "outcome", "repository_id"])
    for name, table, column, condition in (
        ("pulls_overridden", "pulls", "touched_at", """record LIKE '%"override":{%'"""),
        ("reviews_problem", "reviews", "finished_at", "problem IS NOT NULL"),
        ("spend_reserved", "spend", "at", "basis = 'reserved'"),
    ):
        where = sa.text(condition)
        op.create_index(name, table, [column], sqlite_where=where, postgresql_where=where)
    _attribute_spending(op.get_bind(), costs)


def _attribute_spending(connection: sa.Connection, costs: sa.Table) -> None:
    """The rows do not say which were never settled, but each day's tally has only the settled.

    A reservation is larger than what it settles at, so the largest rows that do not fit are those.
    """
    left: Counter[int] = Counter()
    tallies = "SELECT day, amount FROM tallies WHERE measure LIKE 'spend%' AND name = 'tokens'"
    for day, tokens in connection.execute(sa.text(tallies)):
        left[day] += round(tokens)
    totals: defaultdict[tuple[int, int, str], list[float]] = defaultdict(lambda: [0, 0, 0])
    unsettled = []
    rows = "SELECT id, repository_id, purpose, at, tokens, dollars FROM spend WHERE tokens > 0"
    for row in connection.execute(sa.text(f"{rows} ORDER BY tokens, id")):
        day = int(row.at // _DAY)
        if row.tokens > left[day]:
            unsettled.append({"id": row.id})
            continue
        left[day] -= row.tokens
        kind = "question" if row.purpose.startswith("answer-") else "review"
        for index, amount in enumerate((1, row.tokens, row.dollars)):
            totals[day, row.repository_id, kind][index] += amount
    names = ("day", "repository_id", "kind", "requests", "tokens", "dollars")
    summed = [dict(zip(names, (*key, *it), strict=True), model="") for key, it in totals.items()]
    if summed:
        connection.execute(costs.insert(), summed)
    if unsettled:
        reserve = sa.text("UPDATE spend SET basis = 'reserved' WHERE id = :id")
        connection.execute(reserve, unsettled)
