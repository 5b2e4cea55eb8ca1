"""How conflicts with the base branch were resolved since the head that was reviewed before."""

import asyncio

from reviewers.git.merging import commit_tree, merge, with_files_of
from reviewers.git.repository import Repository
from reviewers.lenses.listing import overview
from reviewers.lenses.sources import Sources
from reviewers.source.scope import scope
from reviewers.types.change import Change
from reviewers.types.request import Request

_SIZE = 8_000


async def resolutions(repo: Repository, sources: Sources, request: Request) -> str:
    """The diff to the head from git's own merge, for the files that it leaves in conflict.

    The diff from the merge base cannot show that a merge or a rebase lost some of the change.
    """
    previous, head = request.previous_head, sources.head
    if not previous or previous == head or not await repo.resolve_all([previous]):
        return ""
    fork = await repo.merge_base(request.base, head)
    if await repo.is_ancestor(fork, previous):
        return ""
    merged = await merge(repo, previous, fork)
    if not merged.conflicts:
        return ""
    tree = await with_files_of(repo, await repo.root(head), merged.tree, merged.conflicts)
    start = await commit_tree(repo, tree)
    change = Change(start, head, await repo.compare(start, head))
    in_scope = await asyncio.to_thread(scope, change, request.rules)
    # The base's side of a file that a rename brings into scope may be an ignored file's text.
    entering = {file.path for file in sources.change.files if file.enters_scope}
    files = (file for file in in_scope.files if file.path not in entering)
    return await overview(sources.visible(files), "", _SIZE)
