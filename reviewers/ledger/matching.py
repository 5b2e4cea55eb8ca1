"""Which of a review's findings are ones that the ledger has already."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reviewers.findings import ANALYZERS, Finding
from reviewers.ledger.anchors import ALIKE, Spot
from reviewers.ledger.head import Head, Place
from reviewers.ledger.model import Anchor, Entry
from reviewers.ledger.wording import names, similarity, subject

_NEAR = 3
_SAME_ON_ITS_LINES = 0.3
_SAME_ELSEWHERE = 0.6


@dataclass(frozen=True, slots=True)
class Sighting:
    """A finding as a source reported it at this head."""

    finding: Finding
    anchor: Anchor

    @classmethod
    def at(cls, head: Head, finding: Finding) -> "Sighting":
        return cls(head.graded(finding), head.anchor(finding.path, finding.line, finding.last_line))


@dataclass(frozen=True, slots=True)
class Known:
    """An entry, followed to this head."""

    entry: Entry
    place: Place

    @classmethod
    def first(cls, sighting: Sighting) -> "Known":
        finding = sighting.finding
        entry = Entry(finding=finding, anchor=sighting.anchor, first_head="", ordinal=0)
        return cls(entry, Place(finding.path, Spot(finding.line, found=True, intact=True)))


def pair_alarms(known: Iterable[Known], alarms: Sequence[Sighting]) -> dict[str, int]:
    """The index of the alarm that each analyzer entry is, by id. No alarm is two entries."""
    by_kind = defaultdict(list)
    for index, alarm in enumerate(alarms):
        by_kind[alarm.finding.path, alarm.finding.rule, subject(alarm.finding)].append(index)
    offers = []
    for old in known:
        finding = old.entry.finding
        for index in by_kind.get((old.place.path, finding.rule, subject(finding)), ()):
            if finding.lens == ANALYZERS and (fit := _fit(old, alarms[index])):
                offers.append((fit, old.entry.id, index))
    pairs: dict[str, int] = {}
    taken = set()
    for _, finding_id, index in sorted(offers, key=lambda offer: offer[0], reverse=True):
        if finding_id not in pairs and index not in taken:
            pairs[finding_id] = index
            taken.add(index)
    return pairs


def _fit(old: Known, alarm: Sighting) -> tuple[float, ...] | None:
    entry, spot = old.entry, old.place.spot
    same_owner = entry.anchor.owner == alarm.anchor.owner
    same_line = entry.anchor.line == alarm.anchor.line
    distance = abs(spot.line - alarm.finding.line)
    if entry.finding.rule.startswith("secret") and not same_line:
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


def same_defect(old: Known, new: Sighting, *, nearby: bool) -> bool:
    """Whether a model's finding repeats another finding, in any words and under any lens.

    `nearby` also accepts one that points at another line close by.
    """
    earlier, spot, finding = old.entry.finding, old.place.spot, new.finding
    if old.place.path != finding.path or earlier.lens == finding.lens == ANALYZERS:
        return False
    last = spot.line + earlier.last_line - earlier.line
    distance = max(finding.line - last, spot.line - finding.last_line)
    same_owner = old.entry.anchor.owner == new.anchor.owner
    if distance <= 0 and (spot.found or same_owner or spot.likeness >= ALIKE):
        rewritten = old.entry.closed and not spot.intact
        return similarity(earlier, finding) >= (
            _SAME_ELSEWHERE if rewritten else _SAME_ON_ITS_LINES
        )
    close = same_owner and (distance <= _NEAR or bool(new.anchor.owner))
    twin = spot.found and old.entry.anchor.line == new.anchor.line
    ours, theirs = names(earlier), names(finding)
    other_names = ours and theirs and not (ours <= theirs or theirs <= ours)
    if not (nearby and close) or twin or other_names:
        return False
    return similarity(earlier, finding) >= _SAME_ELSEWHERE


def repeats(known: Iterable[Known], sightings: Sequence[Sighting]) -> dict[int, Entry]:
    """The entry that each sighting repeats, by the sighting's index."""
    by_path = defaultdict(list)
    for old in sorted(known, key=lambda old: (not old.entry.waived, old.entry.closed)):
        by_path[old.place.path].append(old)
    found: dict[int, Entry] = {}
    for nearby in (False, True):
        # An entry that was seen again on its own lines cannot also be the one next to them.
        taken = {entry.id for entry in found.values()}
        for index, new in enumerate(sightings):
            for old in by_path[new.finding.path]:
                free = index not in found and old.entry.id not in taken
                if free and _can_stand_for(old, new) and same_defect(old, new, nearby=nearby):
                    found[index] = old.entry
    return found


def _can_stand_for(old: Known, new: Sighting) -> bool:
    """A finding that blocks is never swallowed by one that does not, unless people settled it."""
    entry = old.entry
    graver = new.finding.blocking and not entry.finding.blocking
    if entry.waived:
        return not graver or similarity(entry.finding, new.finding) >= _SAME_ELSEWHERE
    if entry.closed and entry.finding.lens == ANALYZERS:
        return False
    return not graver and not (old.place.gone and new.finding.lens == ANALYZERS)


def merge(
    alarms: Sequence[Sighting], remarks: Sequence[Sighting]
) -> tuple[list[Sighting], list[Sighting]]:
    """Kept and dropped. Of an analyzer and a lens on one defect, the more severe one speaks."""
    by_path = defaultdict(list)
    for alarm in alarms:
        by_path[alarm.finding.path].append(alarm)
    dropped = {}
    for remark in remarks:
        for alarm in by_path[remark.finding.path]:
            if same_defect(Known.first(alarm), remark, nearby=False):
                loser = alarm if remark.finding.rank < alarm.finding.rank else remark
                dropped[id(loser)] = loser
    return [s for s in (*remarks, *alarms) if id(s) not in dropped], list(dropped.values())
