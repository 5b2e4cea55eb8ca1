"""Earlier answers, kept so that asking again costs no quota."""

import json
import zlib
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from cachetools import TTLCache
from yarl import URL

# An ETag is good only with the token that got it, and that lasts an hour.
LIFE = 3600
BYTES_PER_ENTRY = 1024


@dataclass(frozen=True, slots=True)
class Remembered:
    etag: str
    packed: bytes
    next_page: URL | None

    @property
    def data(self) -> Any:
        return json.loads(zlib.decompress(self.packed))


class EtagCache:
    def __init__(self, most_bytes: int) -> None:
        self._entries: TTLCache[Hashable, Remembered] = TTLCache(
            most_bytes, LIFE, getsizeof=lambda entry: len(entry.packed) + BYTES_PER_ENTRY
        )

    def get(self, key: Hashable) -> Remembered | None:
        return self._entries.get(key)

    def put(self, key: Hashable, etag: str, data: Any, next_page: URL | None) -> None:
        entry = Remembered(etag, zlib.compress(json.dumps(data).encode(), 1), next_page)
        if self._entries.getsizeof(entry) <= self._entries.maxsize:
            self._entries[key] = entry
