"""Keeping a cached repository quick as fetches add to it. No object is ever dropped."""

from collections.abc import Sequence
from pathlib import Path

from reviewers.git.process import Git

MAX_PACKS = 40
KEPT_REFS = 200


def small_end(sizes: Sequence[int]) -> int:
    """How many of these ascending sizes to merge, so that each of the rest dwarfs all below it."""
    count = total = 0
    for index, size in enumerate(sizes):
        if size < 2 * total or len(sizes) - index > MAX_PACKS // 4:
            count = index + 1
        total += size
    return count


async def tidy(git: Git, *, partial: bool) -> None:
    """The caller must be the only writer. Readers find the merged pack by themselves."""
    folder = git.folder / "objects" / "pack"
    packs = list(folder.glob("pack-*.pack"))
    if len(packs) < MAX_PACKS:
        return
    packs.sort(key=_size)
    count = small_end([_size(pack) for pack in packs])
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


async def _forget_old_refs(git: Git) -> None:
    """Refs only tell the server what is here already, and every fetch reads them all."""
    listing = await git.run(
        "for-each-ref", "--sort=-committerdate", "--format=delete %(refname)", "refs/pull/"
    )
    if old := listing.splitlines(keepends=True)[KEPT_REFS:]:
        await git.run("update-ref", "--stdin", stdin=b"".join(old))


def _size(pack: Path) -> int:
    return pack.stat().st_size
