"""Which files may hold a word, so that a repository that is searched often is not read whole."""

import asyncio
import re
from array import array
from bisect import bisect_left
from collections.abc import Collection, Mapping
from zlib import crc32

from reviewers.git.content import SAMPLE_BYTES
from reviewers.git.objects import Object, Objects
from reviewers.tasks import batched

WORD = re.compile(r"\w+", re.ASCII)
"""As `git grep -w` has it."""
_NON_WORD_TO_SPACE = bytes(byte if WORD.match(chr(byte)) else 32 for byte in range(256))
# An index costs about as much as this many searches, so waiting never more than doubles the work.
SEARCHES_WITHOUT = 5
_MAX_WORDS = 100
_MAX_FILE_BYTES = 1024 * 1024
_MAX_INDEX_BYTES = 4 * 1024 * 1024
_ENTRY_BYTES = 250


def words_in(data: bytes) -> list[bytes]:
    return data.translate(_NON_WORD_TO_SPACE).split()


class WordIndex:
    """By blob, so it serves every commit. A blob that it lacks may hold any word."""

    def __init__(self) -> None:
        self.size = _ENTRY_BYTES
        self._searches = 0
        self._checksums: dict[str, array[int] | None] = {}
        self._growing = asyncio.Lock()

    def is_worthwhile(self, words: Collection[str]) -> bool:
        """Counts a search for these words."""
        self._searches += 1
        return self._searches > SEARCHES_WITHOUT and len(words) <= _MAX_WORDS

    async def files_with(
        self, words: Collection[str], files: Mapping[str, str], objects: Objects
    ) -> list[str]:
        """All the paths that have one of the words, and perhaps others."""
        async with self._growing:
            await self._add(set(files.values()), objects)
        wanted, known = {crc32(word.encode()) for word in words}, self._checksums
        return await asyncio.to_thread(
            lambda: [path for path, blob in files.items() if _has_any(known.get(blob), wanted)]
        )

    async def _add(self, blobs: set[str], objects: Objects) -> None:
        if self.size > _MAX_INDEX_BYTES:
            self._checksums = {it: self._checksums[it] for it in blobs & self._checksums.keys()}
            self.size = _ENTRY_BYTES + sum(map(_size, self._checksums.values()))
        unread = list(blobs - self._checksums.keys()) if self.size <= _MAX_INDEX_BYTES else []
        for batch in batched(unread, 32):
            read = await objects.read(batch, _MAX_FILE_BYTES, lambda blob: blob)
            found: list[array[int] | None] = await asyncio.to_thread(
                list, map(_checksums, read.values())
            )
            for blob, checksums in zip(read, found, strict=True):
                if self.size > _MAX_INDEX_BYTES:
                    return
                self._checksums[blob] = checksums
                self.size += _size(checksums)


def _checksums(blob: Object) -> "array[int] | None":
    if b"\0" in blob.data[:SAMPLE_BYTES]:  # Git does not search it either.
        return array("I")
    if blob.size > len(blob.data):
        return None
    return array("I", sorted(map(crc32, set(words_in(blob.data)))))


def _size(checksums: "array[int] | None") -> int:
    return _ENTRY_BYTES + (len(checksums) * checksums.itemsize if checksums else 0)


def _has_any(checksums: "array[int] | None", wanted: set[int]) -> bool:
    if checksums is None:
        return True
    for checksum in wanted:
        at = bisect_left(checksums, checksum)
        if at < len(checksums) and checksums[at] == checksum:
            return True
    return False
