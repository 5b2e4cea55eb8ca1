"""The part of a change that merged pull requests have cleared, and the part that is left to read.

The cleared changes are applied to the base, and the result is compared with the head. So whatever
history claims, each line of the head is the base's, or was cleared, or is in what is left.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from reviewers.git.merging import commit_tree, differences, renames, with_files_of
from reviewers.git.replay import replay
from reviewers.git.repository import Repository
from reviewers.ledger.merged import Memory, MergedChange, content_key
from reviewers.ledger.model import FileRead
from reviewers.ledger.thoroughness import was_as_thorough
from reviewers.types.change import Change, FileChange
from reviewers.types.problems import ReviewError
from reviewers.types.report import Cleared

Settings = Callable[[str], FileRead]
"""What a reading of a path must have been done under, to count now."""


@dataclass(frozen=True, slots=True)
class Remainder:
    change: Change
    """From the base with all that was cleared, to the head."""
    files: tuple[FileChange, ...]
    """Its files that are in scope."""
    cleared: tuple[FileChange, ...]
    """The other files in scope."""
    account: Cleared


@dataclass(frozen=True, slots=True)
class _Step:
    start: str
    end: str
    merged: MergedChange


@dataclass(frozen=True)
class Recall:
    """The merged pull requests that one change contains, and where to find one that it undoes."""

    memory: Memory
    merged: Sequence[MergedChange]
    pulse: Callable[[], None]

    async def remainder(
        self, repo: Repository, change: Change, in_scope: Sequence[FileChange], wanted: Settings
    ) -> Remainder | None:
        """None if nothing in scope was cleared."""
        steps = [
            _Step(it.start, it.commit, it) for it in self.merged if it.start and not it.reverts
        ]
        undone = None if steps else await self._undone(repo, change)
        steps += [_Step(undone.commit, undone.start, undone)] if undone else []
        if not steps:
            return None
        tree, cleared_in = await self._apply(repo, change.base, steps, wanted)
        try:
            left = await repo.compare(await commit_tree(repo, tree), change.head)
        except ReviewError as error:
            if error.problem.code == "CHANGE_TOO_LARGE":
                return None
            raise
        parts = _parts_left(change, in_scope, left, cleared_in)
        if not parts:
            return None
        whole = [file for file in change.files if file.path not in parts]
        tree = await with_files_of(repo, tree, change.base, _paths(whole))
        files = _cut(in_scope, parts)
        cleared = tuple(file for file in in_scope if parts.get(file.path, file) is None)
        account = Cleared(
            files=len(cleared),
            pulls=tuple(sorted({number for path in parts for number in cleared_in[path]})),
            reverts=undone is not None,
            left=tuple(file.path for file in files),
        )
        base = await commit_tree(repo, tree, [change.base])
        rest = replace(change, base=base, files=_cut(change.files, parts))
        return Remainder(rest, files, cleared, account)

    async def _undone(self, repo: Repository, change: Change) -> MergedChange | None:
        for merged in await self.memory.undone_by(content_key(change.files), _paths(change.files)):
            if await repo.is_ancestor(merged.commit, change.base):
                return merged
        return None

    async def _apply(
        self, repo: Repository, base: str, steps: Iterable[_Step], wanted: Settings
    ) -> tuple[str, Mapping[str, set[int]]]:
        """The base's tree with the cleared changes, and the pull requests behind each path."""
        trees, applied = [await repo.root(base)], list[str]()
        cleared_in = defaultdict(set)
        for step in steps:
            onto = await _starting_tree(repo, step, trees, applied)
            tree = await replay(repo, step.start, step.end, onto)
            changed = {it.path for it in await differences(repo, onto, tree)}
            # A merge follows renames, so it can also change a path that the step does not name.
            if uncleared := changed - await _cleared_paths(repo, step.merged, changed, wanted):
                tree = await with_files_of(repo, tree, onto, uncleared)
            for path in changed - uncleared:
                cleared_in[path].add(step.merged.number)
            trees.append(tree)
            applied.append(step.end)
            self.pulse()
        return trees[-1], cleared_in


async def _starting_tree(
    repo: Repository, step: _Step, trees: Sequence[str], applied: Sequence[str]
) -> str:
    """An earlier release contains the steps just before it, and takes their place."""
    start = await repo.root(step.start)
    if start != trees[-1] and start in trees:
        inside = set(await repo.commits(step.start, step.end))
        if inside.issuperset(applied[trees.index(start) :]):
            return start
    return trees[-1]


async def _cleared_paths(
    repo: Repository, merged: MergedChange, changed: Collection[str], wanted: Settings
) -> set[str]:
    """Those that were read at least as thoroughly as the settings now ask."""
    read = merged.read
    paths = {it for it in changed if it in read and was_as_thorough(read[it], wanted(it))}
    if len(paths) < len(changed):
        for old, new in (await renames(repo, merged.start, merged.commit)).items():
            # A rename is read under its new path, and its content was under the old one.
            if new in paths and wanted(old) == wanted(new):
                paths.add(old)
            else:
                paths.discard(new)
    return paths


def _parts_left(
    change: Change,
    in_scope: Iterable[FileChange],
    left: Sequence[FileChange],
    cleared_in: Mapping[str, set[int]],
) -> dict[str, FileChange | None]:
    """What is left of each file that was cleared, if anything. The others must be read whole."""
    # A file that is back as the base has it shows no lines, but its pull request may rely on it.
    taken_back = _paths(left) - _paths(change.files)
    doubted = {number for path in taken_back for number in cleared_in.get(path, ())}
    by_path = {path: file for file in left for path in (file.old_path, file.path)}
    parts: dict[str, FileChange | None] = {}
    for file in in_scope:
        numbers, part = cleared_in.get(file.path), by_path.get(file.path)
        renamed_in_part = file.old_path != file.path and file.old_path in by_path
        if not numbers or numbers & doubted or file.enters_scope or renamed_in_part:
            continue
        if part is None or (part.status == "modified" and _is_plain(part) and _is_plain(file)):
            parts[file.path] = part
    return parts


def _is_plain(file: FileChange) -> bool:
    return file.content == "text" and not (file.old_link or file.new_link)


def _cut(
    files: Iterable[FileChange], parts: Mapping[str, FileChange | None]
) -> tuple[FileChange, ...]:
    return tuple(filter(None, (parts.get(file.path, file) for file in files)))


def _paths(files: Iterable[FileChange]) -> set[str]:
    return {path for file in files for path in (file.path, file.old_path)}
