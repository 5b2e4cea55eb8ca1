"""How one ledger entry changes state at a new head."""

from collections import defaultdict
from collections.abc import Sequence

from reviewers.ledger.head import Head
from reviewers.ledger.matching import Located, Occurrence
from reviewers.ledger.model import Entry, FixLocation, State
from reviewers.ledger.places import anchored, joined
from reviewers.source.paths import is_example, is_fixture, is_test
from reviewers.types.findings import ANALYZERS, Finding
from reviewers.types.stages import Analysis, Ruling
from templates import phrase

_VERSIONS_KEPT = 4
_MIN_SIMILARITY = 0.3
# Rules whose finding means that the rest of the file went unchecked.
_STOPS_ANALYSIS = ("/syntax", "conflicts/marker")


class Reported:
    """What the analyzers found at this head, by where it is."""

    def __init__(self, analysis: Analysis) -> None:
        self.failed = tuple(analysis.failed)
        self.at = defaultdict[tuple[str, str, int], list[Finding]](list)
        """By rule, path and line."""
        self.stops = defaultdict[str, set[str]](set)
        """By path, the rules that stopped its analysis."""
        for finding in analysis.findings:
            self.at[finding.rule, finding.path, finding.line].append(finding)
            if finding.rule.endswith(_STOPS_ANALYSIS):
                self.stops[finding.path].add(finding.rule)


def relocated(places: Sequence[Located], head: Head) -> Located:
    """The entry at its locations in this head, under the current settings.

    The place that keeps it open, or would reopen it, comes first, and so decides its state.
    """

    def is_settled(it: Located) -> tuple[bool, bool]:
        return bool(it.location.gone), not (it.entry.state == "open" or _is_reintroduced(it, head))

    first, *others = sorted((_relocated(it, head) for it in places), key=is_settled)
    return joined(first, others, head)


def _relocated(old: Located, head: Head) -> Located:
    entry, path, match = old.entry, old.location.path, old.location.match
    finding = _moved(entry.finding, path, match.line, whole=match.intact)
    if not match.intact or entry.state != "open":
        finding = finding.model_copy(update={"replacement": None})
    moved_from = head.moved_from(entry, path)
    finding = head.with_flags(finding, moved_from)
    entry = entry.having(finding=finding, lost=not match.found, moved_from=moved_from)
    if entry.state == "withdrawn" and match.found and not (entry.fix and head.has_fix(entry.fix)):
        entry = entry.having(state="open", fix=None)
    # Any other entry keeps its old anchor, by which a reverted fix is recognised.
    if match.intact and not old.location.gone and (_is_final(entry) or not _may_be_fixed(entry)):
        entry = entry.having(anchor=head.anchor(path, finding.line, finding.last_line))
    return Located(entry, old.location)


def needs_ruling(old: Located, head: Head, full: bool) -> bool:
    entry = old.entry
    if entry.finding.lens == ANALYZERS or not entry.finding.serious or old.location.gone:
        return False
    if entry.placeholder:
        return False
    changed = head.version not in entry.present_in
    return (entry.state == "open" or _is_reintroduced(old, head)) and (changed or full)


def reported(old: Located, occurrence: Occurrence, head: Head) -> Entry:
    """An analyzer or a lens reported it again."""
    entry, finding = old.entry, occurrence.finding
    if finding.commit:
        return (
            entry if entry.waived else entry.having(state="open", evidence=_evidence("unrevoked"))
        )
    by_analyzer = finding.lens == ANALYZERS
    if entry.finding.lens == ANALYZERS or entry.closed:
        kept = {"id": entry.id, "severity": entry.finding.severity, "lens": entry.finding.lens}
        entry = entry.having(
            finding=head.with_flags(finding.model_copy(update=kept), entry.moved_from)
        )
        entry = entry.having(anchor=occurrence.anchor, lost=False, others=())
    elif not old.location.match.found:
        entry = _anchored_at(entry, finding.path, finding.line, head)
    if entry.waived:
        return entry
    evidence = _evidence("reported", rule=finding.rule) if by_analyzer else _evidence("found_again")
    return _present(entry, head, evidence)


def would_lose_a_place(old: Located, occurrence: Occurrence, head: Head) -> bool:
    """Whether `reported` would move a serious finding off code that may still have the defect."""
    entry = old.entry
    if not entry.finding.serious or entry.waived:
        return False
    if entry.closed:
        return bool(entry.others) and _is_reintroduced(old, head)
    here = entry.finding.path, entry.anchor.owner
    return entry.lost and here != (occurrence.finding.path, occurrence.anchor.owner)


