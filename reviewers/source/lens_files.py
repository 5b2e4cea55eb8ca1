"""The lenses that a repository and its owner supply as files."""

import posixpath
import re
from collections.abc import Mapping

from reviewers.git.repository import Repository
from reviewers.source.secrets import mask
from reviewers.types.findings import ANALYZERS
from reviewers.types.request import Request

BUILT_IN = ("code", "tests", "comments", "errors", "types", "structure")
NATIVE = "native"
_FOLDER = ".github/ally/lenses"


def supplied_by_ally(request: Request) -> tuple[str, ...]:
    return (*BUILT_IN, NATIVE) if request.models and request.models.native else BUILT_IN


async def custom_prompts(repo: Repository, request: Request) -> dict[str, str]:
    """By name. A repository's takes the place of its owner's or Ally's, unless that is enforced.

    Lenses are settings, so `review.ignore` does not hide them.
    """
    prompts = _by_name(request.inherited.lenses)
    if trusted := request.trusted_commit:
        names, _ = await repo.folder(trusted, _FOLDER)
        paths = [f"{_FOLDER}/{name}" for name in names if _is_lens(name)]
        taken = {*supplied_by_ally(request), *prompts}
        for name, text in _by_name(await repo.texts(trusted, paths)).items():
            if not (name in taken and request.inherited.fixes(name)):
                prompts[name] = text
    return prompts


def _by_name(texts: Mapping[str, str]) -> dict[str, str]:
    prompts = {}
    for path, text in sorted(texts.items()):
        name = "-".join(re.findall(r"[\w-]+", posixpath.basename(path)[:-3].lower()))
        text = mask(text).removeprefix("\ufeff").replace("\r\n", "\n").strip()
        if name and name != ANALYZERS and text:
            prompts[name] = text
    return prompts


def _is_lens(name: str) -> bool:
    return name.lower().endswith(".md") and name.lower() != "readme.md"
