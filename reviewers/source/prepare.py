"""Reading from git what a change's scope depends on: symlinks, attributes, renames, folders."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from reviewers.git.attributes import read_attributes
from reviewers.git.diff import MAX_PATCH_BYTES, as_added, check_count
from reviewers.git.objects import Object
from reviewers.git.repository import Repository
from reviewers.git.symlinks import Symlinks, read_symlinks
from reviewers.git.text import decode_path
from reviewers.source.scope import Classifier, is_ignored, scope
from reviewers.types.change import Change, FileChange
from reviewers.types.request import Request
from reviewers.types.settings import ReviewRules, matches_no_folder, with_folders

_MAX_BYTES = 16 * 1024 * 1024


async def prepare(repo: Repository, change: Change, request: Request) -> Change:
    """No review has read a file that a rename or a symlink brings into scope: it counts as new."""
    paths = {path for file in change.files for path in (file.path, file.old_path)}
    paths.update(change.moved.values())
    change = replace(change, attributes=await read_attributes(repo, request.trusted_commit, paths))
    change, linked = await _with_symlinks(repo, change, request)
    classifier = Classifier(change, request.rules)
    renamed = await asyncio.to_thread(list, filter(classifier.enters_scope, change.files))
    moved = {file.path: file.new_blob for file in renamed if file.new_blob}
    whole = await _read_whole(repo, linked, moved, classifier)
    files = {file.path: file for file in change.files}
    parts = (part for it in (files | whole).values() for part in _split_ignored(it, request.rules))
    return replace(change, files=await asyncio.to_thread(tuple, parts))


async def _with_symlinks(
    repo: Repository, change: Change, request: Request
) -> tuple[Change, dict[str, str]]:
    """The change with its files' aliases, and the blobs that symlinks may bring into scope."""
    changed_links = {file.path for file in change.files if file.content == "symlink"}
    if not changed_links and not (await asyncio.to_thread(scope, change, request.rules)).skipped:
        return change, {}
    targets = await read_symlinks(repo, change.head)
    if await repo.root(request.base) != await repo.root(change.base):
        # The merge will also hold the links that the base branch has gained since.
        touched = {path for file in change.files for path in (file.path, file.old_path)}
        on_base = await read_symlinks(repo, request.base)
        targets |= {link: target for link, target in on_base.items() if link not in touched}
    if not targets:
        return change, {}
    blobs = {it.path: it.new_blob for it in change.files if it.new_blob and not it.new_link}
    blobs |= await repo.files(change.head) if changed_links else {}

    def find(links: Mapping[str, str], paths: Sequence[str]) -> dict[str, tuple[str, ...]]:
        symlinks = Symlinks(links)
        return {path: names for path in paths if (names := symlinks.aliases(path))}

    aliases = await asyncio.to_thread(find, targets, list(blobs))
    old_links = {link: target for link, target in targets.items() if link not in changed_links}
    old_aliases = await asyncio.to_thread(find, old_links, list(aliases))
    names = {name for path, others in aliases.items() for name in (path, *others)}
    attributes = {**change.attributes, **await read_attributes(repo, request.trusted_commit, names)}
    change = replace(change, aliases=aliases, attributes=attributes)
    classifier = Classifier(change, request.rules)
    # Git shows no lines of a binary, which under another name may be source.
    binary = {file.path for file in change.files if file.content == "binary"}

    def may_enter(path: str) -> bool:
        old = () if path in binary else old_aliases.get(path, ())
        return any(classifier.may_differ(path, name) for name in aliases[path] if name not in old)

    linked = await asyncio.to_thread(list, filter(may_enter, aliases))
    check_count(len(linked))
    return change, {path: blobs[path] for path in linked}


async def _read_whole(
    repo: Repository, linked: Mapping[str, str], moved: Mapping[str, str], classifier: Classifier
) -> dict[str, FileChange]:
    """Takes blobs by path. Past a limit a file is oversized, so that the review is not clear."""

    def as_new(path: str, blob: Object) -> FileChange | None:
        file = as_added(path, blob, classifier.change.aliases.get(path, ()))
        enters = path in moved or classifier.enters_by_link(as_added(path, blob), file)
        return replace(file, enters_scope=True) if enters else None

    blobs, room, whole = {**linked, **moved}, _MAX_BYTES, {}
    await repo.prefetch(blobs.values())
    for path, blob in blobs.items():
        if file := await asyncio.to_thread(as_new, path, await repo.blob(blob, MAX_PATCH_BYTES)):
            if file.hunks and (room := room - file.new_size) < 0:
                file = replace(file, content="oversized", hunks=())
            whole[path] = file
    return whole


def _split_ignored(file: FileChange, rules: ReviewRules) -> list[FileChange]:
    """A rename to an ignored path counts as a deletion, so that no model sees the new file."""
    old = file.old_path
    if old == file.path or not is_ignored(rules, file.path) or is_ignored(rules, old):
        return [file]
    file = replace(file, hunks=())
    return [
        replace(file, path=old, status="deleted", new_blob=None, new_size=0, new_link=None),
        replace(file, old_path=file.path, status="added", old_blob=None, old_size=0, old_link=None),
    ]


async def with_trusted_folders(repo: Repository, request: Request) -> Request:
    """Make a glob such as `*.xcodeproj` cover the default branch's folders, but no new one."""
    rules = request.rules
    lists = (
        rules.ignore,
        *(r.match for r in rules.paths),
        *(n.paths for n in request.pull_context.notes),
    )
    if not request.trusted_commit or not any(
        matches_no_folder(it) for globs in lists for it in globs
    ):
        return request
    tree = await repo.root(request.trusted_commit)
    listing = await repo.git.run("ls-tree", "-r", "-d", "-z", "--name-only", "--full-tree", tree)
    folders = [decode_path(path) for path in listing.split(b"\0") if b"." in path]
    return await asyncio.to_thread(_with_folder_paths, request, folders)


def _with_folder_paths(request: Request, folders: Sequence[str]) -> Request:
    rules, pull_context = request.rules, request.pull_context
    paths = (it.model_copy(update={"match": with_folders(it.match, folders)}) for it in rules.paths)
    notes = (
        it.model_copy(update={"paths": with_folders(it.paths, folders)})
        for it in pull_context.notes
    )
    ignore = with_folders(rules.ignore, folders)
    return request.model_copy(
        update={
            "rules": rules.model_copy(update={"ignore": ignore, "paths": tuple(paths)}),
            "pull_context": pull_context.model_copy(update={"notes": tuple(notes)}),
        }
    )
