"""Settings and templates as the default branch has them, in few calls to GitHub."""

import asyncio
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from urllib.parse import quote
from weakref import WeakKeyDictionary

from cachetools import LRUCache, TTLCache

from app.config.document import MAX_BYTES
from app.config.load import FOLDER, RepoConfig, is_settings_file, load
from app.config.model import CommandSettings, RepositorySettings
from app.github.client import Client
from app.github.models import Entry, File
from app.github.repository import Contents, RepositoryApi, unless
from app.github.singleflight import SingleFlight

_COMMENT = re.compile(r"(?<!\S)#.*")
_KEY = re.compile(r"(?<![\w-])([\w-]+)[\"']?[ \t]*[:=]")
_WORD = re.compile(r"\w[\w.-]*(?:/[\w.-]+|\[bot\])?")
_OFF = ("false", "no", "off")
_MISSPELT = 0.8


def limits_held(last_valid: CommandSettings, broken: Iterable[bytes]) -> CommandSettings:
    """Where the last valid settings set no limit, the first broken file that names one does."""
    held = last_valid.model_dump(exclude_defaults=True)
    for content in broken:
        held = _named_in(content) | held
    return CommandSettings.model_validate(held)


def _named_in(content: bytes) -> dict[str, object]:
    """Goes by words, since the file may not be YAML, and the limit's own key may be the mistake."""
    text = _COMMENT.sub("", content.replace(b"\0", b"").decode(errors="replace"))
    _, *parts = _KEY.split(text)
    limits: dict[str, object] = {}
    for written, value in zip(parts[::2], parts[1::2], strict=True):
        keys = get_close_matches(written[:40].lower(), CommandSettings.model_fields, 1, _MISSPELT)
        if not keys or not (words := _WORD.findall(value)):
            continue
        if not isinstance(CommandSettings.model_fields[keys[0]].default, bool):
            limits.setdefault(keys[0], words)
        elif words[0].lower() not in _OFF:
            limits[keys[0]] = True
    return limits


OWNER_REPOSITORY = ".github"
OWNER_SECONDS = 300
LISTING_SECONDS = 10
BLOB_BYTES = 4 * 1024**2
MAX_VERSIONS = 10

Listing = list[Entry] | None
Version = dict[str, bytes | None]
"""One repository's settings files, by path. None is one too large to be worth fetching."""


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
        self.loaded: LRUCache[tuple[tuple[str, bytes | None], ...], RepoConfig] = LRUCache(64)
        self.versions: LRUCache[tuple[str, str], Version] = LRUCache(64)
        self.listing_flights: SingleFlight[Listing] = SingleFlight()
        self.file_flights: SingleFlight[File | None] = SingleFlight()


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

    async def read(self, entry: Entry, commit: str | None = None) -> bytes | None:
        """None if the file has gone since it was listed."""
        memory = self._memory
        if (known := memory.blobs.get(entry.sha)) is not None:
            return known
        file = await memory.file_flights.share(
            (self.full_name, entry.path, entry.sha),
            lambda: self._contents.read_file(entry.path, commit),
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

    async def settings(self) -> Version:
        return await self._settings_in(await self.list(FOLDER))

    async def settings_before(self, path: str, commit: str | None) -> tuple[str | None, Version]:
        """The commit before the file's last change up to `commit`, and the settings there."""
        if not (commit := await self._contents.before_last_change(path, commit)):
            return None, {}
        key = self.full_name, commit
        if (version := self._memory.versions.get(key)) is None:
            entries = await self._contents.list_directory(FOLDER, commit)
            version = self._memory.versions[key] = await self._settings_in(entries, commit)
        return commit, version

    async def _settings_in(self, entries: Listing, commit: str | None = None) -> Version:
        return {
            entry.path: (await self.read(entry, commit) or b"") if entry.size <= MAX_BYTES else None
            for entry in entries or ()
            if is_settings_file(entry.path) and entry.type != "dir"
        }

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

    async def settings(self) -> RepoConfig:
        sources = {"": self.own}
        if not self._is_owners:
            sources = {f"{self.owner.full_name}/": self.owner} | sources
        found = await asyncio.gather(*(files.settings() for files in sources.values()))
        loaded = await self._load(_together(sources, found))
        if not loaded.mistakes:
            return loaded
        histories = await asyncio.gather(*map(self._back_to_valid, sources.values(), found))
        last_valid = await self._load(_together(sources, [history[-1] for history in histories]))
        broken = [
            content
            for history in reversed(histories)
            for version in history[:-1]
            for content in version.values()
            if content
        ]
        held = await asyncio.to_thread(limits_held, last_valid.settings.commands, broken)
        return loaded.model_copy(update={"settings": RepositorySettings(commands=held)})

    async def _back_to_valid(self, files: Files, version: Version) -> list[Version]:
        """Newest first. Only the last is valid, and it is empty where none was found.

        The branch's history serves where no database does, as in the Action.
        """
        broken: list[Version] = []
        commit = None
        while mistakes := (await self._load(version)).mistakes:
            broken.append(version)
            if len(broken) == MAX_VERSIONS:
                return [*broken, {}]
            commit, version = await files.settings_before(mistakes[0].file, commit)
        return [*broken, version]

    async def _load(self, files: Version) -> RepoConfig:
        key = tuple(files.items())
        if (loaded := self._memory.loaded.get(key)) is None:
            loaded = self._memory.loaded[key] = await asyncio.to_thread(load, files)
        return loaded


def _together(prefixes: Iterable[str], versions: Iterable[Version]) -> Version:
    return {
        prefix + path: content
        for prefix, version in zip(prefixes, versions, strict=True)
        for path, content in version.items()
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
