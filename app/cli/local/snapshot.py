"""Uncommitted work as a commit in a scratch repository."""

import asyncio
import hashlib
import os
import shutil
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from stat import S_ISREG

from app.cli.local.checkout import CannotReview, Checkout
from reviewers.git.content import LFS_POINTER_BYTES, MAX_FILE_BYTES, SAMPLE_BYTES, traits
from reviewers.git.diff import check_count
from reviewers.git.objects import Object
from reviewers.git.process import Git
from reviewers.git.text import decode_path

# What decides how a file on disk becomes a blob. None of these names a program.
_COPIED_CONFIG = (
    *("core.autocrlf", "core.eol", "core.filemode", "core.symlinks", "core.ignorecase"),
    *("core.precomposeunicode", "core.trustctime", "core.checkstat"),
    *("core.excludesfile", "core.attributesfile"),
)
_HUGE_BYTES = 16 * MAX_FILE_BYTES


class Snapshot:
    """The working tree or the index as a git tree, made with a copy of the index."""

    def __init__(self, checkout: Checkout, scratch: Git) -> None:
        if checkout.top is None:
            raise CannotReview("There is no working tree here. Name a commit with --head.")
        self._checkout = checkout
        self._top = checkout.top
        self._index = scratch.folder / "index"
        self._copy_index(scratch.folder)
        config = {key: value for key, value in scratch.config.items() if "attributes" not in key}
        config |= {key: checkout.config[key] for key in _COPIED_CONFIG if key in checkout.config}
        config |= {"core.compression": "1", "core.fsync": "none", "core.safecrlf": "false"}
        env = {key: os.environ[key] for key in ("HOME", "XDG_CONFIG_HOME") if key in os.environ}
        env |= {"GIT_INDEX_FILE": str(self._index), "GIT_WORK_TREE": str(self._top)}
        self._git = replace(scratch, folder=self._top, config=config).using(env=env)

    async def tree(self) -> str:
        if await self._git.run("ls-files", "--unmerged"):
            raise CannotReview("The index has unresolved conflicts. Resolve and stage them first.")
        return (await self._git.run("write-tree", "--missing-ok")).decode().strip()

    async def add_working_tree(self) -> None:
        """As `git add --all` does, but running no filter, and nothing in submodules."""
        paths = await self._unstaged()
        gone = {path for path in paths if not self._is_present(path)}
        filtered = await self._filtered(paths - gone)
        in_lfs = await self._changed_in_lfs(filtered)
        present = paths - gone - filtered.keys()
        huge = {path for path in present if self._file(path).lstat().st_size > _HUGE_BYTES}
        await self._update(gone, "--force-remove")
        await self._update(present - huge, "--add", "--remove", "--replace")
        await self._add_pointers(in_lfs)
        for path in huge:
            await self._add_truncated(path)

    def _copy_index(self, scratch: Path) -> None:
        paths = self._checkout.paths
        if paths["index"].exists():
            # With its time, by which git knows which entries it cannot trust.
            shutil.copy2(paths["index"], self._index)
        for shared in self._checkout.git_dir.glob("sharedindex.*"):
            shutil.copy2(shared, scratch)
        (scratch / "info").mkdir()
        for name in ("exclude", "attributes"):
            if (paths["info"] / name).is_file():
                shutil.copyfile(paths["info"] / name, scratch / "info" / name)

    async def _unstaged(self) -> set[bytes]:
        output = await self._git.run("ls-files", "-zt", "-m", "--others", "--exclude-standard")
        # A name that ends in a slash is another repository.
        records = [record for record in output.split(b"\0")[:-1] if not record.endswith(b"/")]
        check_count(sum(record.startswith(b"?") for record in records))
        return {record[2:] for record in records}

    async def _filtered(self, paths: set[bytes]) -> dict[bytes, str]:
        """The filter's name for each path that the user's git would pass through one."""
        config = self._checkout.config
        if not paths or not any(key.startswith("filter.") for key in config):
            return {}
        output = await self._git.run("check-attr", "-z", "--stdin", "filter", stdin=_list(paths))
        fields = output.split(b"\0")
        names = zip(fields[::3], map(os.fsdecode, fields[2::3]), strict=False)
        return {
            path: name
            for path, name in names
            if (config.get(f"filter.{name}.clean") or config.get(f"filter.{name}.process"))
            and S_ISREG(self._file(path).lstat().st_mode)
        }

    async def _changed_in_lfs(self, filtered: dict[bytes, str]) -> list[bytes]:
        """Unfiltered, such a file may be the plain text of something kept encrypted."""
        changed = sorted(await self._touched(set(filtered)))
        for path in changed:
            if filtered[path] != "lfs":
                raise CannotReview(
                    f"{decode_path(path)} goes through the git filter {filtered[path]}, which Ally"
                    " does not run. Stage it with `git add`, or use --staged."
                )
        return changed

    async def _add_pointers(self, paths: list[bytes]) -> None:
        """What Git LFS would stage, so that the file's fate is the same as on the server."""
        if not paths:
            return
        copies = [self._index.with_name(f"pointer-{number}") for number in range(len(paths))]
        for path, copy in zip(paths, copies, strict=True):
            copy.write_bytes(await asyncio.to_thread(_lfs_pointer, self._file(path)))
        command = ("hash-object", "-w", "--no-filters", "--stdin-paths")
        blobs = await self._git.run(*command, stdin=b"\n".join(map(bytes, copies)))
        entries = (b"100644 %s\t%s" % pair for pair in zip(blobs.split(), paths, strict=True))
        await self._git.run("update-index", "--replace", "-z", "--index-info", stdin=_list(entries))

    async def _touched(self, paths: set[bytes]) -> set[bytes]:
        """Git rereads files from the index's own second, and unfiltered they always differ."""
        if not paths or not self._index.exists():
            return paths
        was = self._index.stat()
        newer = {path for path in paths if self._file(path).lstat().st_mtime_ns > was.st_mtime_ns}
        os.utime(self._index, (time.time() + 60,) * 2)
        try:
            return newer | (paths & await self._unstaged())
        finally:
            os.utime(self._index, ns=(was.st_atime_ns, was.st_mtime_ns))

    async def _update(self, paths: set[bytes], *options: str) -> None:
        if paths:
            await self._git.run("update-index", *options, "-z", "--stdin", stdin=_list(paths))

    async def _add_truncated(self, path: bytes) -> None:
        """Enough to tell what the file is, and that it is too large."""
        with self._file(path).open("rb") as file:
            beginning = file.read(MAX_FILE_BYTES + 1)
        blob = await self._git.run("hash-object", "-w", "--stdin", stdin=beginning)
        entry = b"100644,%s,%s" % (blob.strip(), path)
        await self._git.run("update-index", "--add", "--replace", "--cacheinfo", entry)

    def _file(self, path: bytes) -> Path:
        return self._top / os.fsdecode(path)

    def _is_present(self, path: bytes) -> bool:
        file = self._file(path)
        return os.path.lexists(file) and file.parent.resolve() == file.parent


def _lfs_pointer(path: Path) -> bytes:
    """Git LFS leaves an empty file as it is, and a pointer too."""
    with path.open("rb") as file:
        size, sample = path.stat().st_size, file.read(SAMPLE_BYTES)
        in_lfs = traits(Object("", "blob", size, sample)).in_lfs
        if not size or (in_lfs and size <= LFS_POINTER_BYTES):
            return sample
        file.seek(0)
        oid = hashlib.file_digest(file, "sha256").hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {size}\n".encode()


async def commit(git: Git, tree: str, parents: Sequence[str]) -> str:
    """The same tree and parents always make the same commit. It has no message for a model."""
    dates = {"GIT_AUTHOR_DATE": "@0 +0000", "GIT_COMMITTER_DATE": "@0 +0000"}
    parent_options = [part for parent in parents for part in ("-p", parent)]
    output = await git.using(env=dates).run("commit-tree", "-m", "", *parent_options, tree)
    return output.decode().strip()


async def empty_commit(git: Git) -> str:
    return await commit(git, (await git.run("mktree", stdin=b"")).decode().strip(), [])


def _list(paths: Iterable[bytes]) -> bytes:
    return b"".join(path + b"\0" for path in sorted(paths))
