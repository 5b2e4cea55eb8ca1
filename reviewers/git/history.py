"""A range of commits: their messages, and the versions of files that they wrote."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reviewers.git.process import Git
from reviewers.git.text import decode, decode_path

_MAX_LISTING_BYTES = 4 * 1024 * 1024
# With -c, a merge lists only the files that differ from every parent.
_LIST = ("diff-tree", "--stdin", "-r", "-c", "--root", "--raw", "-z", "--no-abbrev", "--no-renames")
_RECORD = re.compile(rb"(?P<commit>[0-9a-f]+)\0|:+(?P<fields>[^\0]+)\0(?P<path>[^\0]+)\0")


class Edit(NamedTuple):
    """What one commit did to one path. Only regular files count."""

    commit: str
    path: str
    before: tuple[str, ...]
    """The blob in each parent that has one."""
    after: str | None


async def newest_commits(git: Git, head: str, bases: Sequence[str], limit: int) -> list[str]:
    """Of those that `head` has and no base has, oldest first."""
    options = ("--topo-order", "--reverse", f"--max-count={limit}")
    output = await git.run("rev-list", *options, head, *(f"^{base}" for base in bases), "--")
    return output.decode().split()


async def messages(git: Git, head: str, base: str, limit: int) -> list[tuple[str, str]]:
    """The SHA and message of the newest commits that are not merges, oldest first."""
    options = ("--topo-order", "--no-merges", f"--max-count={limit}", "--format=%B%x00")
    command = ("rev-list", *options, "--encoding=UTF-8", head, f"^{base}", "--")
    output, _ = await git.run_capped(*command, limit=_MAX_LISTING_BYTES)
    records = (decode(record).strip().partition("\n") for record in output.split(b"\0"))
    return [(header.split()[-1], text) for header, _, text in records if text][::-1]


async def edits(git: Git, commits: Sequence[str]) -> tuple[list[Edit], bool]:
    """In the order of `commits`, and whether that is all of them. Reads no file."""
    stdin = "\n".join([*commits, ""]).encode()
    output, complete = await git.run_capped(*_LIST, limit=_MAX_LISTING_BYTES, stdin=stdin)
    return list(_parse(output)), complete


def _parse(output: bytes) -> Iterator[Edit]:
    commit, at = "", 0
    while record := _RECORD.match(output, at):
        at = record.end()
        if record["commit"]:
            commit = record["commit"].decode()
            continue
        *fields, _ = record["fields"].decode().split()
        sides = zip(fields[: len(fields) // 2], fields[len(fields) // 2 :], strict=True)
        *before, after = (blob if mode.startswith("100") else None for mode, blob in sides)
        yield Edit(commit, decode_path(record["path"]), tuple(filter(None, before)), after)
