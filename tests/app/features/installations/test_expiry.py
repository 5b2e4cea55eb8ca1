import time

from sqlalchemy import func, select

from app.days import DAY
from app.features.installations import deletion
from app.jobs import queue
from app.store import tables
from app.store.records import PullRef
from tests.support.thread import conclusion, dispositions, reports

TIMES = {
    tables.jobs: ("due_at", "finished_at"),
    tables.seen: ("at",),
    tables.memos: ("at",),
    tables.checks: ("touched_at",),
    tables.pulls: ("touched_at",),
}


def expire_after(ally, days):
    def age(connection):
        for table, names in TIMES.items():
            older = table.update().values({it: table.c[it] - days * DAY for it in names})
            connection.execute(older.where(~queue.UNFINISHED) if table is tables.jobs else older)
        queue.enqueue_once(connection, deletion.EXPIRE.name, PullRef())

    ally.database.write_now(age)
    ally.settle()


def distinct(ally, column, *where):
    return ally.database.read_now(lambda c: set(c.scalars(select(column).where(*where))))


def test_old_records_expire_and_an_open_pull_request_keeps_its_own(
    start_ally, model, open_pull, database_env, monkeypatch
):
    monkeypatch.setattr(deletion, "ROWS_PER_WRITE", 7)
    ally = start_ally(**model.env, **database_env)
    still_open, closed, merged = prs = [open_pull({f"f{n}.py": "x = missing\n"}) for n in range(3)]
    for pr in prs:
        pr.comment("/ally help")
    ally.settle()
    closed.close()
    merged.squash_merge()
    ally.settle()
    memo = tables.memos.insert().values(repository_id=1, number=1, key="left", at=time.time())
    ally.database.write_now(lambda c: c.execute(memo).close())
    of_pulls = tables.jobs.c.number != 0

    expire_after(ally, days=2)
    assert distinct(ally, tables.jobs.c.kind, of_pulls) == {"review"}
    assert distinct(ally, tables.reviews.c.number) == {1, 2, 3}
    assert distinct(ally, tables.seen.c.key) and distinct(ally, tables.memos.c.key)

    expire_after(ally, days=13)
    assert distinct(ally, func.count(tables.jobs.c.id), of_pulls) == {0}
    assert distinct(ally, tables.seen.c.key) == distinct(ally, tables.memos.c.key) == set()
    assert distinct(ally, tables.checks.c.head) == {still_open.head}
    assert distinct(ally, tables.reviews.c.number) == {1}
    for table in (tables.pulls, tables.comments, tables.spend):
        assert distinct(ally, table.c.number) == {1, 2}

    closed.reopen()
    still_open.push({"f0.py": "x = 1\n"})
    ally.settle()
    assert [state for _, _, state, _ in dispositions(reports(still_open)[-1])] == ["fixed"]
    assert (conclusion(still_open), conclusion(closed)) == ("success", "failure")
    assert len(closed.review_comments) == 1
