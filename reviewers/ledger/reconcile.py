"""Updating the ledger with what one review found."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from reviewers.ledger import transitions
from reviewers.ledger.groups import first_of_group
from reviewers.ledger.head import Head
from reviewers.ledger.matching import (
    Located,
    Occurrence,
    match_diagnostics,
    match_judged,
    match_repeats,
    merge,
)
from reviewers.ledger.model import Entry, Ids, Ledger, pack, rule_key, unpack
from reviewers.ledger.places import with_places
from reviewers.types.findings import ANALYZERS, Finding
from reviewers.types.report import Dropped
from reviewers.types.stages import Analysis, LensResults, Ruling, ruled_out
from templates import phrase


def locate_entries(ledger: Ledger, head: Head) -> list[Located]:
    entries = [entry.by_place() for entry in ledger.entries]
    owners = defaultdict(set)
    for place in (place for places in entries for place in places):
        owners[place.anchor.line].add(place.anchor.owner)
    named = {line: frozenset(its - {""}) for line, its in owners.items()}

    def locate(places: Sequence[Entry]) -> list[Located]:
        found = [
            Located(place, location)
            for place in places
            for location in head.locate(place, ledger.read, named[place.anchor.line])
        ]
        if len(found) == len(places):
            return found
        # A place that was in doubt at the last head too has its second location already.
        return list({(it.location.path, it.location.match.line): it for it in found}.values())

    return [transitions.relocated(locate(places), head) for places in entries]


def reconcile(
    ledger: Ledger,
    located: Sequence[Located],
    head: Head,
    analysis: Analysis,
    reading: LensResults,
    is_new_code: Callable[[Finding], bool],
) -> tuple[Ledger, tuple[Dropped, ...]]:
    """The next ledger, and the findings that are not published.

    `ledger` is already in this head's round, and `located` has its entries at this head.
    """
    analyzed = (
        f for f in analysis.findings if f.mandatory or head.rules.for_path(f.path).runs(ANALYZERS)
    )
    diagnostics = _occurrences(head, analyzed)
    entries, unknown = _analyzer_entries(located, diagnostics, head, analysis)
    current = [replace(old, entry=entries.get(old.entry.id, old.entry)) for old in located]

    named = _occurrences(head, reading.repeats)
    judged = match_judged(current, named)
    unnamed = (
        it.finding.model_copy(update={"id": ""}) for at, it in enumerate(named) if at not in judged
    )
    unmatched, duplicates = merge(unknown, _occurrences(head, (*reading.findings, *unnamed)))
    repeated = match_repeats(current, unmatched, head.version, ruled_out(reading.rulings))
    repeats = [(entry, named[index]) for index, entry in judged.items()]
    repeats += [(entry, unmatched[index]) for index, entry in repeated.items()]
    entries |= _model_entries(located, repeats, head, reading)

    earlier = [_with_round(entries[old.entry.id], old.entry, ledger.round) for old in located]
    new = [occurrence for index, occurrence in enumerate(unmatched) if index not in repeated]
    shown, omitted = _choose(new, earlier, ledger, head, is_new_code)
    dropped = (
        *_dropped([*duplicates, *(occurrence for _, occurrence in repeats)], "duplicate"),
        *_dropped(omitted, "not_suggested"),
    )
    keys = {rule_key(it.finding, it.anchor) for it in omitted if it.finding.lens == ANALYZERS}
    update = {
        "entries": (*earlier, *_new_entries(shown, earlier, ledger.round, head)),
        "omitted": pack(sorted(keys)),
    }
    return ledger.model_copy(update=update), dropped


def _analyzer_entries(
    located: Sequence[Located], diagnostics: Sequence[Occurrence], head: Head, analysis: Analysis
) -> tuple[dict[str, Entry], list[Occurrence]]:
    """The analyzers' entries after this review, by id, and the diagnostics that match none."""
    paired = match_diagnostics(located, diagnostics)
    reported = transitions.Reported(analysis)
    entries = {
        old.entry.id: transitions.reported(old, diagnostics[paired[old.entry.id]], head)
        if old.entry.id in paired
        else transitions.unreported(old, head, reported)
        for old in located
        if old.entry.finding.lens == ANALYZERS
    }
    taken = set(paired.values())
    return entries, [it for index, it in enumerate(diagnostics) if index not in taken]


