"""One blocking finding in place of several that were lost, so that their loss passes nothing."""

from collections.abc import Collection

from reviewers.ledger.matching import Sighting
from reviewers.ledger.model import Anchor, Entry
from reviewers.ledger.reconcile import free_id
from reviewers.types.findings import Finding
from templates import phrase


def stand_in(head: str, count: int, beside: Collection[Entry] = ()) -> Entry:
    """For `count` findings that were open at `head`."""
    finding = Finding(
        severity="critical",
        lens="ally",
        path=".",
        line=0,
        message=phrase("report/evidence.md", "not_restored", head=head, count=count),
        blocking=True,
    )
    finding_id = free_id(Sighting(finding, Anchor(line=head)), {it.id for it in beside})
    earlier = sum((it.first_head, it.finding.severity) == (head, "critical") for it in beside)
    return Entry(
        finding=finding.model_copy(update={"id": finding_id}),
        first_head=head,
        ordinal=earlier + 1,
        stand_in=True,
    )
