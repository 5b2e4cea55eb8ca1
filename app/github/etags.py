"""Earlier responses, kept because a conditional request costs no quota."""

import json
import re
import zlib
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from cachetools import TTLCache
from yarl import URL

Key = tuple[str, Hashable, Hashable]
"""The URL, and what is kept of its response."""

# An ETag is good only with the token that got it, and that lasts an hour.
_SECONDS = 3600
_BYTES_PER_ENTRY = 1024
# Each review leaves a few of these, which are seldom asked for once it has ended.
_ABOUT_ONE_CHANGE = re.compile(r"/(?:pulls|issues)/\d|/commits/[0-9a-f]{40}")
_MAX_ABOUT_CHANGES = 64


@dataclass(frozen=True, slots=True)
class Cached:
    etag: str
    packed: bytes
    next_page: URL | None

    @property
    def data(self) -> Any:
        return json.loads(zlib.decompress(self.packed))

    @property
    def size(self) -> int:
        return len(self.packed) + _BYTES_PER_ENTRY


class EtagCache:
    def __init__(self, max_bytes: int) -> None:
        least = max_bytes // _MAX_ABOUT_CHANGES
        self._changes: TTLCache[Key, Cached] = TTLCache(
            max_bytes, _SECONDS, getsizeof=lambda it: max(it.size, least)
        )
        self._others: TTLCache[Key, Cached] = TTLCache(
            max_bytes, _SECONDS, getsizeof=lambda it: it.size
        )

    def get(self, key: Key) -> Cached | None:
        return self._entries(key).get(key)

    def drop(self, key: Key) -> None:
        self._entries(key).pop(key, None)

    def put(self, key: Key, etag: str, data: Any, next_page: URL | None) -> None:
        entry = Cached(etag, zlib.compress(json.dumps(data).encode(), 1), next_page)
        if entry.size <= (entries := self._entries(key)).maxsize:
            entries[key] = entry

    def _entries(self, key: Key) -> TTLCache[Key, Cached]:
        return self._changes if _ABOUT_ONE_CHANGE.search(key[0]) else self._others
