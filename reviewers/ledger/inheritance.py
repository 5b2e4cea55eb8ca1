"""Taking over what other pull requests know of the code that this change brings too."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from reviewers.git.repository import Repository
from reviewers.ledger import transitions
from reviewers.ledger.anchors import ALIKE
from reviewers.ledger.coverage import fingerprint, passages
from reviewers.ledger.head import Head, Place
from reviewers.ledger.matching import Known, Sighting, pair_repeats
from reviewers.ledger.model import Entry, Ledger, Related, free_id, tag, unpack
from reviewers.ledger.reconcile import follow
from reviewers.types.findings import ANALYZERS
from reviewers.types.request import Request


async def inherit(
    repo: Repository, request: Request, head: Head, ledger: Ledger, related: Sequence[Related]
) -> Ledger:
    """`ledger` with the others' serious findings on this code, as if from an earlier head."""
    if not related:
        return ledger
    work = _Work(head, set(await repo.commits(request.base, request.head)))
    narrowed = await asyncio.to_thread(lambda: [it for it in map(work.narrow, related) if it])
    if not narrowed:
        return ledger
    ledgers = [ledger, *(other.ledger for other in narrowed)]
    paths = await asyncio.to_thread(lambda: set().union(*map(head.paths_for, ledgers)))
    await head.load(repo, paths)
    return await asyncio.to_thread(_merged, ledger, work, narrowed)


@dataclass(frozen=True)
class _Work:
    """This change, in the terms in which another's ledger can recognise it."""

    head: Head
    commits: Collection[str]

    def narrow(self, other: Related) -> Related | None:
        """Only the findings that are worth looking for. Reads no file."""
        entries = tuple(
            entry
            for entry in other.ledger.entries
            # The analyzers find theirs again, so only a settlement of one is worth having.
            if entry.finding.serious
            and (entry.finding.lens != ANALYZERS or entry.waived)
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

    def brings(self, theirs: Ledger, entry: Entry, place: Place) -> bool:
        anchor, spot, file = entry.anchor, place.spot, self.head.files.get(place.path)
        if place.gone:
            return False
        if self.continues(theirs) or entry.first_head in self.commits:
            return True
        if not (anchor.line and anchor.origin):  # It is about no line of their diff.
            return self._repeats_most(theirs, entry)
        if file is None:
            return False
        if anchor.added:
            # A line as common as `return None` is the same code only in the same surroundings.
            added = spot.found and spot.line in file.added_lines
            return spot.likeness >= ALIKE and (added or self._repeats_most(theirs, entry))
        read = {hunk for it in theirs.read.values() for _, _, hunk in it.hunks}
        around = (hunk for hunk in file.hunks if hunk.covers(spot.line, spot.line))
        return any(fingerprint(hunk)[2] in read for hunk in around)

    def is_same(self, theirs: Ledger) -> bool:
        return theirs.head == self.head.sha or theirs.asked == self.head.change_digest

    def continues(self, theirs: Ledger) -> bool:
        return theirs.head in self.commits or self.is_same(theirs)

    def _repeats_most(self, theirs: Ledger, entry: Entry) -> bool:
        """Of their work on the finding's file or, if they left that alone, of all their work."""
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


def _merged(ledger: Ledger, work: _Work, related: Iterable[Related]) -> Ledger:
    offered, fixed = [], set()
    for other in related:
        theirs = other.ledger
        # Each is taken as they stored it: the review follows it to this head by itself.
        for entry, old in zip(theirs.entries, follow(theirs, work.head), strict=True):
            if entry.closed and not transitions.needs_ruling(old, work.head, full=True):
                if entry.state == "fixed" and work.continues(theirs):
                    fixed.add(_origin(entry))
            elif work.brings(theirs, entry, old.place) and (
                taken := _as_inherited(entry, old.place, other, work)
            ):
                offered.append((taken.having(round=0), old))
    offered = [(entry, old) for entry, old in offered if _origin(entry) not in fixed]
    known, entries = follow(ledger, work.head), list(ledger.entries)
    for entry, old in sorted(offered, key=lambda it: (not it[0].waived, it[0].closed)):
        sighting = Sighting(old.entry.finding, entry.anchor)
        if _is_known(entry, sighting, known, work.head):
            continue
        if entry.id in (ids := {it.id for it in entries}):
            renamed = entry.finding.model_copy(
                update={"id": free_id(sighting.finding, entry.anchor, ids)}
            )
            entry = entry.having(finding=renamed)
        entries.append(entry)
        known.append(Known(entry, old.place))
    return ledger.model_copy(update={"entries": tuple(entries)})


def _is_known(entry: Entry, sighting: Sighting, known: list[Known], head: Head) -> bool:
    """It was inherited before, or this pull request's own reviews found it too."""
    if any(_origin(old.entry) == _origin(entry) for old in known):
        return True
    if entry.finding.lens == ANALYZERS:
        return any(old.entry.id == entry.id for old in known)
    return any(pair_repeats(known, [sighting], it, ()) for it in (head.version, *entry.present_in))


def _as_inherited(entry: Entry, place: Place, other: Related, work: _Work) -> Entry | None:
    """A maintainer's settlement holds only for what they saw, or could have seen there."""
    if entry.state not in ("dismissed", "tracked"):
        return entry
    # Its author could have had the same pass by pushing this change to that pull request.
    as_if_pushed = other.same_author and place.spot.intact and place.path == entry.finding.path
    if other.same_base and (work.is_same(other.ledger) or as_if_pushed):
        return entry
    return None if entry.finding.lens == ANALYZERS else entry.reopened()


def _origin(entry: Entry) -> tuple[str, str, int, str]:
    return entry.first_head, entry.finding.severity, entry.ordinal, entry.finding.message
