"""What each process does for itself, since no job can reach another machine's disk or memory."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from sqlalchemy import Connection, select

from app.features.installations import access
from app.features.installations.home import app_of
from app.jobs import listing
from app.services import Services
from app.store import locks, quotas
from app.store.outage import disk_is_full, is_outage
from app.store.tables import repositories
from reviewers.git import disk
from reviewers.git.cache import GitCache

log = logging.getLogger(__name__)

_TICK_SECONDS = 1
_EVICTION_SECONDS = 60
_QUOTA_SECONDS = 5
_LITTLE_ROOM_BYTES = 256 * 1024**2


class Janitor:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._database = services.database
        self._folder = services.settings.data_dir / "git"
        self._shortfalls: dict[int, str] = {}
        self._departure: int | None = None
        self._quotas: dict[int, int] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(_every(_TICK_SECONDS, self._say_shortfalls))
            group.create_task(_every(_TICK_SECONDS, self._drop_departed))
            group.create_task(_every(_QUOTA_SECONDS, self._share_quotas))
            group.create_task(_every(_EVICTION_SECONDS, self.evict))

    async def evict(self) -> None:
        """Needs no database, since a full disk is when it matters most."""
        evicted = await self._services.cache.evict()
        if disk_is_full(self._services.settings.data_dir, _LITTLE_ROOM_BYTES):
            log.warning("the disk of ALLY_DATA_DIR is nearly full; halving the git cache")
            size = await asyncio.to_thread(disk.size, self._folder)
            evicted += await GitCache(self._folder, size // 2).evict()
        if evicted:
            log.info("evicted repositories from the git cache", extra={"repositories": evicted})

    async def _say_shortfalls(self) -> None:
        now = await self._database.read(listing.shortfalls)
        for installation_id in sorted({*now, *self._shortfalls}):
            about = {"installation_id": installation_id} if installation_id else {}
            if installation_id not in now:
                log.info("the effective concurrency limit is the configured one again", extra=about)
            elif (why := now[installation_id]) != self._shortfalls.get(installation_id):
                log.warning("the effective concurrency limit is lower: %s", why, extra=about)
        self._shortfalls = now

    async def _drop_departed(self) -> None:
        """Also at the start, for whatever left while this machine was off."""
        departures = await self._database.read(access.departures)
        latest = departures[-1][0] if departures else 0
        if latest == self._departure:
            return
        for serial, installation_id in departures:
            if serial > (self._departure or 0):
                app_of(self._services).forget(installation_id)
        # Listed first: a repository is stored before it is fetched, so none can seem unowned.
        cached = await asyncio.to_thread(_cached, self._folder)
        owned = await self._database.read(_owned) if cached else set()
        for installation_id, repository_id in cached - owned:
            await asyncio.to_thread(self._services.cache.remove, installation_id, repository_id)
        self._departure = latest

    async def _share_quotas(self) -> None:
        seen = app_of(self._services).rates_remaining
        if changed := dict(seen.items() - self._quotas.items()):
            await self._database.write_under(
                locks.NO_INSTALLATION, quotas.record, changed, time.time()
            )
        self._quotas = seen


async def _every(seconds: float, duty: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await duty()
        except Exception as error:
            if not is_outage(error):
                log.exception("upkeep failed")
        await asyncio.sleep(seconds)


def _cached(folder: Path) -> set[tuple[int, int]]:
    found = ((path.parent.name, path.stem) for path in folder.glob("*/*.git"))
    return {(int(owner), int(name)) for owner, name in found if (owner + name).isdecimal()}


def _owned(connection: Connection) -> set[tuple[int, int]]:
    rows = connection.execute(select(repositories.c.installation_id, repositories.c.id))
    return {(row.installation_id, row.id) for row in rows}
