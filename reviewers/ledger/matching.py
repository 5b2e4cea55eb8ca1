"""Matching a review's findings with the entries that the ledger has already.

A diagnostic is an analyzer's finding.
"""

import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from reviewers.ledger.anchors import SIMILAR
from reviewers.ledger.head import Head, Location
from reviewers.ledger.model import Anchor, Entry
from reviewers.source.similarity import names, repeats
from reviewers.types.findings import ANALYZERS, Finding

_NEAR = 3
_MAX_TRIED = 25
"""On each side of an entry whose line is lost."""


@dataclass(frozen=True, slots=True)
class Occurrence:
    """A finding as an analyzer or a lens reported it at this head."""

    finding: Finding
    anchor: Anchor

    @classmethod
    def at(cls, head: Head, finding: Finding) -> "Occurrence":
        anchor = head.anchor(finding.path, finding.line, finding.last_line)
        return cls(head.with_flags(finding), Anchor() if finding.commit else anchor)


@dataclass(frozen=True, slots=True)
class Located:
    """An entry, and where its code is at this head."""

    entry: Entry
    location: Location
    others: tuple[Location, ...] = ()
    """Where each of `entry.others` is."""


def match_diagnostics(
    located: Sequence[Located], diagnostics: Sequence[Occurrence]
) -> dict[str, int]:
    """For each analyzer entry's id, the index of its diagnostic. No diagnostic matches twice."""
    entries = [old for old in located if old.entry.finding.lens == ANALYZERS]
    free, pairs = _FreeDiagnostics(diagnostics), dict[str, int]()

    def pair(some: Iterable[Located]) -> None:
        scored = [
            (score, old.entry.id, index)
            for old in some
            for index in free.near(old)
            if (score := _score(old, diagnostics[index]))
        ]
        for _, finding_id, index in sorted(scored, key=lambda it: it[0], reverse=True):
            if finding_id not in pairs and free.take(index):
                pairs[finding_id] = index

    pair(entries)
    # In a crowd, others may have taken all that were near an entry. It looks further now.
    for old in sorted(entries, key=lambda old: (old.entry.closed, old.entry.waived)):
        if old.entry.id not in pairs:
            pair([old])
    for finding in (old.entry.finding for old in located):
        if finding.needs_revoking and finding.id not in pairs:
            index = free.same_secret(finding)
            if index is not None and free.take(index):
                pairs[finding.id] = index
    return pairs


class _FreeDiagnostics:
    """Those that no entry has yet, indexed so that an entry is compared with only a few."""

    def __init__(self, diagnostics: Sequence[Occurrence]) -> None:
        self._diagnostics = diagnostics
        self._taken: set[int] = set()
        self._at_line = defaultdict[Hashable, list[int]](list)
        self._pools = defaultdict[Hashable, list[tuple[int, int]]](list)
        self._secrets = defaultdict[Hashable, deque[int]](deque)
        for index, it in enumerate(diagnostics):
            finding = it.finding
            kind = _kind(finding, finding.path)
            self._at_line[kind, finding.line].append(index)
            for key in _pool_keys(kind, it.anchor):
                self._pools[key].append((finding.line, index))
            if finding.needs_revoking:
                self._secrets[finding.secret].append(index)
                if finding.commit:
                    self._secrets[finding.rule, finding.evidence].append(index)
        for pool in self._pools.values():
            pool.sort()

    def near(self, old: Located) -> list[int]:
        """Those on the entry's line and, if that is lost, the nearest in its owner."""
        match, anchor = old.location.match, old.entry.anchor
        kind = _kind(old.entry.finding, old.location.path)
        found = set(self._at_line.get((kind, match.line), ()))
        if not (match.found and anchor.line):
            for pool in (self._pools.get(key, []) for key in _pool_keys(kind, anchor)):
                middle = bisect_left(pool, (match.line,))
                found.update(
                    at for _, at in pool[max(middle - _MAX_TRIED, 0) : middle + _MAX_TRIED]
                )
        return sorted(found - self._taken)

    def same_secret(self, old: Finding) -> int | None:
        """A credential is one finding wherever it is, in the head or only in its history."""
        queues = [self._secrets[old.secret]]
        if not old.secret:  # One that was stored without a digest is recognised by its masked line.
            queues.append(self._secrets[old.rule, old.evidence])
        for queue in queues:
            while queue and queue[0] in self._taken:
                queue.popleft()
        return min((queue[0] for queue in queues if queue), default=None)

    def take(self, index: int) -> bool:
        if index in self._taken:
            return False
        self._taken.add(index)
        finding, anchor = self._diagnostics[index].finding, self._diagnostics[index].anchor
        for key in _pool_keys(_kind(finding, finding.path), anchor):
            del self._pools[key][bisect_left(self._pools[key], (finding.line, index))]
        return True


def _kind(finding: Finding, path: str) -> Hashable:
    return path, finding.rule, _subject(finding)


def _pool_keys(kind: Hashable, anchor: Anchor) -> Iterator[Hashable]:
    yield kind, anchor.owner
    yield kind, anchor.owner, anchor.line


def _subject(finding: Finding) -> Hashable:
    """What an analyzer's message is about, without the line numbers that shift."""
    return names(finding) or re.sub(r"\b\d+\b", "", finding.message)


