"""What a model has read of a change, and so what it must read at this head."""

import asyncio
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import PurePosixPath

from reviewers.git.repository import Repository
from reviewers.ledger import Ledger
from reviewers.ledger.cleared import Recall
from reviewers.ledger.head import Head
from reviewers.ledger.matching import Located
from reviewers.ledger.model import FileRead, pack, tag, unpack
from reviewers.ledger.thoroughness import was_as_thorough
from reviewers.ledger.transitions import needs_ruling
from reviewers.source.lens_files import BUILT_IN, NATIVE, custom_prompts, supplied_by_ally
from reviewers.types.change import Change, FileChange, Hunk
from reviewers.types.findings import ANALYZERS, Finding
from reviewers.types.report import Cleared
from reviewers.types.request import Request
from reviewers.types.settings import ReviewRules
from reviewers.types.stages import Assignment
from reviewers.types.values import digest

# About one line in eight has a tag that starts with one of these, and ends a passage.
_PASSAGE_ENDS = tuple("ABCDEFGH")

_NAMED_BY_FOLDER = ("__init__", "index", "mod")


@dataclass(frozen=True)
class Coverage:
    read: Mapping[str, FileRead]
    files: Sequence[FileChange]
    """The files in scope, less what merged pull requests have cleared of them."""
    rules: ReviewRules
    added_lenses: Mapping[str, str]
    """The name of each lens beyond the built-in ones, and what identifies its prompt."""
    cleared: Sequence[FileChange] = ()
    """The files in scope that merged pull requests have cleared whole."""

    def due(self, invalidated: Collection[str] = ()) -> tuple[FileChange, ...]:
        """Each file that needs reading, cut to its unread hunks unless it is `invalidated`."""
        parts = (file if file.path in invalidated else self._unread(file) for file in self.files)
        return tuple(part for part in parts if part)

    def after(self, asked: Collection[str], done: Collection[str]) -> dict[str, FileRead]:
        """The new `Ledger.read`, once a model has read the `done` paths of those `asked`."""
        # Each has nothing left to read, as if the base had it already.
        record = {
            file.path: self._record(replace(file, old_blob=file.new_blob, hunks=()))
            for file in self.cleared
        }
        for file in self.files:
            earlier = self.read.get(file.path)
            if file.path in asked and file.path in done:
                record[file.path] = self._record(file)
            elif earlier:
                # The file itself does not show that it needs reading, so record that.
                due = file.path in asked and self._unread(file) is None
                record[file.path] = earlier.model_copy(update={"due": earlier.due or due})
        return record

    def is_new_code(self, finding: Finding) -> bool:
        if not self.read:
            return True
        file = next((file for file in self.files if file.path == finding.path), None)
        if file is None:
            return False
        touched = {
            passage
            for passage, first, last in passages(file)
            if first <= finding.last_line and finding.line <= last
        }
        return bool(touched - self._passages_read) if touched else file.path not in self.read

    @cached_property
    def _passages_read(self) -> set[str]:
        return {passage for earlier in self.read.values() for passage in unpack(earlier.passages)}

    def settings_for(self, path: str) -> FileRead:
        in_force = self.rules.for_path(path)
        off = {name for name, on in in_force.lenses.items() if not on and name != ANALYZERS}
        replaced = self.added_lenses.keys() & BUILT_IN
        added = (version for name, version in self.added_lenses.items() if in_force.runs(name))
        return FileRead(
            effort=in_force.effort,
            lenses_off=tuple(sorted(off | replaced)),
            lenses_added=tuple(sorted(added)),
        )

    def _record(self, file: FileChange) -> FileRead:
        return self.settings_for(file.path).model_copy(
            update={
                "base": abbreviated(file.old_blob),
                "blob": abbreviated(file.new_blob),
                "hunks": tuple(map(fingerprint, file.hunks)),
                "passages": pack(dict.fromkeys(passage for passage, _, _ in passages(file))),
            }
        )

    def _unread(self, file: FileChange) -> FileChange | None:
        earlier = self.read.get(file.path)
        if (
            earlier is None
            or earlier.due
            or not was_as_thorough(earlier, self.settings_for(file.path))
        ):
            return file
        if earlier.base != abbreviated(file.old_blob):  # Both sides changed it.
            return file
        now = {fingerprint(hunk): hunk for hunk in file.hunks}
        seen = set(earlier.hunks)
        # One blob can be a file's text, and then a symlink's target.
        if earlier.blob == abbreviated(file.new_blob) and (not seen or seen == now.keys()):
            return None
        new = {key: hunk for key, hunk in now.items() if key not in seen}
        # The remaining hunks may have relied on one that was reverted.
        reverted = any(
            not any(first <= other[1] and other[0] <= last for other in new)
            for first, last, _ in seen - now.keys()
        )
        return file if reverted or not new else replace(file, hunks=tuple(new.values()))


@dataclass(frozen=True, slots=True)
class Plan:
    coverage: Coverage
    assignment: Assignment | None = None
    """None when a model has nothing to do."""
    carried: bool = False
    """The change is one that was read before, so that result carries over."""
    cleared: Cleared | None = None


