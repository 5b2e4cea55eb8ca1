"""The copy of a ledger's findings that a report holds, in case Ally's records are lost. Pure."""

import zlib
from base64 import b64decode, b64encode
from bisect import bisect_left
from collections.abc import Sequence

from app.github.markers import key_in, marker
from app.github.models import Comment, Identity, Review
from reviewers.ledger import Entry, Ledger, placeholder
from reviewers.source.secrets import masked

_KIND = "ledger"
# Of a report's 65,536. The rest is for people.
_MAX_CHARACTERS = 24_000
_MAX_TEXT = 600
_MAX_UNPACKED = 8_000_000


def backup_marker(ledger: Ledger) -> str:
    """Open findings come first, then settlements, then fixes, which a revert would undo."""
    wanted = (_shortened(it) for it in ledger.entries if it.finding.serious or it.waived)
    entries = sorted(
        wanted, key=lambda it: (it.closed, it.waived, not it.placeholder, it.finding.rank)
    )

    def packed(count: int) -> str:
        kept = entries[:count]
        if left_out := sum(it.state == "open" for it in entries[count:]):
            kept.append(placeholder(ledger.head, left_out, ledger.entries))
        copy = Ledger(head=ledger.head, base=ledger.base, round=ledger.round, entries=tuple(kept))
        text = copy.model_dump_json(exclude_defaults=True)
        return b64encode(zlib.compress(text.encode())).decode()

    if len(text := packed(len(entries))) > _MAX_CHARACTERS:
        counts = range(1, len(entries))
        text = packed(bisect_left(counts, True, key=lambda it: len(packed(it)) > _MAX_CHARACTERS))
    return marker(_KIND, text)


def last_backup(
    writings: Sequence[Comment | Review], identity: Identity
) -> tuple[Comment | Review, Ledger] | None:
    """The newest of the App's own writings that holds a copy, unless that copy is damaged."""
    for writing in reversed(writings):
        if packed := key_in(writing, _KIND, identity):
            try:
                text = zlib.decompressobj().decompress(b64decode(packed), _MAX_UNPACKED)
                return writing, Ledger.model_validate_json(text)
            except (ValueError, zlib.error):
                return None
    return None


def restored(stored: Ledger, copy: Ledger) -> Ledger:
    """Every finding of both, in the state that the later one gives it."""
    older, newer = sorted((copy, stored), key=lambda it: it.round)
    ids = {it.id for it in newer.entries}
    entries = (*newer.entries, *(it for it in older.entries if it.id not in ids))
    return newer.model_copy(update={"entries": entries})


def with_reopenings(ledger: Ledger, other: Ledger) -> Ledger:
    """`ledger` with the reopenings that only `other` knows of."""
    theirs = {it.id: it for it in other.entries}

    def updated(entry: Entry) -> Entry:
        known = theirs.get(entry.id, entry)
        if known.upheld_at <= entry.upheld_at:
            return entry
        if entry.waived and not known.waived:
            entry = entry.reopened().having(round=ledger.round)
        return entry.having(reopened_by=known.reopened_by, upheld_at=known.upheld_at)

    return ledger.model_copy(update={"entries": tuple(map(updated, ledger.entries))})


def body_with_reopenings(
    posted: Sequence[Review], identity: Identity, ledger: Ledger
) -> tuple[int, str] | None:
    """The id and new text of the report that holds the copy, if it lacks one of `ledger`'s."""
    if any(it.upheld_at for it in ledger.entries) and (backup := last_backup(posted, identity)):
        report, copy = backup
        if (updated := with_reopenings(copy, ledger)) != copy:
            old = marker(_KIND, key_in(report, _KIND, identity) or "")
            return report.id, report.body.replace(old, backup_marker(updated))
    return None


def _shortened(entry: Entry) -> Entry:
    """Masked before it is cut, since half a secret is no longer recognised."""
    finding = masked(entry.finding)
    names = "message", "why_blocking", "remedy", "evidence"
    texts = {name: getattr(finding, name)[:_MAX_TEXT] for name in names}
    finding = finding.model_copy(update=texts | {"replacement": None})
    return entry.having(finding=finding, evidence="")
