"""What a release stored opens in every later one."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, Table

from app.store import costs, schema
from app.store.database import Database
from app.store.records import PullRef
from app.store.tables import metadata
from tests.support.postgres import settings_for
from tests.support.server import ADMIN_TOKEN
from tests.support.thread import conclusion, dispositions, replies, reports

# Written by 0.1.0 during `first_release_history`, and never to be made again.
FIRST_RELEASE = Path(__file__).with_name("first_release.sql")
CODE = "print(first_mistake)\nprint(second_mistake)\n"


def test_the_migrations_build_the_schema_that_the_code_uses(database_env, tmp_path):
    def differences(connection):
        schema.upgrade(connection, "head")
        return compare_metadata(MigrationContext.configure(connection), metadata)

    with closing(Database(settings_for(tmp_path, database_env))) as database:
        assert database.write_now(differences) == []
        assert database.read_now(schema.stored_revision) == schema.revisions()[-1]


def first_release_history(github):
    """The first was reviewed, with one finding dismissed. The second's review was pending."""
    repo = github.create_repo()
    return [repo.open_pull({f"{name}.py": CODE}, body="A change.") for name in ("one", "two")]


def test_the_first_releases_database_opens_whole(github, start_ally, model, tmp_path):
    with github.webhooks.dropped():
        reviewed, pending = first_release_history(github)
    (tmp_path / "data").mkdir()
    stored = FIRST_RELEASE.read_text("utf-8")
    stored = stored.replace("http://github.test", github.url).replace("f" * 40, pending.head)
    with closing(sqlite3.connect(tmp_path / "data" / "ally.db")) as connection:
        connection.executescript(stored)

    ally = start_ally(**model.env, ALLY_SWEEP_INTERVAL=0)
    ally.settle()
    assert (len(reports(pending)), conclusion(pending)) == (1, "failure")

    reviewed.push({"one.py": "value = 1\n" + CODE})
    reviewed.comment("/ally notes")
    ally.settle()
    (report,) = reports(reviewed)
    assert [it[2:] for it in dispositions(report)] == [("still-present", "one.py:3")]
    assert "1 blocking finding was dismissed" in report.body
    assert "the host injects names" in replies(reviewed)[-1].body
    status, page = ally.request(
        "GET", "/reviews/1", None, {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    )
    assert (status, "second_mistake" in page) == (200, True)


# The rows that 0.1.0 left when it was killed during `killed_history`, less its finished jobs.
KILLED_RELEASE = Path(__file__).with_name("killed_release.json")


def killed_history(github):
    """One was reviewed, with a finding dismissed and a note. One was being reviewed. One waited."""
    repo = github.create_repo()
    return [repo.open_pull({f"{name}.py": CODE}, body="A change.") for name in ("a", "b", "c")]


def test_the_first_release_killed_mid_review_is_carried_on(
    github, start_ally, model, database_env, tmp_path
):
    with github.webhooks.dropped():
        pulls = reviewed, running, waiting = killed_history(github)
    stored = KILLED_RELEASE.read_text("utf-8").replace("http://github.test", github.url)
    for digit, pull in zip("123", pulls, strict=True):
        stored = stored.replace(digit * 40, pull.head)

    def load(connection):
        schema.upgrade(connection, "0001")
        for name, rows in json.loads(stored).items():
            table = Table(name, MetaData(), autoload_with=connection)
            connection.execute(table.insert(), rows)
            if connection.dialect.name == "postgresql" and table.autoincrement_column is not None:
                serial = f"pg_get_serial_sequence('{name}', 'id')"
                connection.exec_driver_sql(f"SELECT setval({serial}, max(id)) FROM {name}")

    with closing(Database(settings_for(tmp_path / "data", database_env))) as database:
        database.write_now(load)
    # The killed process's lock file.
    (tmp_path / "data" / "workers").mkdir()
    (tmp_path / "data" / "workers" / json.loads(stored)["workers"][0]["id"]).touch()

    ally = start_ally(**model.env, **database_env, ALLY_SWEEP_INTERVAL=0)
    ally.settle()
    assert [(len(reports(it)), conclusion(it)) for it in (running, waiting)] == [(1, "failure")] * 2
    assert (reports(reviewed), replies(reviewed)) == ([], [])

    reviewed.push({"a.py": "value = 1\n" + CODE})
    reviewed.comment("/ally notes")
    ally.settle()
    (report,) = reports(reviewed)
    assert [it[2:] for it in dispositions(report)] == [("still-present", "a.py:3")]
    assert "dismissed" in report.body
    assert "the host injects names" in replies(reviewed)[-1].body


def test_the_first_releases_spending_still_adds_up(database_env, tmp_path):
    day, names = 20_000, ("repository_id", "purpose", "tokens", "dollars")
    settled = [(1, "a", 1000, 0.1), (1, "answer-1", 500, 0.05), (2, "b", 2000, 0.2)]
    lost = (2, "b", 90_000, 4.0)
    # It also counts a merged pull request whose rows have expired.
    tally = {"tokens": 3500 + 700, "dollars": 0.35 + 0.07}

    def load(connection):
        schema.upgrade(connection, "0001")
        spend, tallies = (
            Table(it, MetaData(), autoload_with=connection) for it in ("spend", "tallies")
        )
        place = {"installation_id": 1, "number": 1, "at": day * 86_400 + 80_000}
        connection.execute(
            spend.insert(), [dict(zip(names, it, strict=True)) | place for it in (lost, *settled)]
        )
        amounts = [{"name": name, "amount": amount} for name, amount in tally.items()]
        connection.execute(tallies.insert().values(measure="spend", day=day), amounts)
        schema.upgrade(connection, "head")

    with closing(Database(settings_for(tmp_path, database_env))) as database:
        database.write_now(load)
        days = range(day, day + 1)
        known = database.read_now(costs.totals, days, None, "repository_id", "model")
        by_day = database.read_now(costs.totals, days, None, "day")
        (rest,) = database.read_now(lambda c: [*costs.unattributed(c, days, by_day)])
        crashed = database.read_now(costs.of_pull, PullRef(1, 2, 1))

    assert sorted(known) == [
        ((1, ""), "question", (1, 500, 0.05)),
        ((1, ""), "review", (1, 1000, 0.1)),
        ((2, ""), "review", (1, 2000, 0.2)),
    ]
    assert rest.amount == (0, 700, pytest.approx(0.07))
    assert (crashed.counted.dollars, crashed.unsettled) == (0.2, 1)
