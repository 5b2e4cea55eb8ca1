"""Telling a damaged copy of a repository from a failure that has another cause."""

import asyncio
import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from reviewers.git import disk
from reviewers.git.process import CHUNK_BYTES, Git, GitError

_CHECKSUM_BYTES = 20
# While GitHub is down every job fails, and a large copy must not be read through for each.
_REST_PER_SECOND_OF_CHECKING = 10


class Inspector:
    """Git has many ways to word damage, and none for some of it, so the copy itself is checked."""

    def __init__(self) -> None:
        self._resting_until: dict[Path, float] = {}

    async def is_damaged(self, git: Git) -> bool:
        """False also for a copy that is being checked, or was found sound just now."""
        started = time.monotonic()
        self._resting_until = {it: at for it, at in self._resting_until.items() if at > started}
        if git.folder in self._resting_until:
            return False
        self._resting_until[git.folder], rest = float("inf"), 0.0
        try:
            if not (await _packs_are_intact(git) and await _history_is_whole(git)):
                return True
            rest = (time.monotonic() - started) * _REST_PER_SECOND_OF_CHECKING
            return False
        finally:
            self._resting_until[git.folder] = time.monotonic() + rest


async def _packs_are_intact(git: Git) -> bool:
    # A pack with no index is still being written, and one that vanishes has been merged.
    for index in list(git.folder.glob("objects/pack/pack-*.idx")):
        for path in (index, index.with_suffix(".pack")):
            with suppress(FileNotFoundError):
                if not await asyncio.to_thread(_matches_its_checksum, path):
                    return False
            git.progress()
    return True


def _matches_its_checksum(path: Path) -> bool:
    """A pack and its index each end with the SHA-1 of all that comes before."""
    digest = hashlib.sha1(usedforsecurity=False)
    with path.open("rb") as file:
        length = os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES
        for offset in range(0, length, CHUNK_BYTES):
            digest.update(file.read(min(CHUNK_BYTES, length - offset)))
        return file.read() == digest.digest()


async def _history_is_whole(git: Git) -> bool:
    blobs = ["--filter=blob:none"] if disk.is_partial(git.folder) else []
    try:
        await git.run("rev-list", "--all", "--objects", "--quiet", "--progress=objects", *blobs)
    except GitError:
        return False
    return True
