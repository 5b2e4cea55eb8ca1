"""Bringing what one review found into the ledger."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from reviewers.ledger import transitions
from reviewers.ledger.head import Head
from reviewers.ledger.matching import Known, Sighting, merge, pair_alarms, pair_repeats
from reviewers.ledger.model import Entry, Ledger, free_id, pack, rule_key, unpack
from reviewers.types.findings import ANALYZERS, Finding
from reviewers.types.report import Dropped
from reviewers.types.stages import Analysis, LensResults, ruled_out
from templates import phrase


@dataclass(frozen=True, slots=True)
class Outcome:
    ledger: Ledger
    dropped: tuple[Dropped, ...]


def follow(ledger: Ledger, head: Head) -> list[Known]:
    owners = defaultdict(set)
    for entry in ledger.entries:
        owners[entry.anchor.line].add(entry.anchor.owner)
    places = (head.follow(e, ledger.read, owners[e.anchor.line] - {""}) for e in ledger.entries)
    return [
        transitions.relocated(Known(entry, place), head)
        for entry, place in zip(ledger.entries, places, strict=True)
    ]


def reconcile(
    ledger: Ledger,
    known: Sequence[Known],
    head: Head,
    analysis: Analysis,
    reading: LensResults,
    is_new_code: Callable[[Finding], bool],
) -> Outcome:
    """`ledger` is already in this head's round, and `known` is its entries at this head."""
    analyzed = (
        f for f in analysis.findings if f.mandatory or head.rules.for_path(f.path).runs(ANALYZERS)
    )
    alarms, remarks = _sightings(head, analyzed), _sightings(head, reading.findings)

    entries, unknown = _analyzer_entries(known, alarms, head, analysis)
    fresh, merged = merge(unknown, remarks)
    current = [Known(entries.get(old.entry.id, old.entry), old.place) for old in known]
    repeated = pair_repeats(current, fresh, head.version, ruled_out(reading.rulings))
    entries |= _model_entries(known, [(e, fresh[at]) for at, e in repeated.items()], head, reading)

    earlier = [_in_round(entries[old.entry.id], old.entry, ledger.round) for old in known]
    new = [sighting for index, sighting in enumerate(fresh) if index not in repeated]
    said, unsaid = _worth_saying(new, earlier, ledger, head, is_new_code)
    dropped = (
        *_dropped([*merged, *(fresh[index] for index in repeated)], "said_already"),
        *_dropped(unsaid, "not_suggested"),
    )
    update = {
        "entries": (*earlier, *_entered(said, earlier, ledger.round, head)),
        "unsaid": pack(
            sorted({rule_key(s.finding, s.anchor) for s in unsaid if s.finding.lens == ANALYZERS})
        ),
    }
    return Outcome(ledger.model_copy(update=update), dropped)


def _analyzer_entries(
    known: Sequence[Known], alarms: Sequence[Sighting], head: Head, analysis: Analysis
) -> tuple[dict[str, Entry], list[Sighting]]:
    """The analyzers' entries after this review, by id, and the alarms that are none of them."""
    paired = pair_alarms(known, alarms)
    entries = {
        old.entry.id: transitions.sighted(old, alarms[paired[old.entry.id]], head)
        if old.entry.id in paired
        else transitions.unreported(old, head, analysis)
        for old in known
        if old.entry.finding.lens == ANALYZERS
    }
    taken = set(paired.values())
    return entries, [alarm for index, alarm in enumerate(alarms) if index not in taken]


def _model_entries(
    known: Sequence[Known],
    repeated: Iterable[tuple[Entry, Sighting]],
    head: Head,
    reading: LensResults,
) -> dict[str, Entry]:
    # A Suggestion does not confirm a serious finding.
    again = {e.id: new for e, new in repeated if new.finding.serious or not e.finding.serious}
    rulings = {ruling.finding_id: ruling for ruling in reading.rulings}
    return {
        old.entry.id: transitions.sighted(old, again[old.entry.id], head)
        if old.entry.id in again and not old.place.gone
        else transitions.ruled(old, head, rulings.get(old.entry.id))
        for old in known
        if old.entry.finding.lens != ANALYZERS
    }


def _sightings(head: Head, findings: Iterable[Finding]) -> list[Sighting]:
    unique = {
        (f.path, f.line, f.rule, f.message, f.secret): f
        for f in findings
        if f.mandatory or not head.ignores(f.path)
    }
    return [Sighting.at(head, finding) for finding in unique.values()]


def _in_round(entry: Entry, before: Entry, this_round: int) -> Entry:
    """Only a serious finding is announced again when it comes back."""
    news = entry.state != before.state and (entry.closed or entry.finding.serious)
    if news:
        return entry.having(round=this_round)
    return entry.having(round=0) if entry.state != before.state else entry


def _worth_saying(
    new: Sequence[Sighting],
    earlier: Sequence[Entry],
    ledger: Ledger,
    head: Head,
    is_new_code: Callable[[Finding], bool],
) -> tuple[list[Sighting], list[Sighting]]:
    """Said and unsaid. A Suggestion needs code that is new, and room under the cap."""
    room = head.rules.max_suggestions - sum(
        (e.finding.severity, e.state, e.round) == ("suggestion", "open", ledger.round)
        for e in earlier
    )
    passed_over = set(unpack(ledger.unsaid))
    said, unsaid = [], []
    for sighting in new:
        finding = sighting.finding
        if finding.serious:
            said.append(sighting)
        elif room > 0 and (
            rule_key(finding, sighting.anchor) not in passed_over
            if finding.lens == ANALYZERS
            else is_new_code(finding)
        ):
            said.append(sighting)
            room -= 1
        else:
            unsaid.append(sighting)
    return said, unsaid


def _entered(
    new: Iterable[Sighting], earlier: Sequence[Entry], this_round: int, head: Head
) -> Iterator[Entry]:
    ids = {entry.id for entry in earlier}
    ordinals = Counter(e.finding.severity for e in earlier if e.first_head == head.sha)
    for sighting in sorted(new, key=lambda s: (s.finding.rank, s.finding.path, s.finding.line)):
        finding = sighting.finding.model_copy(
            update={"id": free_id(sighting.finding, sighting.anchor, ids)}
        )
        ids.add(finding.id)
        ordinals[finding.severity] += 1
        yield Entry(
            finding=finding,
            first_head=head.sha,
            ordinal=ordinals[finding.severity],
            round=this_round,
            anchor=sighting.anchor,
            present_in=(head.version,),
        )


def _dropped(sightings: Iterable[Sighting], why: str) -> Iterator[Dropped]:
    reason = phrase("report/evidence.md", why)
    for f in (sighting.finding for sighting in sightings):
        yield Dropped(lens=f.lens, path=f.path, line=f.line, message=f.message, reason=reason)
