"""On PostgreSQL, a sweep does not wait for an installation that it has nothing to write to."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest import mock

from app.github.transport import Limits
from app.store.database import Database, allow_long_transaction
from app.store.records import PullRef
from tests.support.sweep import said, sweep


def test_reminders_and_retries_go_on_while_another_installation_is_locked(
    start_ally, github, model, open_pull, postgres
):
    ally = start_ally(**model.env, DATABASE_URL=postgres.new_database(), ALLY_RETRY_DELAY=0.0001)
    model.fail(401)
    pr = open_pull(settings="sweep: {remind_after: 0s, remind_humans_after: 0s}")
    pr.request_review("maintainer")
    ally.settle()
    outage = github.fail("GET", r"/permission$", 408, times=None)
    with mock.patch.object(Limits, "back_off", mock.AsyncMock()):
        ask = pr.comment("/ally status")
        ally.settle()
    outage.clear()
    locked, release = threading.Event(), threading.Event()

    def hold(connection):
        allow_long_transaction(connection)
        locked.set()
        return release.wait(60)

    with ThreadPoolExecutor(1) as pool, closing(Database(ally.settings)) as other:
        holding = pool.submit(
            asyncio.run, other.write_at(PullRef(pr.repo.installation.id + 1), hold)
        )
        try:
            assert locked.wait(60)
            assert sweep(ally) == {"reminded": 2, "retried": 1}
        finally:
            release.set()
    assert holding.result(), "the sweep ended only after the lock had timed out"
    assert said(pr, "awaiting review") and said(pr, "your review was requested") and ask.reactions
