"""Each process's own housekeeping, since no job can reach another machine's disk or memory."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from app.features.installations import access
from app.jobs import listing
from app.services import Services
from app.store import locks, quotas, repositories
from app.store.outage import disk_is_full, is_outage
from reviewers.git import disk
from reviewers.git.cache import GitCache

log = logging.getLogger(__name__)

_TICK_SECONDS = 1
_EVICTION_SECONDS = 60
_QUOTA_SECONDS = 5
_LOW_DISK_BYTES = 256 * 1024**2


class Janitor:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._database = services.database
        self._folder = services.settings.data_dir / "git"
        self._shortfalls: dict[int, str] = {}
        self._last_removal: int | None = None
        self._quotas: dict[int, int] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(_every(_TICK_SECONDS, self._log_shortfalls))
            group.create_task(_every(_TICK_SECONDS, self._drop_removed))
            group.create_task(_every(_QUOTA_SECONDS, self._share_quotas))
            group.create_task(_every(_EVICTION_SECONDS, self.evict))

    async def evict(self) -> None:
        """Uses no database, which may not work when the disk is full."""
        evicted = await self._services.cache.evict()
        if disk_is_full(self._services.settings.data_dir, _LOW_DISK_BYTES):
            log.warning("the disk of ALLY_DATA_DIR is nearly full; halving the git cache")
            size = await asyncio.to_thread(disk.size, self._folder)
            evicted += await GitCache(self._folder, size // 2).evict()
        if evicted:
            log.info("evicted repositories from the git cache", extra={"repositories": evicted})

    async def _log_shortfalls(self) -> None:
        current = await self._database.read(listing.shortfalls)
        for installation_id in sorted({*current, *self._shortfalls}):
            about = {"installation_id": installation_id} if installation_id else {}
            if installation_id not in current:
                log.info("the effective concurrency limit is the configured one again", extra=about)
            elif (why := current[installation_id]) != self._shortfalls.get(installation_id):
                log.warning("the effective concurrency limit is lower: %s", why, extra=about)
        self._shortfalls = current

    async def _drop_removed(self) -> None:
        """Also at the start, for whatever was removed while this machine was off."""
        removals = await self._database.read(access.recent_removals)
        latest = removals[-1][0] if removals else 0
        if latest == self._last_removal:
            return
        for serial, installation_id in removals:
            if serial > (self._last_removal or 0):
                access.app_of(self._services).forget(installation_id)
        # Listed first: a repository is stored before it is fetched, so none is missed.
        cached = await asyncio.to_thread(_cached, self._folder)
        owned = await self._database.read(repositories.all_ids) if cached else set()
        for installation_id, repository_id in cached - owned:
            await asyncio.to_thread(self._services.cache.remove, installation_id, repository_id)
        self._last_removal = latest

    async def _share_quotas(self) -> None:
        seen = access.app_of(self._services).rates_remaining
        if changed := dict(seen.items() - self._quotas.items()):
            await self._database.write_under(
                locks.NO_INSTALLATION, quotas.record, changed, time.time()
            )
        self._quotas = seen


async def _every(seconds: float, task: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await task()
        except Exception as error:
            if not is_outage(error):
                log.exception("housekeeping failed")
        await asyncio.sleep(seconds)


def _cached(folder: Path) -> set[tuple[int, int]]:
    found = ((path.parent.name, path.stem) for path in folder.glob("*/*.git"))
    return {(int(owner), int(name)) for owner, name in found if (owner + name).isdecimal()}
