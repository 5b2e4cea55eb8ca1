"""A repository's memory is looked up by key, however much of it there is."""

from contextlib import closing

from sqlalchemy import event

from app.store import merged
from app.store.database import Database
from app.store.schema import migrate
from tests.support.postgres import settings_for


def test_no_lookup_walks_a_repositorys_rows(tmp_path):
    def plans(connection):
        queries = []

        def note(connection, cursor, statement, parameters, *_):
            queries.append((statement, parameters))

        event.listen(connection, "before_cursor_execute", note)
        for count in (1, 3, 500):
            keys = [str(number) for number in range(count)]
            merged.at_commits(connection, 1, keys)
            merged.any_uncleared(connection, 1, keys)
        merged.undone_by(connection, 1, "key")
        merged.unchecked(connection, 1)
        merged.unread_numbers(connection, 1)
        event.remove(connection, "before_cursor_execute", note)
        explained = (connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {q}", p) for q, p in queries)
        return [step for plan in explained for *_, step in plan]

    with closing(Database(settings_for(tmp_path, {}))) as database:
        database.write_now(migrate)
        steps = database.write_now(plans)
    assert len(steps) == 9
    assert all("(repository_id=? AND " in step for step in steps), steps
