"""What becomes of one earlier finding at a new head."""

from reviewers.ledger.head import Head
from reviewers.ledger.matching import Known, Sighting
from reviewers.ledger.model import Entry, FixLocation, State
from reviewers.source.paths import is_example, is_fixture, is_test
from reviewers.types.findings import ANALYZERS, Finding
from reviewers.types.stages import Analysis, Ruling
from templates import phrase

_VERSIONS_KEPT = 4
_SAME_PLACE = 0.3
# Rules whose finding means that the rest of the file went unchecked.
_STOPS_ANALYSIS = ("/syntax", "conflicts/marker")


def relocated(old: Known, head: Head) -> Known:
    """The entry at its place in this head, graded by today's rules."""
    entry, path, spot = old.entry, old.place.path, old.place.spot
    finding = _moved(entry.finding, path, spot.line, whole=spot.intact)
    if not spot.intact or entry.state != "open":
        finding = finding.model_copy(update={"replacement": None})
    moved_from = head.moved_from(entry, path)
    finding = head.graded(finding, moved_from)
    entry = entry.having(finding=finding, lost=not spot.found, moved_from=moved_from)
    if entry.state == "withdrawn" and spot.found and not (entry.fix and head.holds(entry.fix)):
        entry = entry.having(state="open", fix=None)
    # An anchor that may have to recognise a reverted fix keeps the look of the defect.
    if spot.intact and not old.place.gone and (_is_final(entry) or not _may_be_fixed(entry)):
        entry = entry.having(anchor=head.anchor(path, finding.line, finding.last_line))
    return Known(entry, old.place)


def needs_ruling(old: Known, head: Head, full: bool) -> bool:
    entry = old.entry
    if entry.finding.lens == ANALYZERS or not entry.finding.serious or old.place.gone:
        return False
    if entry.placeholder:
        return False
    changed = head.version not in entry.present_in
    return (entry.state == "open" or _is_back(old, head)) and (changed or full)


def sighted(old: Known, sighting: Sighting, head: Head) -> Entry:
    """A source reported it again."""
    entry, finding = old.entry, sighting.finding
    if finding.commit:
        return entry if entry.waived else entry.having(state="open", evidence=_say("unrevoked"))
    by_analyzer = finding.lens == ANALYZERS
    if entry.finding.lens == ANALYZERS or entry.closed:
        kept = {"id": entry.id, "severity": entry.finding.severity, "lens": entry.finding.lens}
        entry = entry.having(finding=head.graded(finding.model_copy(update=kept), entry.moved_from))
        entry = entry.having(anchor=sighting.anchor, lost=False)
    elif not old.place.spot.found:
        entry = _placed(entry, finding.path, finding.line, head)
    if entry.waived:
        return entry
    evidence = _say("reported", rule=finding.rule) if by_analyzer else _say("found_again")
    return _present(entry, head, evidence)


def unreported(old: Known, head: Head, analysis: Analysis) -> Entry:
    """An analyzer's finding that it did not report this time."""
    entry, place, rule = old.entry, old.place, old.entry.finding.rule
    if entry.state != "open":
        return entry
    if entry.finding.mandatory:
        return _closed(old, "fixed", _say("not_reported", rule=rule))
    if entry.finding.needs_revoking and not _is_excused(old, head, analysis):
        return entry.having(evidence=_say("unrevoked"))
    # Taking a change back is a way to fix it.
    if place.gone and (place.gone != "left" or place.spot.found):
        return _closed(old, "no-longer-applicable", _say(place.gone))
    unchecked_here = head.ignores(place.path) or not head.rules.for_path(place.path).runs(ANALYZERS)
    if entry.moved_from and (unchecked_here or (place.spot.found and is_fixture(place.path))):
        return entry.having(evidence=_say("out_of_review", path=entry.moved_from))
    idle = not head.analyzable and place.path not in head.files and not place.gone
    if idle or not head.rules.for_path(place.path).runs(ANALYZERS):
        return _closed(old, "no-longer-applicable", _say("switched_off"))
    others = [other for other in analysis.findings if other.path == place.path]
    alike = (other for other in others if (other.rule, other.line) == (rule, place.spot.line))
    if any(other.severity != entry.finding.severity for other in alike):
        return _closed(old, "no-longer-applicable", _say("regraded", rule=rule))
    unparsed = place.spot.found and any(
        other.rule.endswith(_STOPS_ANALYSIS) and other.rule != rule for other in others
    )
    if rule.startswith(tuple(analysis.failed)) or head.unreadable(place.path, rule) or unparsed:
        return entry.having(evidence=_say("unchecked", rule=rule))
    if head.version in entry.present_in:
        return _closed(old, "no-longer-applicable", _say("retired", rule=rule))
    return _closed(old, "fixed", _say("not_reported", rule=rule))


