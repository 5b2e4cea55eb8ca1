"""Retries the reviews of heads that were merged unread. No listing has those pull requests."""

import time

from sqlalchemy import Connection

from app.pulls.decide import Retry, retry_at
from app.pulls.merged import review_after_merge
from app.pulls.reconcile import reconcile
from app.store import merged, pulls
from app.store.records import PullRef
from app.sweep.context import RepoSweep
from app.sweep.drift import RETRY_HORIZON_SECONDS


async def retry_unread(repo: RepoSweep) -> None:
    read, settings = repo.services.database.read, repo.services.settings
    for number in await read(merged.unread_numbers, repo.repository.id):
        ref, now = repo.ref(number), time.time()
        review = await read(review_after_merge, ref)
        if review is None or review.complete or review.status == "cancelled":
            await repo.write(merged.update, ref, unread=False)
        elif (at := retry_at(review, settings, now)) and at < now + RETRY_HORIZON_SECONDS:
            await repo.write(_retry, ref, Retry(review.id, automatic=True, delay=max(at - now, 0)))
            repo.count("retried", number)


def _retry(connection: Connection, ref: PullRef, retry: Retry) -> None:
    if record := pulls.get(connection, ref):
        reconcile(connection, record, retry=retry)
