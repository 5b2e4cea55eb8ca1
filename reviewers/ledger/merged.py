"""What a repository keeps of a merged pull request, and how the engine asks for it."""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol, Self

from reviewers.git.diff import DiffEntry
from reviewers.ledger.head import Head
from reviewers.ledger.model import Entry, FileRead, Ledger, pack, tag, unpack
from reviewers.types.change import FileChange
from reviewers.types.report import Report
from reviewers.types.values import Value, digest

_UNKNOWN_CODE = "…"


class MergedChange(Value):
    """It names commits and holds digests, but no code."""

    number: int
    head: str
    base: str
    """The base branch's tip, as GitHub last gave it before the merge."""
    commit: str
    """The commit that the merge put on the base branch, or the last of them."""
    key: str = ""
    """The `change_key` of the review that cleared it. Empty if none did."""
    start: str = ""
    """Set once git has shown that the change from this commit to `commit` is the one cleared."""
    reverts: bool = False
    """It passed unread, as an exact revert, so it clears nothing for another branch."""
    read: dict[str, FileRead] = {}
    """The settings that each file was cleared under."""
    entries: tuple[Entry, ...] = ()
    """The findings that people settled, and the serious ones that stayed open."""

    def cleared_as(self, report: Report, ledger: Ledger) -> Self:
        read = {
            path: it.model_copy(update={"hunks": (), "passages": ""})
            for path, it in ledger.read.items()
            if not it.due
        }
        reverts = bool(report.cleared and report.cleared.reverts)
        return self.model_copy(update={"key": report.change_key, "reverts": reverts, "read": read})

    def with_findings_of(self, ledger: Ledger) -> Self:
        kept = (e for e in ledger.entries if e.waived or (e.state == "open" and e.finding.serious))
        return self.model_copy(update={"entries": tuple(map(_without_code, kept))})


class Memory(Protocol):
    """One repository's merged pull requests."""

    async def within(self, commits: Sequence[str]) -> Sequence[MergedChange]:
        """Those whose `commit` is one of these, in the same order."""

    async def undone_by(self, key: str, paths: Collection[str]) -> Sequence[MergedChange]:
        """The cleared ones that a change with this `content_key` would undo.

        None if one of `paths` was ever pushed directly, or merged uncleared or with an open
        finding: going back might restore that.
        """


def content_key(files: Iterable[FileChange | DiffEntry], *, undone: bool = False) -> str:
    """Identifies the content of each file before and after, whether or not renames are paired."""
    sides = [((it.old_path, it.old_blob), (it.path, it.new_blob)) for it in files]
    before, after = (sorted(it[side] for it in sides if it[side][1]) for side in (0, 1))
    return digest(after, before) if undone else digest(before, after)


def _without_code(entry: Entry) -> Entry:
    cause = pack(tag(line) for line in entry.finding.cause.splitlines() if line.strip())
    update = {"evidence": "", "replacement": None, "cause": cause}
    return entry.having(finding=entry.finding.model_copy(update=update), evidence="")


def with_code(entry: Entry, code: str, head: Head) -> Entry:
    """Takes back from `head` the quotes that were left out. `code` is that of the entry's lines."""
    cause = "\n".join(head.changed_line(it) or _UNKNOWN_CODE for it in unpack(entry.finding.cause))
    return entry.having(finding=entry.finding.model_copy(update={"evidence": code, "cause": cause}))
