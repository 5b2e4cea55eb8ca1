"""`ally sweep`: by the running server if there is one, and otherwise by this process."""

import asyncio
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
from sqlalchemy import Connection

from app.credentials import Credentials, find_credentials
from app.github.app import GitHubApp
from app.github.errors import GitHubError
from app.github.models import Json
from app.jobs import listing, queue
from app.jobs.job import Queue
from app.registry import ROUTES
from app.runtime import Runtime
from app.services import Services
from app.settings import Settings, SettingsError
from app.store.database import Database
from app.store.schema import migrate, revisions, stored_revision
from app.sweep.context import Sweep
from app.sweep.job import ended, is_polling, join_sweep, why_failed
from app.sweep.run import run_sweep
from reviewers.git.cache import GitCache

# A job that is to be tried again later than this is left for the next run.
_MAX_WAIT_SECONDS = 20
_OTHER_QUEUES: tuple[Queue, ...] = ("deliveries", "chores")


class SweepError(Exception):
    pass


@dataclass(frozen=True)
class Outcome:
    counts: Json
    served: bool = False
    """A server or a worker is running, and carries on from here."""
    subjects: dict[str, list[str]] = field(default_factory=dict)


async def sweep_once(settings: Settings, *, reviews: bool) -> Outcome:
    credentials = require_credentials(settings)
    async with Runtime(settings, reviews=reviews) as runtime:
        database = runtime.database
        job_id = await database.write(join_sweep)
        while (job := await ended(database, job_id)) is None:
            if runtime.worker is None and not await database.read(listing.has_live_worker):
                await runtime.connect(credentials)
        if job.state != "done":
            raise SweepError(why_failed(job))
        quiet = 0
        while runtime.worker and quiet < 2:
            quiet = 0 if await database.read(_has_work_soon, reviews) else quiet + 1
            await asyncio.sleep(0.05)
        left = await database.read(_left)
        return Outcome(job.result | left, served=runtime.worker is None)


async def dry_run_sweep(settings: Settings) -> Outcome:
    """Uses an empty database where there is none yet."""
    credentials = require_credentials(settings)
    settings = credentials.applied_to(settings)
    with TemporaryDirectory(prefix="ally-sweep-") as scratch:
        database = await _readable_database(settings, Path(scratch))
        try:
            async with aiohttp.ClientSession() as session:
                url = settings.github_api_url
                app = GitHubApp(session, url, credentials.app_id, credentials.private_key)
                services = Services(settings, database, app, GitCache(Path(scratch), 0))
                sweep = Sweep(services, None, await app.identity(), await is_polling(services))
                await run_sweep(sweep, app, ROUTES)
        except GitHubError as error:
            raise SweepError(f"The sweep failed: {error}") from None
        finally:
            database.close()
    subjects = {str(action): sorted(done) for action, done in sweep.done.items()}
    return Outcome(sweep.counts, subjects=subjects)


async def _readable_database(settings: Settings, scratch: Path) -> Database:
    elsewhere = settings.model_copy(update={"data_dir": scratch})
    if settings.database_url or settings.sqlite_file.exists():
        database = Database(elsewhere if settings.database_url else settings)
        present = await database.read(stored_revision)
        if present == revisions()[-1]:
            return database
        database.close()
        if present:
            raise SettingsError(
                f"The database has format {present}, and a dry run changes nothing."
            )
    database = Database(elsewhere.model_copy(update={"database_url": None}))
    await database.write(migrate)
    return database


def require_credentials(settings: Settings) -> Credentials:
    if credentials := find_credentials(settings):
        return credentials
    raise SettingsError("ALLY_APP_ID and ALLY_PRIVATE_KEY must be set, or run `ally serve` first.")


def _has_work_soon(connection: Connection, reviews: bool) -> bool:
    return queue.has(
        connection,
        unfinished=True,
        has_installation=True,
        queues=(*_OTHER_QUEUES, "reviews") if reviews else _OTHER_QUEUES,
        due_before=time.time() + _MAX_WAIT_SECONDS,
    )


def _left(connection: Connection) -> Json:
    count = partial(queue.count, connection, unfinished=True, has_installation=True)
    return {
        "left_reviews": count(queues=["reviews"]),
        "left_jobs": count(queues=_OTHER_QUEUES, min_failures=1),
    }
