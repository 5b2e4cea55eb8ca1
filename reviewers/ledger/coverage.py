"""What a model has read of a change, and what it has still to read."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import get_args

from reviewers.ledger.digests import digest, pack, tag, unpack
from reviewers.ledger.model import FileRead
from reviewers.types.change import FileChange, Hunk
from reviewers.types.findings import ANALYZERS, Finding
from reviewers.types.settings import Effort, ReviewRules

# About one line in eight has a tag that starts with one of these, and ends a passage.
_PASSAGE_ENDS = tuple("ABCDEFGH")


def abbreviated(blob: str | None) -> str:
    return (blob or "")[:28]


@dataclass(frozen=True)
class Coverage:
    read: Mapping[str, FileRead]
    files: Sequence[FileChange]
    """The files in scope."""
    rules: ReviewRules
    added_lenses: Collection[str] = ()
    """The lenses beyond the built-in ones."""

    def due(self, shaken: Collection[str] = ()) -> tuple[FileChange, ...]:
        """Each file that needs reading, with the hunks that do. `shaken` ones need all."""
        parts = (file if file.path in shaken else self._unread(file) for file in self.files)
        return tuple(part for part in parts if part)

    def after(self, assigned: Sequence[FileChange], done: Collection[str]) -> dict[str, FileRead]:
        """The record once a reading of `assigned` has finished the paths in `done`."""
        asked = {file.path for file in assigned}
        record = {}
        for file in self.files:
            earlier = self.read.get(file.path)
            if file.path in asked and file.path in done:
                record[file.path] = self._record(file)
            elif earlier:
                # With nothing in the file itself to show it, the need must be written down.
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

    def _depth(self, path: str) -> FileRead:
        in_force = self.rules.for_path(path)
        off = (name for name, on in in_force.lenses.items() if not on and name != ANALYZERS)
        return FileRead(
            effort=in_force.effort,
            lenses_off=tuple(sorted(off)),
            lenses_added=tuple(sorted(filter(in_force.runs, self.added_lenses))),
        )

    def _record(self, file: FileChange) -> FileRead:
        return self._depth(file.path).model_copy(
            update={
                "base": abbreviated(file.old_blob),
                "blob": abbreviated(file.new_blob),
                "hunks": tuple(map(fingerprint, file.hunks)),
                "passages": pack(dict.fromkeys(passage for passage, _, _ in passages(file))),
            }
        )

    def _unread(self, file: FileChange) -> FileChange | None:
        earlier = self.read.get(file.path)
        if earlier is None or earlier.due or not _as_deep(earlier, self._depth(file.path)):
            return file
        if earlier.base != abbreviated(file.old_blob):  # Both sides changed it.
            return file
        now = {fingerprint(hunk): hunk for hunk in file.hunks}
        seen = set(earlier.hunks)
        # One blob can be a file's text, and then a symlink's target.
        if earlier.blob == abbreviated(file.new_blob) and (not seen or seen == now.keys()):
            return None
        new = {key: hunk for key, hunk in now.items() if key not in seen}
        # The hunks that stay may have relied on one that was taken back.
        withdrawn = any(
            not any(first <= other[1] and other[0] <= last for other in new)
            for first, last, _ in seen - now.keys()
        )
        return file if withdrawn or not new else replace(file, hunks=tuple(new.values()))


def _as_deep(earlier: FileRead, wanted: FileRead) -> bool:
    efforts = get_args(Effort)
    return (
        efforts.index(earlier.effort) >= efforts.index(wanted.effort)
        and set(earlier.lenses_off) <= set(wanted.lenses_off)
        and set(earlier.lenses_added) >= set(wanted.lenses_added)
    )


def fingerprint(hunk: Hunk) -> tuple[int, int, str]:
    content = digest([line.mark + line.text for line in hunk.lines])
    return hunk.old_start, hunk.old_start + hunk.old_count, content


def passages(file: FileChange) -> Iterator[tuple[str, int, int]]:
    """Added code in pieces that end by their content, so that an edit disturbs only its own."""
    for hunk in file.hunks:
        for added, lines in groupby(hunk.lines, lambda line: line.mark == "+" and line.text != ""):
            run = [(tag(line.text), line.new or 0) for line in lines] if added else []
            start = 0
            for end, (line_tag, number) in enumerate(run, 1):
                if line_tag.startswith(_PASSAGE_ENDS) or end == len(run):
                    yield tag(pack(part for part, _ in run[start:end])), run[start][1], number
                    start = end
