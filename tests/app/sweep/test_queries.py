"""Ally's SQLite has no statistics, so between two indexes that look alike it takes the later."""

import sqlite3
from contextlib import closing

from sqlalchemy import event

from tests.support.sweep import sweep


def test_pull_requests_are_looked_up_by_repository_whichever_index_came_last(
    ally, open_pull, tmp_path
):
    open_pull()
    ally.settle()
    queries = {}

    def note(connection, cursor, statement, parameters, *_):
        if statement.startswith("SELECT") and "FROM pulls" in statement:
            queries[statement] = parameters

    event.listen(ally.database.engine, "before_cursor_execute", note)
    try:
        sweep(ally)
    finally:
        event.remove(ally.database.engine, "before_cursor_execute", note)
    ally.stop()

    with closing(sqlite3.connect(tmp_path / "data" / "ally.db")) as database:
        indexes = "SELECT name, sql FROM sqlite_master WHERE sql LIKE 'CREATE INDEX pulls%'"
        steps = set()
        for name, creation in database.execute(indexes).fetchall():
            database.executescript(f"DROP INDEX {name}; {creation}")
            for query, parameters in queries.items():
                plan = database.execute(f"EXPLAIN QUERY PLAN {query}", parameters)
                steps |= {step for *_, step in plan if " pulls" in step}
    assert any("head=?" in step for step in steps)
    assert all("(repository_id=?" in step for step in steps), steps
