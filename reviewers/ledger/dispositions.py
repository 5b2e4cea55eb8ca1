"""Filling a report's findings, dispositions and settlements from the ledger."""

from reviewers.ledger.model import Entry, Ledger
from reviewers.types.report import Disposition, Report, Settlement
from reviewers.verdict import judged
from templates import phrase


def with_findings(report: Report, ledger: Ledger, before: Ledger) -> Report:
    """The report of the review that turned `before` into `ledger`, with its verdict."""
    earlier_ids = {entry.id for entry in before.shown}
    raised, prior = [], []
    for entry in ledger.shown:
        age = ledger.round - entry.round
        if entry.state == "open" and age == 0:
            raised.append(entry)
        elif entry.finding.serious and _is_listed(entry, age):
            prior.append(entry)
    raised.sort(key=lambda e: (e.finding.rank, e.first_head != report.head, e.ordinal))
    update = {
        "findings": tuple(entry.finding for entry in raised),
        "repeated": tuple(entry.id for entry in raised if entry.id in earlier_ids),
        "reopened": tuple(entry.id for entry in raised if entry.first_head != report.head),
        "dispositions": tuple(map(_disposition, prior)),
        **_settled(ledger),
    }
    return judged(report.model_copy(update=update))


def with_settlements(report: Report, ledger: Ledger, newer: Ledger) -> tuple[Report, Ledger]:
    """Apply what people decided in `newer` to a review's result, and derive the verdict again."""
    entries = {entry.id: entry for entry in ledger.entries}
    for theirs in (entry for entry in newer.entries if entry.waived):
        ours = entries.setdefault(theirs.id, theirs)
        # A review that knew of the settlement takes precedence: a withdrawal may have lapsed.
        knew = (ours.by, ours.reason) == (theirs.by, theirs.reason)
        if not knew or (ours.state != theirs.state and theirs.state != "withdrawn"):
            settled = theirs.model_dump(include={"state", "by", "reason"})
            entries[ours.id] = ours.having(**settled, fix=theirs.fix, round=ledger.round)
    for theirs in (entry for entry in newer.entries if entry.reopened_by and entry.id in entries):
        mark = theirs.model_dump(include={"reopened_by", "upheld_at"})
        entries[theirs.id] = entries[theirs.id].having(**mark)
    ledger = ledger.model_copy(update={"entries": tuple(entries.values())})

    shown = ledger.shown
    waived = {entry.id: entry for entry in shown if entry.waived}
    # Some of a group's places may have been settled.
    same_head = ledger.head == report.head
    groups = {it.id: it.finding for it in shown if it.group and it.state == "open" and same_head}
    listed = (*(prior.finding for prior in report.dispositions), *report.findings)
    tracked = (
        _disposition(waived[finding.id].having(finding=finding))
        for finding in listed
        if finding.serious and finding.id in waived and waived[finding.id].state == "tracked"
    )
    remaining = (
        prior.model_copy(update={"finding": groups.get(prior.finding.id, prior.finding)})
        for prior in report.dispositions
        if prior.finding.id not in waived
    )
    update = {
        "findings": tuple(groups.get(it.id, it) for it in report.findings if it.id not in waived),
        "dispositions": (*remaining, *tracked),
        **_settled(ledger),
    }
    overridden = report.verdict == "overridden"
    return judged(report.model_copy(update=update), overridden=overridden), ledger


def _is_listed(entry: Entry, age: int) -> bool:
    """Open ones always; settled ones in the first report after they were settled."""
    if entry.state == "tracked":
        return age <= 1
    return entry.state == "open" or (entry.closed and age == 0)


def _settled(ledger: Ledger) -> dict[str, object]:
    """The report's fields for what was settled in conversation, at this head or an earlier one."""
    settlements = tuple(
        Settlement(finding=entry.finding, state=entry.state, by=entry.by, reason=entry.reason)
        for entry in sorted(ledger.shown, key=lambda entry: entry.finding.rank)
        if entry.state == "dismissed" or entry.state == "tracked" or entry.state == "withdrawn"
    )
    dismissed = sum(it.state == "dismissed" and it.finding.blocking for it in settlements)
    return {"settlements": settlements, "dismissed": dismissed}


def _disposition(entry: Entry) -> Disposition:
    finding, evidence = entry.finding, entry.evidence
    if entry.state == "tracked":
        evidence = phrase("report/evidence.md", "tracked", by=entry.by, reason=entry.reason)
    elif entry.state == "fixed" and entry.fix:
        location = {"path": entry.fix.path, "line": entry.fix.line, "end_line": None}
        finding = finding.model_copy(update=location)
    return Disposition.model_validate(
        {
            "finding": finding,
            "first_head": entry.first_head,
            "ordinal": entry.ordinal,
            "state": "still-present" if entry.state == "open" else entry.state,
            "evidence": evidence,
        }
    )
