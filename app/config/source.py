"""Settings and templates as the default branch has them, in few calls to GitHub."""

import asyncio
import time
from dataclasses import dataclass
from urllib.parse import quote
from weakref import WeakKeyDictionary

from cachetools import LRUCache, TTLCache

from app.config.document import MOST_BYTES, too_large
from app.config.load import FOLDER, Loaded, is_settings_file, load
from app.github.client import Client
from app.github.flights import Flights
from app.github.models import Entry, File
from app.github.repository import Contents, RepositoryApi, unless

OWNER_REPOSITORY = ".github"
OWNER_SECONDS = 300
LISTING_SECONDS = 10
BLOB_BYTES = 4 * 1024**2

Listing = list[Entry] | None


@dataclass(frozen=True)
class _Asked:
    at: float
    answer: Listing = None
    answered: bool = False


class _Memory:
    """What one installation has read. No other installation sees it."""

    def __init__(self) -> None:
        self.listings: TTLCache[tuple[str, str], _Asked] = TTLCache(256, LISTING_SECONDS)
        self.owners: TTLCache[str, bool] = TTLCache(16, OWNER_SECONDS)
        self.blobs: LRUCache[str, bytes] = LRUCache(BLOB_BYTES, lambda blob: len(blob) + 256)
        self.loaded: LRUCache[tuple[tuple[str, bytes], ...], Loaded] = LRUCache(64)
        self.listing_flights: Flights[Listing] = Flights()
        self.file_flights: Flights[File | None] = Flights()


class Files:
    """One repository's default branch, as it was at some moment after `since`."""

    def __init__(
        self, client: Client, full_name: str, html_url: str, memory: _Memory, since: float
    ) -> None:
        self.full_name = full_name
        self._contents = Contents(client, full_name)
        self._html_url = html_url
        self._memory = memory
        self._since = since

    async def list(self, path: str) -> list[Entry]:
        """Empty where there is no such folder. "" is the root."""
        return await self._listing(path) or []

    async def read(self, entry: Entry) -> bytes | None:
        """None if the file has gone since it was listed."""
        memory = self._memory
        if (known := memory.blobs.get(entry.sha)) is not None:
            return known
        file = await memory.file_flights.share(
            (self.full_name, entry.path, entry.sha), lambda: self._contents.read_file(entry.path)
        )
        if file is None:
            return None
        # Under the id that came with it: the branch may have moved, or the entry be a symlink.
        memory.blobs[file.sha] = file.content
        return file.content

    async def text(self, entry: Entry) -> str:
        return (await self.read(entry) or b"").decode("utf-8-sig", errors="replace")

    def url(self, entry: Entry) -> str:
        return f"{self._html_url}/blob/HEAD/{quote(entry.path)}"

    async def _listing(self, path: str) -> Listing:
        listings, key = self._memory.listings, (self.full_name, path)
        asked = listings.get(key)
        if asked is None or asked.at < self._since:
            asked = listings[key] = _Asked(time.time())
        if asked.answered:
            return asked.answer
        answer = await self._memory.listing_flights.share(
            (key, asked.at), lambda: self._contents.list_directory(path)
        )
        if listings.get(key) is asked:
            listings[key] = _Asked(asked.at, answer, answered=True)
        return answer


class _OwnerFiles(Files):
    """Most owners have no `.github` repository, so that is not asked each time."""

    async def _listing(self, path: str) -> Listing:
        exists = self._memory.owners.get(self.full_name)
        if exists is None:
            exists = await unless((403, 451), super()._listing("")) is not None
            self._memory.owners[self.full_name] = exists
        return await super()._listing(path) if exists else None


class DefaultBranch:
    def __init__(self, api: RepositoryApi, memory: _Memory, since: float) -> None:
        repository = api.repository
        owner_name = f"{repository.owner}/{OWNER_REPOSITORY}"
        owner_url = f"{repository.html_url.rpartition('/')[0]}/{OWNER_REPOSITORY}"
        self.own = Files(api.client, repository.full_name, repository.html_url, memory, since)
        self.owner: Files = _OwnerFiles(api.client, owner_name, owner_url, memory, since)
        self._is_owners = repository.name == OWNER_REPOSITORY
        self._memory = memory

    async def settings(self) -> Loaded:
        sources = {"": self.own}
        if not self._is_owners:
            sources = {f"{self.owner.full_name}/": self.owner} | sources
        found = await asyncio.gather(*(_settings_in(*source) for source in sources.items()))
        files = {name: content for in_one in found for name, content in in_one.items()}
        contents = {name: content for name, content in files.items() if content is not None}
        if oversized := [name for name in files if name not in contents]:
            return Loaded(mistakes=tuple(map(too_large, oversized)), files=tuple(files))
        key = tuple(contents.items())
        if (loaded := self._memory.loaded.get(key)) is None:
            loaded = self._memory.loaded[key] = await asyncio.to_thread(load, contents)
        return loaded


async def _settings_in(prefix: str, files: Files) -> dict[str, bytes | None]:
    """None stands for a file that is too large to be worth fetching."""
    return {
        prefix + entry.path: (await files.read(entry) or b"") if entry.size <= MOST_BYTES else None
        for entry in await files.list(FOLDER)
        if is_settings_file(entry.path) and entry.type != "dir"
    }


class DefaultBranches:
    """Make one for the process."""

    def __init__(self) -> None:
        self._memories: WeakKeyDictionary[Client, _Memory] = WeakKeyDictionary()

    def of(self, api: RepositoryApi, since: float | None = None) -> DefaultBranch:
        """`since` is when the event being handled arrived, as `time.time()` has it.

        Any listing asked for after that is shared, so one event costs one listing however many
        callers it has, and still sees every change made before it.
        """
        if api.client not in self._memories:
            self._memories[api.client] = _Memory()
        return DefaultBranch(api, self._memories[api.client], since or time.time())
