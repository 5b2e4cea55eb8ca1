"""The Ledger, as it is stored. It holds digests where it can, and never needs an old commit."""

import re
from base64 import urlsafe_b64encode
from collections.abc import Collection, Container, Iterable
from hashlib import blake2b
from itertools import count
from typing import Any, Literal, Self

from pydantic import Field

from reviewers.source.secrets import mask
from reviewers.types.findings import SEVERITIES, Finding
from reviewers.types.settings import Effort
from reviewers.types.values import Value
from templates import phrase

_TAG = 4


def tag(text: str) -> str:
    """Only long enough to tell nearby things apart. Spacing makes no difference."""
    data = "".join(text.split()).encode(errors="replace")
    return urlsafe_b64encode(blake2b(data, digest_size=3).digest()).decode()


def pack(tags: Iterable[str]) -> str:
    return "".join(tags)


def unpack(tags: str) -> list[str]:
    return [tags[start : start + _TAG] for start in range(0, len(tags), _TAG)]


State = Literal["open", "fixed", "no-longer-applicable", "tracked", "dismissed", "withdrawn"]

# Letters and digits take turns, so an id is never a word or a SHA. None looks like another.
_ID_ALPHABETS = ("abcdefghjkmnpqrstuvwxyz", "23456789") * 2 + ("abcdefghjkmnpqrstuvwxyz",)
_NUMBERED = re.compile(
    r"(?:(?:prior\s*:?\s*)?([0-9a-f]{7,40})\s+)?"
    rf"({'|'.join(SEVERITIES)})(?: issue)?\s*#?(\d{{1,6}})",
    re.IGNORECASE,
)
_PLACE = re.compile(r"(?:\./)?(.+?)(?::|#L)(\d{1,9})(?:-L?\d+)?")


class Anchor(Value):
    """Enough about a place in the code to know it again."""

    line: str = ""
    """The first line, whatever its spacing. Empty if the file had no such line."""
    span: str = ""
    """All of the lines, exactly."""
    length: int = 1
    before: str = ""
    after: str = ""
    """The nearest lines that are not blank."""
    owner: str = ""
    header: str = ""
    """The name of the function or class around it, and the line that has that name."""
    twins: int = 1
    nth: int = 0
    """How often its owner has this line, and which of them this is."""
    rivals: str = ""
    """Other owners in the file that have this line too."""
    copies: str = ""
    """Other changed files that have the header too or, with no owner, the line."""
    origin: str = ""
    """The file's path at the base. Empty if the change does not touch the file."""
    base: str = ""
    """The file at the base."""
    added: bool = False


class FixLocation(Value):
    """The code that a ruling of `fixed`, or a withdrawal, pointed to."""

    path: str
    line: int
    anchor: Anchor