async def plan(
    repo: Repository,
    request: Request,
    change: Change,
    head: Head,
    ledger: Ledger,
    located: Sequence[Located],
    recall: Recall | None = None,
) -> Plan:
    files, cleared = head.scope.files, None
    coverage = Coverage(ledger.read, files, request.rules, await _added_lenses(repo, request))
    asked_for_all = request.full or request.again or request.pull_context.focus.strip()
    if recall and files and not asked_for_all:
        left = await recall.remainder(repo, change, files, coverage.settings_for)
        if left:
            change, cleared = left.change, left.account
            coverage = replace(coverage, files=left.files, cleared=left.cleared)
    reverted = await _reverted_files(repo, head, ledger)
    due = await asyncio.to_thread(coverage.due, await _dependents(repo, head, reverted))
    everything = (
        request.full or request.again or bool(request.pull_context.focus.strip() and not due)
    )
    pending = [old for old in located if needs_ruling(old, head, request.full)]
    if not (files and (due or everything or _needs_rulings(pending, head, ledger))):
        same = not reverted and (cleared is None or ledger.asked == head.change_digest)
        return Plan(coverage, carried=bool(files) and same, cleared=cleared)
    asked = {old.entry.id for old in pending}
    published = (old.entry for old in located if not old.entry.closed and not old.location.gone)
    closed = (old.entry for old in located if old.entry.closed and not old.location.gone)
    assignment = Assignment(
        change=change,
        files=files if everything else due,
        follow_up=bool(ledger.read or cleared) and not everything,
        open_findings=tuple(old.entry.finding for old in pending),
        known_findings=tuple(entry.finding for entry in published if entry.id not in asked),
        waived={old.entry.id: old.entry.reason for old in located if old.entry.waived},
        closed_findings=tuple(entry.finding for entry in closed if entry.id not in asked),
        new_code=due,
    )
    return Plan(coverage, assignment, cleared=cleared)


def _needs_rulings(pending: Sequence[Located], head: Head, ledger: Ledger) -> bool:
    """Whether open findings alone justify a model call. After a clean rebase they do not."""
    if ledger.head == head.sha or ledger.asked != head.change_digest:
        return bool(pending)
    was_open = {entry.id for entry in ledger.entries if entry.state == "open"}
    return any(
        old.entry.id not in was_open
        or not (old.location.match.intact or old.location.path in head.files)
        for old in pending
    )


async def _added_lenses(repo: Repository, request: Request) -> dict[str, str]:
    native = {NATIVE: NATIVE} if NATIVE in supplied_by_ally(request) else {}
    prompts = await custom_prompts(repo, request)
    return native | {name: f"{name}@{digest(text.split())}" for name, text in prompts.items()}


async def _reverted_files(repo: Repository, head: Head, ledger: Ledger) -> list[str]:
    """Files whose change was read and then reverted, rather than merged into the base."""
    left = [path for path in ledger.read if path not in head.files]
    blobs = await repo.lookup(head.sha, left)
    return [path for path in left if abbreviated(blobs.get(path)) != ledger.read[path].blob]


async def _dependents(repo: Repository, head: Head, reverted: Sequence[str]) -> set[str]:
    """Changed files that may have relied on a reverted one: they name it, or share its folder."""
    if not reverted:
        return set()
    texts = await repo.texts(head.sha, (file.path for file in head.scope.files))
    return await asyncio.to_thread(_likely_dependents, texts, reverted)


def _likely_dependents(texts: Mapping[str, str], reverted: Sequence[str]) -> set[str]:
    paths = {path: PurePosixPath(path) for path in texts}
    related, kinds = set(), set()
    for gone in map(PurePosixPath, reverted):
        name = gone.parent.name if gone.stem in _NAMED_BY_FOLDER else gone.stem
        if naming := {path for path, text in texts.items() if name in text}:
            related |= naming
        else:
            kinds.add((gone.parent, gone.suffix))
    return related | {name for name, path in paths.items() if (path.parent, path.suffix) in kinds}


def abbreviated(blob: str | None) -> str:
    return (blob or "")[:28]


def fingerprint(hunk: Hunk) -> tuple[int, int, str]:
    content = digest([line.mark + line.text for line in hunk.lines])
    return hunk.old_start, hunk.old_start + hunk.old_count, content


def passages(file: FileChange) -> Iterator[tuple[str, int, int]]:
    """The added code in content-defined chunks, so that an edit changes only its own chunk."""
    for hunk in file.hunks:
        for added, lines in groupby(hunk.lines, lambda line: line.mark == "+" and line.text != ""):
            run = [(tag(line.text), line.new or 0) for line in lines] if added else []
            start = 0
            for end, (line_tag, number) in enumerate(run, 1):
                if line_tag.startswith(_PASSAGE_ENDS) or end == len(run):
                    yield tag(pack(part for part, _ in run[start:end])), run[start][1], number
                    start = end
