"""What a commit's `.gitattributes` files say of some paths. Git itself matches the patterns."""

import asyncio
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from reviewers.git.process import Git
from reviewers.git.repository import Repository
from reviewers.git.text import decode_path, encode_path
from reviewers.types.change import Attributes

_NAMES = ("linguist-generated", "linguist-vendored")
# Any other value counts as set, as it does on GitHub.
_VALUES = {b"unspecified": None, b"unset": False, b"false": False}


async def read_attributes(
    repo: Repository, commit: str | None, paths: Collection[str]
) -> dict[str, Attributes]:
    if commit is None:
        return {}
    folders = {folder for path in paths for folder in PurePosixPath(path).parents}
    ids = await repo.lookup(commit, (str(folder / ".gitattributes") for folder in folders))
    blobs = await repo.blobs(ids.values())
    files = {path: blobs[blob] for path, blob in ids.items() if blob in blobs}
    if not any(b"linguist-" in data for data in files.values()):
        return {}
    # In a repository of its own, where no index or `info/attributes` can add to them.
    with TemporaryDirectory(prefix="ally-") as scratch:
        git = await asyncio.to_thread(_lay_out, Path(scratch), files)
        asked = b"".join(encode_path(path) + b"\0" for path in paths)
        fields = (await git.run("check-attr", "-z", "--stdin", *_NAMES, stdin=asked)).split(b"\0")
    values = [_VALUES.get(value, True) for value in fields[2::3]]
    return dict(
        zip(
            map(decode_path, fields[:-1:6]), map(Attributes, values[::2], values[1::2]), strict=True
        )
    )


def _lay_out(scratch: Path, files: Mapping[str, bytes]) -> Git:
    git_dir, tree = scratch / "git", scratch / "tree"
    for folder in (git_dir / "objects", git_dir / "refs", tree):
        folder.mkdir(parents=True)
    (git_dir / "HEAD").write_text("ref: refs/heads/main\n")
    for name, data in files.items():
        path = tree / os.fsdecode(encode_path(name))
        # Git allows names that a file system does not.
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    return replace(Git.sealed(git_dir, {"GIT_WORK_TREE": str(tree)}), folder=tree)
