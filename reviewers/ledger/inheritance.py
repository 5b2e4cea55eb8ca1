"""Inheriting the findings of other pull requests, where this change contains the same code."""

import asyncio
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from reviewers.git.repository import Repository
from reviewers.ledger import transitions
from reviewers.ledger.anchors import SIMILAR
from reviewers.ledger.coverage import fingerprint, passages
from reviewers.ledger.head import Head, Location
from reviewers.ledger.matching import Located, Occurrence, match_repeats
from reviewers.ledger.merged import MergedChange, with_code
from reviewers.ledger.model import Entry, Ids, Ledger, Related, tag, unpack
from reviewers.ledger.reconcile import locate_entries
from reviewers.types.findings import ANALYZERS
from reviewers.types.request import Request


async def inherit_merged(
    repo: Repository, head: Head, ledger: Ledger, merged: Sequence[MergedChange]
) -> Ledger:
    """`ledger` with what was settled, or left open, in the merged pull requests of this change."""
    # An earlier release has its own copies, which it may have settled or reopened.
    latest = {_origin(entry): it for it in merged for entry in it.entries}
    ledgers = [
        Ledger(entries=entries, read=it.read)
        for it in merged
        if (entries := tuple(entry for entry in it.entries if latest[_origin(entry)] is it))
    ]
    if not ledgers:
        return ledger
    await _load(repo, head, [ledger, *ledgers])

    def take_over() -> Ledger:
        offered = [it for theirs in ledgers for it in _still_applying(theirs, head)]
        return _with_offered(ledger, head, offered)

    return await asyncio.to_thread(take_over)


def _still_applying(theirs: Ledger, head: Head) -> Iterator[tuple[Entry, Located]]:
    """A settlement holds only while its lines are intact. An open finding is ruled on again."""
    for entry, old in zip(theirs.entries, locate_entries(theirs, head), strict=True):
        finding, location = old.entry.finding, old.location
        if finding.needs_revoking:
            applies = True
        elif not entry.waived:
            applies = any(it.gone != "left" for it in (location, *old.others))
        elif entry.anchor.line:
            applies = location.match.intact and not location.gone
        else:
            applies = finding.lens != ANALYZERS and location.path in head.files
        if applies:
            found = location.match.found
            code = head.code(location.path, finding.line, finding.last_line) if found else ""
            restored = replace(old, entry=with_code(old.entry, code, head))
            yield with_code(entry, code, head).having(round=0), restored


async def inherit(
    repo: Repository, request: Request, head: Head, ledger: Ledger, related: Iterable[Related]
) -> Ledger:
    """`ledger` with the others' serious findings on this code, as if from an earlier head.

    `related` is read once, and may parse each ledger only then.
    """
    current = _CurrentChange(head, set(await repo.commits(request.base, request.head)))
    narrowed = await asyncio.to_thread(lambda: [it for it in map(current.narrow, related) if it])
    if not narrowed:
        return ledger
    await _load(repo, head, [ledger, *(other.ledger for other in narrowed)])
    return await asyncio.to_thread(_with_inherited, ledger, current, narrowed)


async def _load(repo: Repository, head: Head, ledgers: Sequence[Ledger]) -> None:
    paths = await asyncio.to_thread(lambda: set().union(*map(head.paths_for, ledgers)))
    await head.load(repo, paths)