def ruled(old: Known, head: Head, ruling: Ruling | None) -> Entry:
    """A model's finding that no source reported this time."""
    entry, place = old.entry, old.place
    if entry.waived or (entry.closed and not _is_back(old, head)):
        return entry
    if place.gone:
        return _closed(old, "no-longer-applicable", _say(place.gone))
    unchanged = head.version in entry.present_in
    if ruling is None or (ruling.state == "fixed" and unchanged):
        evidence = _say("unchanged" if unchanged else "unruled")
        return entry.having(state="open", evidence=evidence, closed_look="", fix=None)
    if ruling.state == "still-present":
        lost = not place.spot.found
        entry = _placed(entry, ruling.path, ruling.line, head) if lost else entry
        return _present(entry, head, ruling.reason)
    anchor = head.anchor(ruling.path, ruling.line, ruling.line)
    fix = FixLocation(path=ruling.path, line=ruling.line, anchor=anchor) if anchor.line else None
    entry = _closed(old, entry.state if entry.closed else ruling.state, ruling.reason)
    # A ruling on unchanged code corrects the finding, so that code must not bring it back.
    return entry.having(fix=fix, present_in=() if unchanged else entry.present_in)


def _is_excused(old: Known, head: Head, analysis: Analysis) -> bool:
    """Whether the settings now leave a credential's file out, or a waiver at its line lowers it."""
    entry, place = old.entry, old.place
    if entry.moved_from:
        return False
    if place.gone == "ignored" or not head.rules.for_path(place.path).runs(ANALYZERS):
        return True
    same = (it for it in analysis.findings if entry.finding.secret in ("", it.secret))
    here = (entry.finding.rule, place.path, place.spot.line)
    lowered = any((it.rule, it.path, it.line) == here and not it.serious for it in same)
    return lowered and not is_test(place.path) and not is_example(place.path)


def _is_final(entry: Entry) -> bool:
    return entry.waived and entry.state != "withdrawn"


def _may_be_fixed(entry: Entry) -> bool:
    return entry.closed or entry.finding.serious


def _is_back(old: Known, head: Head) -> bool:
    """Whether what closed it seems to have been undone."""
    entry, spot = old.entry, old.place.spot
    if not entry.closed or old.place.gone or not spot.intact:
        return False
    if head.version in entry.present_in:
        return True
    if not entry.closed_look:
        return spot.at_home or spot.likeness >= _SAME_PLACE
    as_it_was = spot.likeness == 1 and spot.look != entry.closed_look
    return as_it_was or (entry.fix is not None and not head.holds(entry.fix))


def _present(entry: Entry, head: Head, evidence: str) -> Entry:
    finding = entry.finding
    first, *later = dict.fromkeys((*entry.present_in, head.version))
    return entry.having(
        state="open",
        evidence=evidence,
        anchor=head.anchor(finding.path, finding.line, finding.last_line),
        present_in=(first, *later[1 - _VERSIONS_KEPT :]),
        closed_look="",
        fix=None,
    )


def _closed(old: Known, state: State, evidence: str) -> Entry:
    look = "" if old.place.gone else old.place.spot.look
    finding = old.entry.finding.model_copy(update={"replacement": None})
    return old.entry.having(finding=finding, state=state, evidence=evidence, closed_look=look)


def _placed(entry: Entry, path: str, line: int, head: Head) -> Entry:
    finding = head.graded(_moved(entry.finding, path, line, whole=False), entry.moved_from)
    return entry.having(finding=finding, anchor=head.anchor(path, line, line), lost=False)


def _moved(finding: Finding, path: str, line: int, whole: bool) -> Finding:
    end = line + finding.last_line - finding.line if whole and finding.end_line else None
    return finding.model_copy(update={"path": path, "line": line, "end_line": end})


def _say(what: str, **values: object) -> str:
    return phrase("report/evidence.md", what, **values)
