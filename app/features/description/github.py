"""A pull request's templates and changes, read from GitHub only as they are asked for."""

import asyncio
from base64 import b64decode
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from app.config.source import DefaultBranch
from app.features.description.discovery import TemplateFile, find_templates
from app.features.description.result import OpenPull
from app.github.models import Json, Pull
from app.github.repository import RepositoryApi, unless

MAX_COMPARED = 100
"""Related work is looked for among so many of the most recently updated pull requests."""


async def templates_of(api: RepositoryApi, branch: DefaultBranch) -> list[TemplateFile]:
    if own := await find_templates(branch.own):
        return own
    inherited = await find_templates(branch.owner)
    if not inherited:
        return []
    # GitHub takes templates only from a public `.github`, and a private one must not be quoted.
    owner = await api.client.get(f"/repos/{quote(branch.owner.full_name)}", keep=_visibility)
    return [] if owner["private"] else inherited


class GitHubFacts:
    def __init__(self, api: RepositoryApi, pull: Pull) -> None:
        self._api = api
        self._pull = pull
        self._changed: Mapping[str, bool] | None = None
        self._merge_base: str | None = None

    async def head(self) -> str:
        return self._pull.head_sha

    async def changed(self) -> Mapping[str, bool]:
        if self._changed is None:
            files = await self._api.pull_files(self._pull.number)
            self._changed = {file.path: file.status != "removed" for file in files}
        return self._changed

    async def versions(self, path: str) -> tuple[str, str]:
        pull = self._pull
        if self._merge_base is None:
            url = f"{self._api.url}/compare/{pull.base_sha}...{pull.head_sha}"
            compared = await self._api.client.get(url, {"per_page": 1}, keep=_merge_base)
            self._merge_base = str(compared["sha"])
        return await asyncio.gather(
            self._text(path, self._merge_base), self._text(path, pull.head_sha)
        )

    async def open_pulls(self) -> Sequence[OpenPull]:
        order = {"state": "open", "sort": "updated", "direction": "desc"}
        listed = await self._api.client.get(
            f"{self._api.url}/pulls", {"per_page": MAX_COMPARED, **order}, keep=Pull.slim
        )
        return [
            OpenPull(other["number"], other["title"], other["body"], other["head_ref"])
            for other in listed
            if other["number"] != self._pull.number
        ]

    async def _text(self, path: str, commit: str) -> str:
        url = f"{self._api.url}/contents/{quote(path)}"
        found = await unless((404,), self._api.client.get(url, {"ref": commit}, keep=_content))
        content = found["content"] if isinstance(found, dict) else ""
        return b64decode(content).decode("utf-8-sig", errors="replace")


def _visibility(repository: Json) -> Json:
    return {"private": repository["private"]}


def _merge_base(comparison: Json) -> Json:
    return {"sha": comparison["merge_base_commit"]["sha"]}


def _content(file: Json) -> Json:
    return {"content": file.get("content") or ""}
