"""Settings and templates as the default branch has them, in few calls to GitHub."""

import asyncio
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote
from weakref import WeakKeyDictionary

from cachetools import LRUCache, TTLCache

from app.config.document import MAX_BYTES
from app.config.load import FOLDER, RepoConfig, is_settings_file, load
from app.config.mistakes import mistake
from app.config.while_invalid import settings_while_invalid
from app.github.client import Client
from app.github.models import Entry, File, Json
from app.github.repository import Contents, RepositoryApi, unless
from app.github.singleflight import SingleFlight
from reviewers.types.request import Inherited
from templates import phrase

OWNER_REPOSITORY = ".github"
_OWNER_SECONDS = 300
_LISTING_SECONDS = 10
_BLOB_BYTES = 4 * 1024**2
_MAX_VERSIONS = 10
_GUIDANCE = f"{FOLDER}/ally"
_LENSES = f"{_GUIDANCE}/lenses"
_GUIDANCE_FILE = re.compile(r"\.github/ally/(?:review|lenses/(?!readme\.md$).+)\.md", re.IGNORECASE)
_MAX_GUIDANCE_BYTES = 64 * 1024

Listing = list[Entry] | None
Version = dict[str, bytes | None]
"""One repository's settings files, by path. None is one too large to be worth fetching."""


@dataclass(frozen=True)
class _ListingCall:
    at: float
    answer: Listing = None
    answered: bool = False


class _Cache:
    """What one installation has read. No other installation sees it."""

    def __init__(self) -> None:
        self.listings: TTLCache[tuple[str, str], _ListingCall] = TTLCache(256, _LISTING_SECONDS)
        self.owners: TTLCache[str, bool] = TTLCache(16, _OWNER_SECONDS)
        self.blobs: LRUCache[str, bytes] = LRUCache(_BLOB_BYTES, lambda blob: len(blob) + 256)
        self.loaded: LRUCache[tuple[tuple[str, bytes | None], ...], RepoConfig] = LRUCache(64)
        self.versions: LRUCache[tuple[str, str], Version] = LRUCache(64)
        self.listing_calls: SingleFlight[Listing] = SingleFlight()
        self.file_calls: SingleFlight[File | None] = SingleFlight()


class Files:
    """One repository's default branch, as it was at some moment after `since`."""

    def __init__(
        self, client: Client, full_name: str, html_url: str, cache: _Cache, since: float
    ) -> None:
        self.full_name = full_name
        self._contents = Contents(client, full_name)
        self._html_url = html_url
        self._cache = cache
        self._since = since

    async def list(self, path: str) -> list[Entry]:
        """Empty where there is no such folder. "" is the root."""
        return await self._listing(path) or []

    async def read(self, entry: Entry, commit: str | None = None) -> bytes | None:
        """None if the file has gone since it was listed."""
        cache = self._cache
        if (known := cache.blobs.get(entry.sha)) is not None:
            return known
        file = await cache.file_calls.share(
            (self.full_name, entry.path, entry.sha),
            lambda: self._contents.read_file(entry.path, commit),
        )
        if file is None:
            return None
        # Keyed by the file's own id: the branch may have moved, or the entry may be a symlink.
        cache.blobs[file.sha] = file.content
        return file.content

    async def text(self, entry: Entry) -> str:
        return (await self.read(entry) or b"").decode("utf-8-sig", errors="replace")

    def url(self, entry: Entry) -> str:
        return f"{self._html_url}/blob/HEAD/{quote(entry.path)}"

    async def is_private(self) -> bool:
        contents = self._contents
        return bool((await contents.client.get(contents.url, keep=_visibility))["private"])

    async def settings(self) -> Version:
        return await self._settings_in(await self.list(FOLDER))

    async def settings_before(self, path: str, commit: str | None) -> tuple[str | None, Version]:
        """The commit before the file's last change up to `commit`, and the settings there."""
        if not (commit := await self._contents.before_last_change(path, commit)):
            return None, {}
        key = self.full_name, commit
        if (version := self._cache.versions.get(key)) is None:
            entries = await self._contents.list_directory(FOLDER, commit)
            version = self._cache.versions[key] = await self._settings_in(entries, commit)
        return commit, version

    async def _settings_in(self, entries: Listing, commit: str | None = None) -> Version:
        return {
            entry.path: (await self.read(entry, commit) or b"") if entry.size <= MAX_BYTES else None
            for entry in entries or ()
            if is_settings_file(entry.path) and entry.type != "dir"
        }

    async def _listing(self, path: str) -> Listing:
        listings, key = self._cache.listings, (self.full_name, path)
        call = listings.get(key)
        if call is None or call.at < self._since:
            call = listings[key] = _ListingCall(time.time())
        if call.answered:
            return call.answer
        answer = await self._cache.listing_calls.share(
            (key, call.at), lambda: self._contents.list_directory(path)
        )
        if listings.get(key) is call:
            listings[key] = _ListingCall(call.at, answer, answered=True)
        return answer


class _OwnerFiles(Files):
    """Most owners have no `.github` repository, so whether it exists is cached."""

    async def _listing(self, path: str) -> Listing:
        exists = self._cache.owners.get(self.full_name)
        if exists is None:
            exists = await unless((403, 451), super()._listing("")) is not None
            self._cache.owners[self.full_name] = exists
        return await super()._listing(path) if exists else None


