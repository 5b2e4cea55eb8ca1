"""The settings files of a commit, read with git."""

import asyncio
import posixpath
import re
from collections.abc import Mapping

from app.config.load import FOLDER, Loaded, is_settings_file, load
from reviewers.git.repository import Repository

_ENTRY = re.compile(r"(\d+) \w+ (\w+)\t([^\0]+)\0")
_SYMLINK = "120000"


async def settings_at(repo: Repository, commit: str) -> Loaded:
    return await load_blobs(repo, await settings_blobs(repo, commit))


async def settings_blobs(repo: Repository, commit: str) -> dict[str, str]:
    """Blob ids by path. A symlink to a file of the commit is that file, as in GitHub's API."""
    listing = await repo.git.run("ls-tree", "-z", "--full-tree", commit, f"{FOLDER}/")
    sources = {}
    for mode, blob, path in _ENTRY.findall(listing.decode(errors="replace")):
        if is_settings_file(path):
            sources[path] = await _target(repo, blob) if mode == _SYMLINK else path
    found = await repo.lookup(commit, sources.values())
    return {path: found[source] for path, source in sources.items() if source in found}


async def _target(repo: Repository, link: str) -> str:
    target = (await repo.blobs([link])).get(link, b"").decode(errors="replace")
    return posixpath.normpath(posixpath.join(FOLDER, target))


async def load_blobs(repo: Repository, ids: Mapping[str, str]) -> Loaded:
    contents = await repo.blobs(ids.values())
    return await asyncio.to_thread(load, {path: contents.get(ids[path]) for path in sorted(ids)})
