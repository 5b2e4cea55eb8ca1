"""A bare repository's folder: making, locking, repairing and discarding it.

Locks are `flock`s on its directories, so they hold across processes and die with their owner.
"""

import fcntl
import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

SCRAP = ".scrap-"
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
    """All at once, so that no one ever finds half a repository."""
    draft = _scrap_beside(git_dir)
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
    scrap = _scrap_beside(folder)
    with suppress(FileNotFoundError):
        folder.rename(scrap)
        shutil.rmtree(scrap, ignore_errors=True)


def try_lock(folder: Path, *, shared: bool = False) -> int | None:
    """A descriptor that holds the lock until it is closed, or None if someone is in the way."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(descriptor), folder.stat()):
            return descriptor
    except (BlockingIOError, FileNotFoundError):
        pass
    os.close(descriptor)
    return None


def clear_debris(git_dir: Path) -> None:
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


def _scrap_beside(folder: Path) -> Path:
    return folder.with_name(f"{SCRAP}{uuid.uuid4().hex}")
