"""The other names that a commit's symlinks give its files. No link is followed on disk."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from reviewers.git.diff import MAX_LINK_BYTES
from reviewers.git.objects import is_safe
from reviewers.git.repository import Repository
from reviewers.git.text import decode_path
from reviewers.types.problems import ReviewError

_SYMLINK_RECORD = re.compile(rb"(?:^|\0)120000 blob ([0-9a-f]+)\t([^\0]+)")
# The same limit as on Linux.
_MAX_HOPS = 40
_MAX_ALIASES = 10_000


async def read_symlinks(repo: Repository, commit: str) -> dict[str, str]:
    """Each symlink's target, as written."""
    listing = await repo.git.run("ls-tree", "-r", "-z", "--full-tree", await repo.root(commit))
    records = await asyncio.to_thread(_SYMLINK_RECORD.findall, listing)
    ids = {path: blob.decode() for blob, name in records if is_safe(path := decode_path(name))}
    blobs = await repo.blobs(ids.values())
    targets = {path: blobs.get(blob, b"").partition(b"\0")[0] for path, blob in ids.items()}
    return {path: decode_path(it) for path, it in targets.items() if 0 < len(it) <= MAX_LINK_BYTES}


class Symlinks:
    def __init__(self, targets: Mapping[str, str]) -> None:
        self._links_to: dict[str, list[str]] = defaultdict(list)
        # Linux is case-sensitive and macOS and Windows are not, so a link may have two targets.
        folded = {link.lower(): target.lower() for link, target in targets.items()}
        for link in targets:
            ends = (_end(link, targets), _end(link.lower(), folded))
            for end in {end.lower() for end in ends if end}:
                self._links_to[end].append(link)

    def aliases(self, path: str) -> tuple[str, ...]:
        """Every other path that leads to this file, by way of no link twice."""
        used: dict[str, frozenset[str]] = {path: frozenset()}
        pending = [path] if self._links_to else []
        while pending:
            name = pending.pop()
            for link, alias in self._steps(name):
                if alias not in used and link not in used[name]:
                    used[alias] = used[name] | {link}
                    pending.append(alias)
            if len(used) > _MAX_ALIASES:
                raise ReviewError("CHANGE_TOO_LARGE", f"over {_MAX_ALIASES:,} links to one file")
        return tuple(used)[1:]

    def _steps(self, name: str) -> Iterator[tuple[str, str]]:
        parts = name.split("/")
        for depth in range(1, len(parts) + 1):
            for link in self._links_to.get("/".join(parts[:depth]).lower(), ()):
                yield link, "/".join([link, *parts[depth:]])


def _end(link: str, targets: Mapping[str, str]) -> str | None:
    """Where a link leads. None also for a link to its own ancestor, which repeats names forever."""
    end = _resolve(link, targets)
    return None if link.startswith(f"{end}/") else end


def _resolve(path: str, targets: Mapping[str, str]) -> str | None:
    """Where a path ends once every link in it is followed. None if outside, or in a loop."""
    done: list[str] = []
    pending, hops = path.split("/")[::-1], 0
    while pending:
        part = pending.pop()
        if part == "..":
            if not done:
                return None
            done.pop()
        elif part not in ("", "."):
            target = targets.get("/".join([*done, part]))
            if target is None:
                done.append(part)
            elif target.startswith("/") or (hops := hops + 1) > _MAX_HOPS:
                return None
            else:
                pending += target.split("/")[::-1]
    return "/".join(done)