class DefaultBranch:
    def __init__(self, api: RepositoryApi, cache: _Cache, since: float) -> None:
        repository = api.repository
        owner_name = f"{repository.owner}/{OWNER_REPOSITORY}"
        owner_url = f"{repository.html_url.rpartition('/')[0]}/{OWNER_REPOSITORY}"
        self.own = Files(api.client, repository.full_name, repository.html_url, cache, since)
        self.owner: Files = _OwnerFiles(api.client, owner_name, owner_url, cache, since)
        self._is_owner_repository = repository.name == OWNER_REPOSITORY
        self._private = repository.private
        self._cache = cache

    async def settings(self) -> RepoConfig:
        config, entries = await asyncio.gather(self._settings(), self._guidance_entries())
        inherits = entries or not all(map(is_settings_file, config.files))
        if not inherits:
            return config
        if not self._private and await self.owner.is_private():
            config, entries = _without_private_text(config), []
        return await self._with_guidance(config, entries)

    async def _guidance_entries(self) -> list[Entry]:
        """The owner's lenses and guidelines. A folder is listed only if it exists."""
        if self._is_owner_repository:
            return []
        entries = await self.owner.list(FOLDER)
        for folder in (_GUIDANCE, _LENSES):
            if any((it.path, it.type) == (folder, "dir") for it in entries):
                entries = entries + await self.owner.list(folder)
        return [it for it in entries if it.type != "dir" and _GUIDANCE_FILE.fullmatch(it.path)]

    async def _with_guidance(self, config: RepoConfig, entries: list[Entry]) -> RepoConfig:
        prefix, kilobytes = f"{self.owner.full_name}/", _MAX_GUIDANCE_BYTES // 1024
        too_large = [it for it in entries if it.size > _MAX_GUIDANCE_BYTES]
        mistakes = (
            mistake(prefix + it.path, 1, "too_large", kilobytes=kilobytes) for it in too_large
        )
        entries = [it for it in entries if it not in too_large]
        lenses, guidelines = {}, {}
        texts = await asyncio.gather(*map(self.owner.text, entries))
        for entry, text in zip(entries, texts, strict=True):
            if entry.path.startswith(f"{_LENSES}/"):
                lenses[entry.name] = text
            else:
                guidelines[prefix + entry.path] = text.replace("\r\n", "\n").strip()
        enforce = config.settings.enforce if config.inherited else ()
        guidance = Inherited(lenses=lenses, guidelines=guidelines, enforce=enforce)
        update = {"guidance": guidance, "mistakes": (*config.mistakes, *mistakes)}
        return config.model_copy(update=update)

    async def _settings(self) -> RepoConfig:
        sources = {"": self.own}
        if not self._is_owner_repository:
            sources = {f"{self.owner.full_name}/": self.owner} | sources
        found = await asyncio.gather(*(files.settings() for files in sources.values()))
        loaded = await self._load(_prefixed(sources, found))
        if not loaded.mistakes:
            return loaded
        histories = await asyncio.gather(*map(self._versions_until_valid, sources.values(), found))
        last_valid = await self._load(_prefixed(sources, [history[-1] for history in histories]))
        broken = [
            content
            for history in reversed(histories)
            for version in history[:-1]
            for content in version.values()
            if content
        ]
        current = [content for version in found for content in version.values() if content]
        settings = await asyncio.to_thread(settings_while_invalid, last_valid, broken, current)
        return loaded.model_copy(update={"settings": settings, "inherited": last_valid.inherited})

    async def _versions_until_valid(self, files: Files, version: Version) -> list[Version]:
        """Newest first. Only the last is valid, and it is empty where none was found.

        Read from the branch's history, because the Action has no database of earlier settings.
        """
        broken: list[Version] = []
        commit = None
        while mistakes := (await self._load(version)).mistakes:
            broken.append(version)
            if len(broken) == _MAX_VERSIONS:
                return [*broken, {}]
            commit, version = await files.settings_before(mistakes[0].file, commit)
        return [*broken, version]

    async def _load(self, files: Version) -> RepoConfig:
        key = tuple(files.items())
        if (loaded := self._cache.loaded.get(key)) is None:
            loaded = self._cache.loaded[key] = await asyncio.to_thread(load, files)
        return loaded


class DefaultBranches:
    """Holds each installation's cache. Make one for the process."""

    def __init__(self) -> None:
        self._caches: WeakKeyDictionary[Client, _Cache] = WeakKeyDictionary()

    def of(self, api: RepositoryApi, since: float | None = None) -> DefaultBranch:
        """`since` is when the event being handled arrived, as `time.time()` has it.

        Any listing asked for after that is shared, so one event costs one listing however many
        callers it has, and still sees every change made before it.
        """
        if api.client not in self._caches:
            self._caches[api.client] = _Cache()
        return DefaultBranch(api, self._caches[api.client], since or time.time())

    def forget(self, api: RepositoryApi) -> None:
        self._caches.pop(api.client, None)


def _prefixed(prefixes: Iterable[str], versions: Iterable[Version]) -> Version:
    return {
        prefix + path: content
        for prefix, version in zip(prefixes, versions, strict=True)
        for path, content in version.items()
    }


def _without_private_text(config: RepoConfig) -> RepoConfig:
    unquoted = {"message": phrase("config/mistakes.md", "private")}
    mistakes = dict.fromkeys(
        it if is_settings_file(it.file) else it.model_copy(update=unquoted)
        for it in config.mistakes
    )
    return config.model_copy(update={"private_owner": True, "mistakes": tuple(mistakes)})


def _visibility(repository: Json) -> Json:
    return {"private": repository["private"]}