def _score(old: Located, diagnostic: Occurrence) -> tuple[float, ...] | None:
    """How well a diagnostic matches an entry: higher is better, and None is no match."""
    entry, match = old.entry, old.location.match
    same_owner = entry.anchor.owner == diagnostic.anchor.owner
    same_line = entry.anchor.line == diagnostic.anchor.line
    distance = abs(match.line - diagnostic.finding.line)
    same_secret = (
        entry.finding.secret == diagnostic.finding.secret if entry.finding.secret else same_line
    )
    if diagnostic.finding.secret and (diagnostic.finding.commit or not same_secret):
        return None  # A dismissed test key does not cover a real key that replaces it.
    rank, new_rank = entry.finding.rank, diagnostic.finding.rank
    if new_rank < rank or (new_rank > rank and not entry.waived):
        return None
    if match.found and entry.anchor.line:
        fits = distance == 0
    elif same_owner:
        # A settlement covers an edit of its line, but no new defect elsewhere in its function.
        fits = same_line or distance <= _NEAR or (bool(entry.anchor.owner) and not entry.waived)
    else:
        fits = distance == 0 and match.similarity >= SIMILAR
    # An edited line that may be an open entry's or a settled one's is the open one's.
    edited = distance == 0, entry.state == "open" and not match.found
    score = match.found, same_owner, *edited, match.similarity, not entry.closed, -distance
    return score if fits else None


def match_repeats(
    located: Iterable[Located],
    occurrences: Sequence[Occurrence],
    version: str,
    ruled_out: Container[str],
) -> dict[int, Entry]:
    """The entry that each occurrence repeats, by the occurrence's index.

    `ruled_out` has the ids of the entries that a model found fixed at this `version` of the code.
    """
    by_path, from_lenses = defaultdict(list), defaultdict(list)
    for old in sorted(located, key=lambda old: (not old.entry.waived, old.entry.closed)):
        by_path[old.location.path].append(old)
        if old.entry.finding.lens != ANALYZERS:
            from_lenses[old.location.path].append(old)
    found: dict[int, Entry] = {}
    for index, new in enumerate(occurrences):
        # Two of an analyzer's are for `match_diagnostics` to pair.
        for old in (from_lenses if new.finding.lens == ANALYZERS else by_path)[new.finding.path]:
            if _is_repeat(old, new, version, old.entry.id in ruled_out):
                found.setdefault(index, old.entry)
    return found


def match_judged(located: Iterable[Located], occurrences: Sequence[Occurrence]) -> dict[int, Entry]:
    """By an occurrence's index, the entry that the judge named, if that can stand for it."""
    by_id = {old.entry.id: old for old in located}
    named = ((index, by_id.get(new.finding.id), new) for index, new in enumerate(occurrences))
    return {index: old.entry for index, old, new in named if old and _stands_for(old, new.finding)}


def _stands_for(old: Located, new: Finding) -> bool:
    entry = old.entry
    if entry.waived or entry.finding.lens != ANALYZERS:
        return entry.waived or not (old.location.gone or entry.placeholder)
    # An analyzer's entry closes as soon as its own line is mended.
    here = new.path == entry.finding.path and new.line <= entry.finding.line <= new.last_line
    return not entry.closed and ((here and not new.also_at) or not new.serious)


def _is_repeat(old: Located, new: Occurrence, version: str, ruled_out: bool) -> bool:
    entry, match, finding = old.entry, old.location.match, new.finding
    if entry.finding.lens == ANALYZERS and entry.closed:
        return False
    if finding.needs_revoking or (old.location.gone and not entry.waived):
        return False
    if entry.waived and not finding.id and finding.outside(entry.finding):
        return False  # Only the judge can say that a dismissal covers another file.
    if not (match.found or entry.anchor.owner == new.anchor.owner or match.similarity >= SIMILAR):
        return False
    same_words = finding.message == entry.finding.message
    stays_open = entry.state == "open" and not ruled_out
    # Whether a model's finding is a repeat in other words is for the judge to say. It never sees
    # one that is inherited, which has an id: that waits only while its like blocks in its stead.
    if finding.lens != ANALYZERS and not (same_words or (finding.id and stays_open)):
        return False
    if entry.closed:  # It reopens with the new finding's text, so nothing is dropped.
        return repeats(finding, entry.finding, same_code=True)
    same_code = (stays_open and same_words) or version in entry.present_in
    return repeats(finding, entry.finding, same_code=same_code)


def merge(
    diagnostics: Sequence[Occurrence], from_lenses: Sequence[Occurrence]
) -> tuple[list[Occurrence], list[Occurrence]]:
    """Kept and dropped. If an analyzer and a lens report one defect, the more severe is kept."""
    by_path = defaultdict(list)
    for diagnostic in diagnostics:
        if not diagnostic.finding.commit:
            by_path[diagnostic.finding.path].append(diagnostic)
    dropped = {}
    for from_lens in from_lenses:
        for diagnostic in by_path[from_lens.finding.path]:
            kept, loser = sorted((diagnostic, from_lens), key=lambda it: it.finding.rank)
            if not loser.finding.also_at and repeats(loser.finding, kept.finding, same_code=True):
                dropped[id(loser)] = loser
    return [s for s in (*from_lenses, *diagnostics) if id(s) not in dropped], list(dropped.values())
