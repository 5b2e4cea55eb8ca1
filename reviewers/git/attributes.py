"""The linguist attributes that a commit's `.gitattributes` files give its paths."""

import asyncio
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from reviewers.git.disk import lay_out
from reviewers.git.process import Git
from reviewers.git.repository import Repository
from reviewers.git.text import decode_path, encode_path
from reviewers.types.change import Attributes

_ATTRIBUTES = ("linguist-generated", "linguist-vendored")
# Any other value counts as set, as it does on GitHub.
_ATTRIBUTE_VALUES = {b"unspecified": None, b"unset": False, b"false": False}


async def read_attributes(
    repo: Repository, commit: str | None, paths: Collection[str]
) -> dict[str, Attributes]:
    """The linguist attributes of these paths. Git itself matches the patterns."""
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
        git = await asyncio.to_thread(_write_tree, Path(scratch), files)
        asked = b"".join(encode_path(path) + b"\0" for path in paths)
        output = await git.run("check-attr", "-z", "--stdin", *_ATTRIBUTES, stdin=asked)
    fields = output.split(b"\0")
    values = [_ATTRIBUTE_VALUES.get(value, True) for value in fields[2::3]]
    attributes = map(Attributes, values[::2], values[1::2])
    return dict(zip(map(decode_path, fields[:-1:6]), attributes, strict=True))


def _write_tree(scratch: Path, files: Mapping[str, bytes]) -> Git:
    git_dir, tree = scratch / "git", scratch / "tree"
    lay_out(git_dir)
    tree.mkdir()
    for name, data in files.items():
        path = tree / os.fsdecode(encode_path(name))
        # Git allows names that a file system does not.
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    return replace(Git.isolated(git_dir, {"GIT_WORK_TREE": str(tree)}), folder=tree)