def unreported(old: Located, head: Head, analysis: Reported) -> Entry:
    """An analyzer's finding that it did not report this time."""
    entry, location, rule = old.entry, old.location, old.entry.finding.rule
    if entry.state != "open":
        return entry
    if entry.finding.mandatory:
        return _closed(old, "fixed", _evidence("not_reported", rule=rule))
    level = head.rules.level_of(rule)
    if level == "off" or (level == "suggestion" and entry.finding.serious):
        evidence = _evidence("switched_off") if level == "off" else _evidence("regraded", rule=rule)
        return _closed(old, "no-longer-applicable", evidence)
    if entry.finding.needs_revoking and not _is_exempt(old, head, analysis):
        return entry.having(evidence=_evidence("unrevoked"))
    # Code that was reverted, and not merged into the base, counts as fixed below.
    if location.gone and (location.gone != "left" or location.match.found):
        return _closed(old, "no-longer-applicable", _evidence(location.gone))
    unchecked_here = head.ignores(location.path) or not head.rules.for_path(location.path).runs(
        ANALYZERS
    )
    if entry.moved_from and (
        unchecked_here or (location.match.found and is_fixture(location.path))
    ):
        return entry.having(evidence=_evidence("out_of_review", path=entry.moved_from))
    idle = not head.analyzable and location.path not in head.files and not location.gone
    if idle or not head.rules.for_path(location.path).runs(ANALYZERS):
        return _closed(old, "no-longer-applicable", _evidence("switched_off"))
    alike = analysis.at[rule, location.path, location.match.line]
    if any(other.severity != entry.finding.severity for other in alike):
        return _closed(old, "no-longer-applicable", _evidence("regraded", rule=rule))
    unparsed = location.match.found and analysis.stops[location.path] - {rule}
    if rule.startswith(analysis.failed) or head.unreadable(location.path, rule) or unparsed:
        return entry.having(evidence=_evidence("unchecked", rule=rule))
    if head.version in entry.present_in:
        return _closed(old, "no-longer-applicable", _evidence("retired", rule=rule))
    return _closed(old, "fixed", _evidence("not_reported", rule=rule))


def after_ruling(old: Located, head: Head, ruling: Ruling | None) -> Entry:
    """A lens's finding that was not reported this time. Without a ruling it stays open."""
    entry, location = old.entry, old.location
    if entry.waived or (entry.closed and not _is_reintroduced(old, head)):
        return entry
    if location.gone:
        return _closed(old, "no-longer-applicable", _evidence(location.gone))
    unchanged = head.version in entry.present_in
    if ruling is None or (ruling.state == "fixed" and unchanged):
        evidence = _evidence("unchanged" if unchanged else "unruled")
        return entry.having(state="open", evidence=evidence, closed_context="", fix=None)
    if ruling.state == "still-present":
        if entry.lost and ruling.about in (None, entry.finding.places[0]):
            entry = _anchored_at(entry, ruling.path, ruling.line, head)
        return _present(entry, head, ruling.reason)
    anchor = head.anchor(ruling.path, ruling.line, ruling.line)
    fix = FixLocation(path=ruling.path, line=ruling.line, anchor=anchor) if anchor.line else None
    entry = _closed(old, entry.state if entry.closed else ruling.state, ruling.reason)
    # A ruling on unchanged code says that the finding was wrong, so that code must not reopen it.
    return entry.having(fix=fix, present_in=() if unchanged else entry.present_in)


def _is_exempt(old: Located, head: Head, analysis: Reported) -> bool:
    """Whether the settings now exclude a credential's file, or its line has a waiver."""
    entry, location = old.entry, old.location
    if entry.moved_from:
        return False
    if location.gone == "ignored" or not head.rules.for_path(location.path).runs(ANALYZERS):
        return True
    here = analysis.at[entry.finding.rule, location.path, location.match.line]
    lowered = any(entry.finding.secret in ("", it.secret) and not it.serious for it in here)
    return lowered and not is_test(location.path) and not is_example(location.path)


def _is_final(entry: Entry) -> bool:
    return entry.waived and entry.state != "withdrawn"


def _may_be_fixed(entry: Entry) -> bool:
    return entry.closed or entry.finding.serious


def _is_reintroduced(old: Located, head: Head) -> bool:
    """Whether the change that closed it seems to have been undone."""
    entry, match = old.entry, old.location.match
    if not entry.closed or old.location.gone or not match.intact:
        return False
    if head.version in entry.present_in:
        return True
    if not entry.closed_context:
        return match.in_owner or match.similarity >= _MIN_SIMILARITY
    as_it_was = match.similarity == 1 and match.context != entry.closed_context
    return as_it_was or (entry.fix is not None and not head.has_fix(entry.fix))


def _present(entry: Entry, head: Head, evidence: str) -> Entry:
    finding = entry.finding
    first, *later = dict.fromkeys((*entry.present_in, head.version))
    anchor = head.anchor(finding.path, finding.line, finding.last_line)
    return entry.having(
        state="open",
        evidence=evidence,
        anchor=entry.anchor if entry.lost else anchor,
        present_in=(first, *later[1 - _VERSIONS_KEPT :]),
        closed_context="",
        fix=None,
        others=tuple(anchored(other, head) for other in entry.others),
    )


def _closed(old: Located, state: State, evidence: str) -> Entry:
    context, *contexts = ("" if it.gone else it.match.context for it in (old.location, *old.others))
    others = tuple(
        other.model_copy(update={"closed_context": its})
        for other, its in zip(old.entry.others, contexts, strict=True)
    )
    finding = old.entry.finding.model_copy(update={"replacement": None})
    entry = old.entry.having(finding=finding, others=others, closed_context=context)
    return entry.having(state=state, evidence=evidence)


def _anchored_at(entry: Entry, path: str, line: int, head: Head) -> Entry:
    finding = head.with_flags(_moved(entry.finding, path, line, whole=False), entry.moved_from)
    return entry.having(finding=finding, anchor=head.anchor(path, line, line), lost=False)


def _moved(finding: Finding, path: str, line: int, whole: bool) -> Finding:
    end = line + finding.last_line - finding.line if whole and finding.end_line else None
    return finding.model_copy(update={"path": path, "line": line, "end_line": end})


def _evidence(what: str, **values: object) -> str:
    return phrase("report/evidence.md", what, **values)