def _model_entries(
    located: Sequence[Located],
    repeated: Iterable[tuple[Entry, Occurrence]],
    head: Head,
    reading: LensResults,
) -> dict[str, Entry]:
    again = defaultdict(list)
    for entry, new in repeated:
        # A Suggestion does not confirm a serious finding.
        if new.finding.serious or not entry.finding.serious:
            again[entry.id].append(new)
    rulings = {ruling.finding_id: ruling for ruling in reading.rulings}
    return {
        old.entry.id: _model_entry(old, again[old.entry.id], rulings.get(old.entry.id), head)
        for old in located
        if old.entry.finding.lens != ANALYZERS
    }


def _model_entry(
    old: Located, again: Sequence[Occurrence], ruling: Ruling | None, head: Head
) -> Entry:
    """An open finding that is reported again somewhere else gains that place."""
    stays = ruling.state == "still-present" if ruling else False
    if again and not ruling:
        stays = transitions.would_lose_a_place(old, again[0], head)
    if again and not old.location.gone and not stays:
        entry = transitions.reported(old, again[0], head)
    else:
        entry = transitions.after_ruling(old, head, ruling)
    places = (place for new in again for place in new.finding.places)
    return with_places(entry, head, places if entry.state == "open" else ())


def _occurrences(head: Head, findings: Iterable[Finding]) -> list[Occurrence]:
    unique = {
        (f.path, f.line, f.rule, f.message, f.secret): f
        for f in findings
        if f.mandatory or not head.ignores(f.path)
    }
    return [Occurrence.at(head, finding) for finding in unique.values()]


def _with_round(entry: Entry, before: Entry, this_round: int) -> Entry:
    """Only a serious finding is announced again when it comes back."""
    announce = entry.state != before.state and (entry.closed or entry.finding.serious)
    if announce:
        return entry.having(round=this_round)
    return entry.having(round=0) if entry.state != before.state else entry


def _choose(
    new: Sequence[Occurrence],
    earlier: Sequence[Entry],
    ledger: Ledger,
    head: Head,
    is_new_code: Callable[[Finding], bool],
) -> tuple[list[Occurrence], list[Occurrence]]:
    """Shown and omitted. A Suggestion is shown only on new code; an analyzer's, up to the cap."""
    room = head.rules.max_suggestions - sum(
        (e.finding.severity, e.state, e.round) == ("suggestion", "open", ledger.round)
        for e in earlier
    )
    passed_over = set(unpack(ledger.omitted))
    shown, omitted = [], []
    for occurrence in new:
        finding = occurrence.finding
        if finding.serious:
            shown.append(occurrence)
        elif (
            room > 0 and rule_key(finding, occurrence.anchor) not in passed_over
            if finding.lens == ANALYZERS
            else any(map(is_new_code, finding.by_place()))
        ):
            shown.append(occurrence)
            room -= 1
        else:
            omitted.append(occurrence)
    return shown, omitted


def _reading_order(occurrence: Occurrence) -> tuple[int, int, str, int]:
    """A model's findings keep the judge's order. An analyzer's come before them, being certain,
    unless they are Suggestions."""
    finding = occurrence.finding
    if finding.lens != ANALYZERS:
        return finding.rank, 0, "", 0
    return finding.rank, -1 if finding.serious else 1, finding.path, finding.line


def _new_entries(
    new: Iterable[Occurrence], earlier: Sequence[Entry], this_round: int, head: Head
) -> Iterator[Entry]:
    ids = Ids(earlier)
    ordinals = Counter(e.finding.severity for e in earlier if e.first_head == head.sha)
    in_order = sorted(new, key=_reading_order)
    firsts = first_of_group([it.finding for it in in_order])
    groups = {
        index: ids.new(it.finding, it.anchor)
        for index, it in enumerate(in_order)
        if firsts.get(index) == index
    }
    # A group has its first repeat's ordinal, so the others are numbered after all that is shown.
    for index in sorted(range(len(in_order)), key=lambda at: firsts.get(at, at) != at):
        occurrence = in_order[index]
        finding_id = ids.new(occurrence.finding, occurrence.anchor)
        finding = occurrence.finding.model_copy(update={"id": finding_id})
        ordinals[finding.severity] += 1
        entry = Entry(
            finding=finding,
            first_head=head.sha,
            ordinal=ordinals[finding.severity],
            round=this_round,
            anchor=occurrence.anchor,
            present_in=(head.version,),
            group=groups[firsts[index]] if index in firsts else "",
        )
        yield with_places(entry, head, finding.also_at)


def _dropped(occurrences: Iterable[Occurrence], why: str) -> Iterator[Dropped]:
    reason = phrase("report/evidence.md", why)
    for f in (occurrence.finding for occurrence in occurrences):
        yield Dropped(lens=f.lens, path=f.path, line=f.line, message=f.message, reason=reason)