@dataclass(frozen=True)
class _CurrentChange:
    """This change, for comparison with another pull request's ledger."""

    head: Head
    commits: Collection[str]

    def narrow(self, other: Related) -> Related | None:
        """Only the findings that are worth looking for. Reads no file."""
        entries = tuple(
            entry
            for entry in other.ledger.entries
            # The analyzers report theirs again, so those matter only if they were settled.
            if entry.finding.serious
            and (
                entry.finding.lens != ANALYZERS
                or entry.waived
                or self._hides_secret(other.ledger, entry)
            )
            and (
                entry.finding.path in self.head.files
                or entry.anchor.line in self._added_lines
                or entry.first_head in self.commits
                or self.continues(other.ledger)
                or self._repeats_most(other.ledger, entry)
            )
        )
        ledger = other.ledger.model_copy(update={"entries": entries})
        return other.model_copy(update={"ledger": ledger}) if entries else None

    def brings(self, theirs: Ledger, entry: Entry, location: Location) -> bool:
        """Whether this change contains the code that their finding is about."""
        anchor, match, file = entry.anchor, location.match, self.head.files.get(location.path)
        if location.gone:
            return self._hides_secret(theirs, entry)
        if self.continues(theirs) or entry.first_head in self.commits:
            return True
        if not (anchor.line and anchor.origin):  # It is about no line of their diff.
            return self._repeats_most(theirs, entry)
        if file is None:
            return False
        if anchor.added:
            # A line as common as `return None` is the same code only in the same surroundings.
            added = match.found and self.head.adds(file.path, match.line)
            return match.similarity >= SIMILAR and (added or self._repeats_most(theirs, entry))
        read = {hunk for it in theirs.read.values() for _, _, hunk in it.hunks}
        around = (hunk for hunk in file.hunks if hunk.covers(match.line, match.line))
        return any(fingerprint(hunk)[2] in read for hunk in around)

    def is_same(self, theirs: Ledger) -> bool:
        return theirs.head == self.head.sha or theirs.asked == self.head.change_digest

    def continues(self, theirs: Ledger) -> bool:
        return theirs.head in self.commits or self.is_same(theirs)

    def _hides_secret(self, theirs: Ledger, entry: Entry) -> bool:
        """A credential whose commit was force-pushed away, where no analyzer can find it again."""
        unrevoked = entry.finding.needs_revoking and entry.state == "open"
        return unrevoked and self.continues(theirs) and entry.first_head not in self.commits

    def _repeats_most(self, theirs: Ledger, entry: Entry) -> bool:
        """Whether it has most of their edits: to the finding's file if any, else to all files."""
        own = theirs.read.get(entry.finding.path)
        reads = {entry.finding.path: own} if own else theirs.read
        pieces = [
            (path, piece)
            for path, read in reads.items()
            for piece in unpack(read.passages) or [hunk for _, _, hunk in read.hunks]
        ]
        return 2 * sum(piece in self._pieces for piece in pieces) > len(pieces)

    @cached_property
    def _added_lines(self) -> set[str]:
        lines = (line for it in self.head.files.values() for h in it.hunks for line in h.lines)
        return {tag(line.text) for line in lines if line.mark == "+"}

    @cached_property
    def _pieces(self) -> set[tuple[str, str]]:
        files = self.head.files.values()
        added = {(it.path, passage) for it in files for passage, _, _ in passages(it)}
        return added | {(it.path, fingerprint(hunk)[2]) for it in files for hunk in it.hunks}


def _with_inherited(ledger: Ledger, current: _CurrentChange, related: Iterable[Related]) -> Ledger:
    offered, fixed = [], set()
    for other in related:
        theirs = other.ledger
        # Entries are copied as stored: the review locates them at this head later.
        for entry, old in zip(theirs.entries, locate_entries(theirs, current.head), strict=True):
            if entry.closed and not transitions.needs_ruling(old, current.head, full=True):
                if entry.state == "fixed" and current.continues(theirs):
                    fixed.add(_origin(entry))
            elif current.brings(theirs, entry, old.location) and (
                taken := _as_inherited(entry, old.location, other, current)
            ):
                offered.append((taken.having(round=0), old))
    offered = [(entry, old) for entry, old in offered if _origin(entry) not in fixed]
    return _with_offered(ledger, current.head, offered)


def _with_offered(ledger: Ledger, head: Head, offered: Iterable[tuple[Entry, Located]]) -> Ledger:
    """Each is an entry as it was stored, and the same one at this head."""
    located, entries = locate_entries(ledger, head), list(ledger.entries)
    ids, origins = Ids(entries), set(map(_origin, entries))
    for entry, old in sorted(offered, key=lambda it: (not it[0].waived, it[0].closed)):
        occurrence = Occurrence(old.entry.finding, entry.anchor)
        if _origin(entry) in origins or _is_found_here(entry, occurrence, located, ids, head):
            continue
        if entry.id in ids.taken:
            renamed = entry.finding.model_copy(
                update={"id": ids.new(occurrence.finding, entry.anchor)}
            )
            entry = entry.having(finding=renamed)
        ids.taken.add(entry.id)
        origins.add(_origin(entry))
        entries.append(entry)
        located.append(Located(entry, old.location))
    return ledger.model_copy(update={"entries": tuple(entries)})


def _is_found_here(
    entry: Entry, occurrence: Occurrence, located: list[Located], ids: Ids, head: Head
) -> bool:
    """Whether this pull request's own reviews found it too."""
    if entry.finding.lens == ANALYZERS:
        return entry.id in ids.taken
    return any(
        match_repeats(located, [occurrence], it, ()) for it in (head.version, *entry.present_in)
    )


def _as_inherited(
    entry: Entry, location: Location, other: Related, current: _CurrentChange
) -> Entry | None:
    """A maintainer's settlement carries over only for code that they saw, or could have seen."""
    if entry.state not in ("dismissed", "tracked"):
        return entry
    # Its author could have had the same pass by pushing this change to that pull request.
    as_if_pushed = (
        other.same_author and location.match.intact and location.path == entry.finding.path
    )
    if other.same_base and (current.is_same(other.ledger) or as_if_pushed):
        return entry
    return None if entry.finding.lens == ANALYZERS else entry.reopened()


def _origin(entry: Entry) -> tuple[str, str, int, str]:
    return entry.first_head, entry.finding.severity, entry.ordinal, entry.finding.message