class Entry(Value):
    finding: Finding
    """At its place in the last head, or its last known one."""
    state: State = "open"
    first_head: str
    ordinal: int
    """Its number among the findings of its severity at `first_head`."""
    by: str = ""
    reason: str = ""
    """Who settled it, and why."""
    evidence: str = ""
    """What the last review found of it."""
    round: int = 0
    """The round in which it came into its state."""
    anchor: Anchor = Anchor()
    lost: bool = False
    """Its line was not there at the last head."""
    moved_from: str = ""
    """Its earlier path, while it is at one that is reviewed less strictly."""
    present_in: tuple[str, ...] = ()
    """Versions of the code that are known to have the defect."""
    closed_look: str = ""
    """How its place looked when the code settled it. Empty if its lines were gone."""
    fix: FixLocation | None = Field(default=None, alias="cure")
    placeholder: bool = Field(default=False, alias="stand_in")
    """It stands for findings that were lost. It has no place, and only a person can settle it."""

    @property
    def id(self) -> str:
        return self.finding.id

    @property
    def closed(self) -> bool:
        """Settled by the code, which can bring it back."""
        return self.state in ("fixed", "no-longer-applicable")

    @property
    def waived(self) -> bool:
        """Settled in conversation: for good or, if withdrawn, while its `cure` is there."""
        return self.state in ("tracked", "dismissed", "withdrawn")

    def reopened(self) -> Self:
        return self.having(state="open", by="", reason="", fix=None)

    def having(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class FileRead(Value):
    """The version of one changed file that a model has read, and how closely."""

    base: str = ""
    blob: str = ""
    hunks: tuple[tuple[int, int, str], ...] = ()
    """Each one's first and last line at the base, and its fingerprint."""
    passages: str = ""
    """The added code, a few lines to a digest."""
    effort: Effort = "standard"
    lenses_off: tuple[str, ...] = ()
    lenses_added: tuple[str, ...] = ()
    due: bool = False
    """It had to be read again, and has not been."""


class Ledger(Value):
    version: int = 1
    head: str = ""
    base: str = ""
    """The last review's."""
    round: int = 0
    """Goes up with each new head."""
    entries: tuple[Entry, ...] = ()
    read: dict[str, FileRead] = {}
    read_head: str = ""
    """The last head that a model read."""
    asked: str = ""
    """The change at the last reading that finished."""
    summary: str = ""
    unsaid: str = ""
    """The analyzers' Suggestions that did not fit under the cap."""

    @property
    def open_blocking(self) -> tuple[Entry, ...]:
        return tuple(e for e in self.entries if e.state == "open" and e.finding.blocking)

    def get(self, finding_id: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.id == finding_id), None)

    def find(self, reference: str) -> list[Entry]:
        """What a person may mean by an id, `prior:14dbace critical 1`, `critical 1` or `path:line`.

        Settled findings count only when no open one matches.
        """
        found = self._matching(" ".join(reference.replace("`", " ").split()).strip("\"'[].,: "))
        found = found or self._matching(reference.strip("`\"', "))
        return [entry for entry in found if entry.state == "open"] or found

    def settle(
        self, finding_id: str, state: State, by: str, reason: str, fix: FixLocation | None = None
    ) -> Self:
        """Record that a finding is `dismissed`, `tracked` or `withdrawn`."""
        if (entry := self.get(finding_id)) is None:
            raise KeyError(f"the ledger has no finding {finding_id}")
        settled = entry.having(state=state, by=by, reason=mask(reason), round=self.round, fix=fix)
        if not settled.waived:
            raise ValueError(f"only a review can find that a finding is {state}")
        entries = tuple(settled if other is entry else other for other in self.entries)
        return self.model_copy(update={"entries": entries})

    def _matching(self, reference: str) -> list[Entry]:
        if entry := self.get(reference.lower().removeprefix("#")):
            return [entry]
        if numbered := _NUMBERED.fullmatch(reference):
            sha, severity, ordinal = (part.lower() for part in numbered.groups(""))
            return [
                entry
                for entry in self.entries
                if entry.first_head.startswith(sha)
                and (entry.finding.severity, entry.ordinal) == (severity, int(ordinal))
            ]
        if place := _PLACE.fullmatch(reference):
            path, line = place[1], int(place[2])
            here = [e for e in self.entries if e.finding.line <= line <= e.finding.last_line]
            exact = [entry for entry in here if entry.finding.path == path]
            return exact or [entry for entry in here if entry.finding.path.endswith(f"/{path}")]
        return []


class Related(Value):
    """Another unmerged pull request, whose code this change may bring too."""

    ledger: Ledger
    same_base: bool
    same_author: bool


def free_id(finding: Finding, anchor: Anchor, taken: Container[str]) -> str:
    """Drawn from the code, so that runs without a ledger agree too."""
    seed = f"{finding.path} {rule_key(finding, anchor)} {anchor.nth}"
    ids = (_spell(f"{seed} {attempt}") for attempt in count())
    return next(finding_id for finding_id in ids if finding_id not in taken)


def _spell(seed: str) -> str:
    data = blake2b(seed.encode(errors="replace"), digest_size=len(_ID_ALPHABETS)).digest()
    return "".join(
        letters[byte % len(letters)] for letters, byte in zip(_ID_ALPHABETS, data, strict=True)
    )


def rule_key(finding: Finding, anchor: Anchor) -> str:
    return tag(finding.rule + anchor.line)


def placeholder(head: str, count: int, beside: Collection[Entry] = ()) -> Entry:
    """For `count` findings that were open at `head`."""
    finding = Finding(
        severity="critical",
        lens="ally",
        path=".",
        line=0,
        message=phrase("report/evidence.md", "not_restored", head=head, count=count),
        blocking=True,
    )
    finding_id = free_id(finding, Anchor(line=head), {it.id for it in beside})
    earlier = sum((it.first_head, it.finding.severity) == (head, "critical") for it in beside)
    return Entry(
        finding=finding.model_copy(update={"id": finding_id}),
        first_head=head,
        ordinal=earlier + 1,
        placeholder=True,
    )
