"""Telling a change's own work from work that its base branch already has.

When a parent branch is squash-merged or rebased, the merge base of its children falls back, and
their diffs show the parent's work until they are restacked.
"""

from collections.abc import Sequence
from dataclasses import replace

from reviewers.change import Change, FileChange, Hunk
from reviewers.git.repository import Repository, split_lines
from reviewers.ledger.digests import digest
from reviewers.report import Skipped


async def change_key(repo: Repository, base: str, head: str) -> str:
    """For one head, the same for two tips of the base when merging brings in the same work."""
    base, head = await repo.require(base, head)
    change, _ = await own_work(repo, base, await repo.change(base, head), "")
    return digest(sorted((file.path, file.old_path, file.old_blob) for file in change.files))


async def own_work(
    repo: Repository, tip: str, shown: Change, earlier_base: str
) -> tuple[Change, tuple[Skipped, ...]]:
    """`shown` without what `tip` has, and the files that this leaves out."""
    if tip == shown.base:
        return shown, ()
    if await _still_stands_on(repo, tip, shown, earlier_base):
        change = await repo.change(earlier_base, shown.head)
    else:
        same = await _same_at(repo, tip, shown.files)
        files = tuple(file for file in shown.files if file.path not in same)
        change = replace(shown, files=files or shown.files)
    own = {file.path for file in change.files}
    left_out = (file.path for file in shown.files if file.path not in own)
    return change, tuple(Skipped(path=path, reason="merged") for path in left_out)


async def _still_stands_on(repo: Repository, tip: str, shown: Change, parent: str) -> bool:
    """Whether the head is built on `parent`, and all of the parent's work has reached `tip`."""
    if parent in ("", shown.base, shown.head):
        return False
    if not (
        await repo.is_ancestor(shown.base, parent) and await repo.is_ancestor(parent, shown.head)
    ):
        return False
    files = (await repo.change(shown.base, parent)).files
    same = await _same_at(repo, tip, files)
    edited = [file for file in files if file.path not in same and file.old_blob != file.new_blob]
    texts = await repo.texts(tip, (file.path for file in edited))
    return all(_applied(file, texts.get(file.path)) for file in edited)


async def _same_at(repo: Repository, tip: str, files: Sequence[FileChange]) -> set[str]:
    blobs = await repo.lookup(tip, {path for file in files for path in (file.path, file.old_path)})
    return {
        file.path
        for file in files
        if blobs.get(file.path) == file.new_blob
        and (
            file.old_path not in blobs
            if file.status == "renamed"
            else file.old_blob != file.new_blob
        )
    }


def _applied(file: FileChange, text: str | None) -> bool:
    if text is None or not file.hunks:
        return False
    lines = _joined(split_lines(text))
    sides = ((_side(hunk, without="+"), _side(hunk, without="-")) for hunk in file.hunks)
    return all(new in lines and (old in new or old not in lines) for old, new in sides)


def _side(hunk: Hunk, without: str) -> str:
    return _joined([line.text for line in hunk.lines if line.mark != without])


def _joined(lines: Sequence[str]) -> str:
    return "\n".join(["", *lines, ""])
