"""Matching a review's findings with the entries that the ledger has already.

A diagnostic is an analyzer's finding.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass

from reviewers.ledger.anchors import SIMILAR
from reviewers.ledger.head import Head, Location
from reviewers.ledger.model import Anchor, Entry
from reviewers.source.similarity import names, repeats
from reviewers.types.findings import ANALYZERS, Finding

_NEAR = 3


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
    by_kind = defaultdict(list)
    for index, finding in enumerate(it.finding for it in diagnostics):
        by_kind[finding.path, finding.rule, _subject(finding)].append(index)
    candidates = []
    for old in located:
        finding = old.entry.finding
        for index in by_kind.get((old.location.path, finding.rule, _subject(finding)), ()):
            if finding.lens == ANALYZERS and (score := _score(old, diagnostics[index])):
                candidates.append((score, old.entry.id, index))
    pairs: dict[str, int] = {}
    taken = set()
    by_score = (it[1:] for it in sorted(candidates, key=lambda it: it[0], reverse=True))
    for finding_id, index in (*by_score, *_same_secrets(located, diagnostics)):
        if finding_id not in pairs and index not in taken:
            pairs[finding_id] = index
            taken.add(index)
    return pairs


def _same_secrets(
    located: Sequence[Located], diagnostics: Sequence[Occurrence]
) -> Iterator[tuple[str, int]]:
    """A credential is one finding wherever it is, in the head or only in its history."""
    secrets = [(at, it.finding) for at, it in enumerate(diagnostics) if it.finding.needs_revoking]
    for old in (old.entry.finding for old in located if old.entry.finding.needs_revoking):
        for index, new in secrets:
            # One that was stored without a digest is recognised by its masked line.
            unnamed = not old.secret and (old.rule, old.evidence) == (new.rule, new.evidence)
            if old.secret == new.secret or (unnamed and new.commit):
                yield old.id, index


def _subject(finding: Finding) -> object:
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
        fits = bool(entry.anchor.owner) or same_line or distance <= _NEAR
    else:
        fits = distance == 0 and match.similarity >= SIMILAR
    score = match.found, same_owner, match.similarity, not entry.closed, -distance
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
    by_path = defaultdict(list)
    for old in sorted(located, key=lambda old: (not old.entry.waived, old.entry.closed)):
        by_path[old.location.path].append(old)
    found: dict[int, Entry] = {}
    for index, new in enumerate(occurrences):
        for old in by_path[new.finding.path]:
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
    by_analyzer = entry.finding.lens == ANALYZERS
    if by_analyzer and (finding.lens == ANALYZERS or entry.closed):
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
