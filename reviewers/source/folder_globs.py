"""A user's glob such as `*.xcodeproj` covers the default branch's folders, and no new one."""

import asyncio
from collections.abc import Sequence

from reviewers.git.repository import Repository
from reviewers.git.text import decode_path
from reviewers.types.request import Request
from reviewers.types.settings import matches_no_folder, with_folders


async def with_trusted_folders(repo: Repository, request: Request) -> Request:
    """The request with those folders named in its globs."""
    rules = request.rules
    lists = (rules.ignore, *(r.match for r in rules.paths), *(n.paths for n in request.brief.notes))
    if not request.trusted or not any(matches_no_folder(it) for globs in lists for it in globs):
        return request
    tree = await repo.root(request.trusted)
    listing = await repo.git.run("ls-tree", "-r", "-d", "-z", "--name-only", "--full-tree", tree)
    folders = [decode_path(path) for path in listing.split(b"\0") if b"." in path]
    return await asyncio.to_thread(_naming, request, folders)


def _naming(request: Request, folders: Sequence[str]) -> Request:
    rules, brief = request.rules, request.brief
    paths = (it.model_copy(update={"match": with_folders(it.match, folders)}) for it in rules.paths)
    notes = (it.model_copy(update={"paths": with_folders(it.paths, folders)}) for it in brief.notes)
    ignore = with_folders(rules.ignore, folders)
    return request.model_copy(
        update={
            "rules": rules.model_copy(update={"ignore": ignore, "paths": tuple(paths)}),
            "brief": brief.model_copy(update={"notes": tuple(notes)}),
        }
    )
