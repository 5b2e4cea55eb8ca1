"""Following a finding that has several places. Each is located like a finding of its own."""

from collections.abc import Iterable, Sequence

from reviewers.ledger.head import Head
from reviewers.ledger.matching import Located
from reviewers.ledger.model import Entry, OtherPlace
from reviewers.types.findings import Place


def joined(first: Located, others: Sequence[Located], head: Head) -> Located:
    """One entry again, from those of `Entry.by_place` at their locations in this head."""
    places = (
        OtherPlace(
            place=it.entry.finding.places[0],
            anchor=it.entry.anchor,
            lost=it.entry.lost,
            moved_from=it.entry.moved_from,
            closed_context=it.entry.closed_context,
            gone=bool(it.location.gone),
        )
        for it in others
    )
    entry = with_places(first.entry.having(others=tuple(places)), head)
    return Located(entry, first.location, tuple(it.location for it in others))


def with_places(entry: Entry, head: Head, more: Iterable[Place] = ()) -> Entry:
    """The entry with `more` places, and its finding listing them all. It blocks if any does."""
    known = {other.place for other in entry.others if not other.gone}
    bare = entry.finding.model_copy(update={"also_at": ()})
    new = (place for place in bare.with_places(more).also_at if place not in known)
    others = (*entry.others, *(anchored(OtherPlace(place=place), head) for place in new))
    if not others:
        return entry
    present = [other for other in others if not other.gone]
    paths = {path for it in present for path in (it.place.path, it.moved_from) if path}
    blocking = bare.blocking or any(head.rules.for_path(it).blocks(bare.severity) for it in paths)
    finding = bare.with_places(other.place for other in present)
    return entry.having(finding=finding.model_copy(update={"blocking": blocking}), others=others)


def anchored(other: OtherPlace, head: Head) -> OtherPlace:
    """Anchored in this head. One whose line is missing keeps the anchor that can find it again."""
    anchor, place = other.anchor, other.place
    if not (other.lost or other.gone):
        anchor = head.anchor(place.path, place.line, place.line)
    return other.model_copy(update={"anchor": anchor, "closed_context": ""})
