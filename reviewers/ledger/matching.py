"""Which of a review's findings are ones that the ledger has already."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass

from reviewers.ledger.anchors import ALIKE
from reviewers.ledger.head import Head, Place
from reviewers.ledger.model import Anchor, Entry
from reviewers.source.similarity import LOOSE, STRICT, names, repeats
from reviewers.types.findings import ANALYZERS, Finding

_NEAR = 3


@dataclass(frozen=True, slots=True)
class Sighting:
    """A finding as a source reported it at this head."""

    finding: Finding
    anchor: Anchor

    @classmethod
    def at(cls, head: Head, finding: Finding) -> "Sighting":
        anchor = head.anchor(finding.path, finding.line, finding.last_line)
        return cls(head.graded(finding), Anchor() if finding.commit else anchor)


@dataclass(frozen=True, slots=True)
class Known:
    """An entry, followed to this head."""

    entry: Entry
    place: Place


def pair_alarms(known: Sequence[Known], alarms: Sequence[Sighting]) -> dict[str, int]:
    """The index of the alarm that each analyzer entry is, by id. No alarm is two entries."""
    by_kind = defaultdict(list)
    for index, alarm in enumerate(alarms):
        by_kind[alarm.finding.path, alarm.finding.rule, _subject(alarm.finding)].append(index)
    offers = []
    for old in known:
        finding = old.entry.finding
        for index in by_kind.get((old.place.path, finding.rule, _subject(finding)), ()):
            if finding.lens == ANALYZERS and (fit := _fit(old, alarms[index])):
                offers.append((fit, old.entry.id, index))
    pairs: dict[str, int] = {}
    taken = set()
    by_place = (offer[1:] for offer in sorted(offers, key=lambda offer: offer[0], reverse=True))
    for finding_id, index in (*by_place, *_same_secrets(known, alarms)):
        if finding_id not in pairs and index not in taken:
            pairs[finding_id] = index
            taken.add(index)
    return pairs


def _same_secrets(known: Sequence[Known], alarms: Sequence[Sighting]) -> Iterator[tuple[str, int]]:
    """A credential is one finding wherever it is, in the head or only in its history."""
    secrets = [(at, it.finding) for at, it in enumerate(alarms) if it.finding.needs_revoking]
    for old in (old.entry.finding for old in known if old.entry.finding.needs_revoking):
        for index, new in secrets:
            # One that was stored without a digest is known by its masked line.
            unnamed = not old.secret and (old.rule, old.evidence) == (new.rule, new.evidence)
            if old.secret == new.secret or (unnamed and new.commit):
                yield old.id, index


def _subject(finding: Finding) -> object:
    """What an analyzer's message is about, without the line numbers that shift."""
    return names(finding) or re.sub(r"\b\d+\b", "", finding.message)


def _fit(old: Known, alarm: Sighting) -> tuple[float, ...] | None:
    entry, spot = old.entry, old.place.spot
    same_owner = entry.anchor.owner == alarm.anchor.owner
    same_line = entry.anchor.line == alarm.anchor.line
    distance = abs(spot.line - alarm.finding.line)
    same_secret = (
        entry.finding.secret == alarm.finding.secret if entry.finding.secret else same_line
    )
    if alarm.finding.secret and (alarm.finding.commit or not same_secret):
        return None  # A dismissed test key does not excuse the real one that takes its place.
    rank, new_rank = entry.finding.rank, alarm.finding.rank
    if new_rank < rank or (new_rank > rank and not entry.waived):
        return None
    if spot.found and entry.anchor.line:
        fits = distance == 0
    elif same_owner:
        fits = bool(entry.anchor.owner) or same_line or distance <= _NEAR
    else:
        fits = distance == 0 and spot.likeness >= ALIKE
    return (spot.found, same_owner, spot.likeness, not entry.closed, -distance) if fits else None


def pair_repeats(
    known: Iterable[Known], sightings: Sequence[Sighting], version: str, ruled_out: Container[str]
) -> dict[int, Entry]:
    """The entry that each sighting repeats, by the sighting's index.

    `ruled_out` has the ids of the entries that a model found fixed at this `version` of the code.
    """
    by_path = defaultdict(list)
    for old in sorted(known, key=lambda old: (not old.entry.waived, old.entry.closed)):
        by_path[old.place.path].append(old)
    found: dict[int, Entry] = {}
    for index, new in enumerate(sightings):
        for old in by_path[new.finding.path]:
            if _stands_for(old, new, version, old.entry.id in ruled_out):
                found.setdefault(index, old.entry)
    return found


def _stands_for(old: Known, new: Sighting, version: str, ruled_out: bool) -> bool:
    entry, spot, finding = old.entry, old.place.spot, new.finding
    by_analyzer = entry.finding.lens == ANALYZERS
    if by_analyzer and (finding.lens == ANALYZERS or entry.closed):
        return False
    if finding.needs_revoking or (old.place.gone and not entry.waived):
        return False
    if not (spot.found or entry.anchor.owner == new.anchor.owner or spot.likeness >= ALIKE):
        return False
    if entry.closed:  # It reopens with the new finding's text, so nothing is dropped.
        return repeats(finding, entry.finding, LOOSE if spot.intact else STRICT, same_code=True)
    # Nor is anything, if the entry stays open and says the very same.
    restated = entry.state == "open" and not ruled_out and finding.message == entry.finding.message
    return repeats(finding, entry.finding, LOOSE, same_code=restated or version in entry.present_in)


def merge(
    alarms: Sequence[Sighting], remarks: Sequence[Sighting]
) -> tuple[list[Sighting], list[Sighting]]:
    """Kept and dropped. Of an analyzer and a lens on one defect, the more severe one speaks."""
    by_path = defaultdict(list)
    for alarm in alarms:
        if not alarm.finding.commit:
            by_path[alarm.finding.path].append(alarm)
    dropped = {}
    for remark in remarks:
        for alarm in by_path[remark.finding.path]:
            kept, loser = sorted((alarm, remark), key=lambda sighting: sighting.finding.rank)
            if repeats(loser.finding, kept.finding, LOOSE, same_code=True):
                dropped[id(loser)] = loser
    return [s for s in (*remarks, *alarms) if id(s) not in dropped], list(dropped.values())
