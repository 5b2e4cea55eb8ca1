"""The settings files of a commit, read with git."""

import asyncio
from collections.abc import Mapping

from app.config.load import FOLDER, Loaded, is_settings_file, load
from reviewers.git.repository import Repository


async def settings_at(repo: Repository, commit: str) -> Loaded:
    return await load_blobs(repo, await settings_blobs(repo, commit))


async def settings_blobs(repo: Repository, commit: str) -> dict[str, str]:
    """Blob ids by path."""
    names, _ = await repo.folder(commit, FOLDER)
    paths = (f"{FOLDER}/{name}" for name in names)
    return await repo.lookup(commit, filter(is_settings_file, paths))


async def load_blobs(repo: Repository, ids: Mapping[str, str]) -> Loaded:
    contents = await repo.blobs(ids.values())
    return await asyncio.to_thread(load, {path: contents.get(ids[path]) for path in sorted(ids)})
