"""A bare repository's folder: creating, locking, repacking, repairing and discarding it.

Locks are `flock`s on its directories, so they hold across processes and end with their owner.
"""

import fcntl
import os
import shutil
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from reviewers.git.process import Git

MAX_PACKS = 40
KEPT_REFS = 200

TEMP_PREFIX = ".scrap-"
_PARTIAL = "ally-partial"
_CONFIG = "[core]\n\trepositoryformatversion = 1\n\tbare = true\n[extensions]\n\tobjectformat = "


def lay_out(git_dir: Path, object_format: str = "sha1") -> None:
    """What `git init --bare` does, without a process."""
    git_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    for folder in ("objects/pack", "objects/info", "refs"):
        (git_dir / folder).mkdir(parents=True)
    (git_dir / "HEAD").write_text("ref: refs/heads/none\n")
    (git_dir / "config").write_text(f"{_CONFIG}{object_format}\n")


def create(git_dir: Path, *, partial: bool) -> None:
    """Atomically, so that no one ever finds half a repository."""
    draft = _temp_beside(git_dir)
    git_dir.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        lay_out(draft)
        if partial:
            (draft / _PARTIAL).touch()
        draft.rename(git_dir)
    except OSError:
        shutil.rmtree(draft, ignore_errors=True)
        if not git_dir.is_dir():
            raise


def is_partial(git_dir: Path) -> bool:
    return (git_dir / _PARTIAL).exists()


def discard(folder: Path) -> None:
    temp = _temp_beside(folder)
    with suppress(FileNotFoundError):
        folder.rename(temp)
        shutil.rmtree(temp, ignore_errors=True)


def try_lock(folder: Path, *, shared: bool = False) -> int | None:
    """A descriptor that holds the lock until it is closed, or None if someone else holds it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(descriptor), folder.stat()):
            return descriptor
    except (BlockingIOError, FileNotFoundError):
        pass
    os.close(descriptor)
    return None


def remove_leftovers(git_dir: Path) -> None:
    """Remove what a killed git leaves behind. The caller must be the only writer."""
    packs = git_dir / "objects" / "pack"
    unindexed = [pack for pack in packs.glob("*.pack") if not pack.with_suffix(".idx").exists()]
    for path in (
        *unindexed,
        *packs.glob("tmp_*"),
        *packs.glob("*.keep"),
        *git_dir.glob("*.lock"),
        *git_dir.glob("packed-refs.new"),
        *git_dir.glob("refs/**/*.lock"),
    ):
        path.unlink(missing_ok=True)


def size(folder: Path) -> int:
    total = 0
    for above, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.lstat(os.path.join(above, name)).st_size
    return total


async def repack(git: Git, *, partial: bool) -> None:
    """Merge small packs, dropping no object. The caller must be the only writer."""
    folder = git.folder / "objects" / "pack"
    packs = list(folder.glob("pack-*.pack"))
    if len(packs) < MAX_PACKS:
        return
    packs.sort(key=_pack_size)
    count = _count_to_merge([_pack_size(pack) for pack in packs])
    # `git repack --geometric` would do this, but it fails in a partial clone.
    listing = [f"{'' if index < count else '^'}{pack.name}\n" for index, pack in enumerate(packs)]
    output = await git.run(
        *("pack-objects", "--stdin-packs", "--delta-base-offset", "--all-progress", "--threads=1"),
        str(folder / "pack"),
        stdin="".join(listing).encode(),
    )
    merged = f"pack-{output.decode().strip()}"
    if partial:
        (folder / f"{merged}.promisor").touch()
    for pack in packs[:count]:
        if pack.stem != merged:
            for ending in (".idx", ".pack", ".rev", ".promisor"):
                pack.with_suffix(ending).unlink(missing_ok=True)
    await _forget_old_refs(git)


def _count_to_merge(sizes: Sequence[int]) -> int:
    """How many of these ascending sizes to merge, so that each other is twice all below it."""
    count = total = 0
    for index, size in enumerate(sizes):
        if size < 2 * total or len(sizes) - index > MAX_PACKS // 4:
            count = index + 1
        total += size
    return count


async def _forget_old_refs(git: Git) -> None:
    """Refs only tell the server what is here already, and every fetch reads them all."""
    listing = await git.run(
        "for-each-ref", "--sort=-committerdate", "--format=delete %(refname)", "refs/pull/"
    )
    if old := listing.splitlines(keepends=True)[KEPT_REFS:]:
        await git.run("update-ref", "--stdin", stdin=b"".join(old))


def _pack_size(pack: Path) -> int:
    return pack.stat().st_size


def _temp_beside(folder: Path) -> Path:
    return folder.with_name(f"{TEMP_PREFIX}{uuid.uuid4().hex}")
