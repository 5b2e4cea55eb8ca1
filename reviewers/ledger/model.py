"""The Ledger, as it is stored.

It holds digests instead of code, and never needs an old commit, which a force-push can remove.
"""

import re
from base64 import urlsafe_b64encode
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import count
from typing import Any, Literal, Self

from pydantic import Field

from reviewers.source.secrets import mask
from reviewers.types.findings import NO_FILE, SEVERITIES, Finding, Place
from reviewers.types.settings import Effort
from reviewers.types.values import Value
from templates import phrase

_TAG_LENGTH = 4
_REOPENED = {"state": "open", "by": "", "reason": "", "fix": None}

State = Literal["open", "fixed", "no-longer-applicable", "tracked", "dismissed", "withdrawn"]

# Letters and digits alternate, so an id is never a word or a SHA. Look-alikes are left out.
_ID_ALPHABETS = ("abcdefghjkmnpqrstuvwxyz", "23456789") * 2 + ("abcdefghjkmnpqrstuvwxyz",)
_NUMBERED = re.compile(
    r"(?:(?:prior\s*:?\s*)?([0-9a-f]{7,40})\s+)?"
    rf"({'|'.join(SEVERITIES)})(?: issue)?\s*#?(\d{{1,6}})",
    re.IGNORECASE,
)
_PATH_AND_LINE = re.compile(r"(?:\./)?(.+?)(?::|#L)(\d{1,9})(?:-L?\d+)?")


class Anchor(Value):
    """Digests of some lines and of their context, by which to find them in a later version."""

    line: str = ""
    """The tag of the first line. Empty if the file had no such line."""
    span: str = ""
    """A digest of all the lines, including their spacing."""
    length: int = 1
    before: str = ""
    after: str = ""
    """The tags of the nearest non-blank lines on each side."""
    owner: str = ""
    """The tag of the enclosing function's or class's name."""
    header: str = ""
    """The tag of the line that declares the owner."""
    duplicates: int = Field(default=1, alias="twins")
    nth: int = 0
    """How many equal lines the owner has, and which of them this is."""
    other_owners: str = Field(default="", alias="rivals")
    """Other owners in the file that have an equal line."""
    copies: str = ""
    """Other changed files that have the header too or, with no owner, the line."""
    origin: str = ""
    """The file's path at the base. Empty if the change does not touch the file."""
    base: str = ""
    """The start of the file's blob id at the base."""
    added: bool = False
    """Whether the change added the line."""


class FixLocation(Value):
    """The code that a model cited when it ruled a finding fixed, or withdrew it."""

    path: str
    line: int
    anchor: Anchor


class OtherPlace(Value):
    """A place of a finding besides its first. The fields are those of `Entry`."""

    place: Place
    anchor: Anchor = Anchor()
    lost: bool = False
    moved_from: str = ""
    closed_context: str = ""
    gone: bool = False
    """It is no longer part of the change. It is kept in case it comes back."""


class Entry(Value):
    finding: Finding
    """At its location in the last head, or its last known one."""
    state: State = "open"
    first_head: str
    ordinal: int
    """Its number among the findings of its severity at `first_head`."""
    by: str = ""
    reason: str = ""
    """Who settled it, and why."""
    reopened_by: str = ""
    """The maintainer who last asked to reopen it, whether or not it was settled then."""
    upheld_at: float = 0
    """When that was, by GitHub's clock. Of two copies of an entry, it tells which knows more."""
    evidence: str = ""
    """Why the last review left it in this state."""
    round: int = 0
    """The round in which it entered its state."""
    anchor: Anchor = Anchor()
    lost: bool = False
    """Its line was not found at the last head."""
    moved_from: str = ""
    """Its earlier path, while it is at one that is reviewed less strictly."""
    present_in: tuple[str, ...] = ()
    """Each `Head.version` that is known to have the defect."""
    closed_context: str = Field(default="", alias="closed_look")
    """A digest of the lines around it when it was closed. Empty if its own lines were gone."""
    fix: FixLocation | None = Field(default=None, alias="cure")
    placeholder: bool = Field(default=False, alias="stand_in")
    """It replaces findings that were lost. It has no location; only a person can settle it."""
    others: tuple[OtherPlace, ...] = ()
    """Those that are not gone are the finding's `also_at`."""
    group: str = ""
    """The id under which it is shown together with other repeats of its rule."""

    @property
    def id(self) -> str:
        return self.finding.id

    @property
    def closed(self) -> bool:
        """Settled by a review. It reopens if the defect comes back."""
        return self.state in ("fixed", "no-longer-applicable")

    @property
    def waived(self) -> bool:
        """Settled in conversation: permanently or, if withdrawn, while the code at `fix` stays."""
        return self.state in ("tracked", "dismissed", "withdrawn")

    @property
    def refutable(self) -> bool:
        """Whether a reply can get it withdrawn. A model does not decide in a maintainer's place."""
        reserved = self.placeholder or self.finding.needs_revoking or self.finding.mandatory
        return not (reserved or self.reopened_by or self.group)

    def by_place(self) -> list[Self]:
        """One entry for each place, so that each can be followed like a finding of its own."""
        places = tuple(other.place for other in self.others)
        first, *rest = self.finding.model_copy(update={"also_at": places}).by_place()
        entries = [self.having(finding=first, others=())]
        for finding, it in zip(rest, self.others, strict=True):
            own = it.model_dump(include={"lost", "moved_from", "closed_context"})
            entries.append(entries[0].having(finding=finding, anchor=it.anchor, **own))
        return entries

    def reopened(self) -> Self:
        return self.having(**_REOPENED)

    def having(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class FileRead(Value):
    """The version of one changed file that a model has read, and under which settings."""

    base: str = ""
    blob: str = ""
    hunks: tuple[tuple[int, int, str], ...] = ()
    """Each one's first and last line at the base, and its fingerprint."""
    passages: str = ""
    """Tags of the added code, one for every few lines."""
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
    """The `Head.change_digest` of the last model review that ended without a problem."""
    summary: str = ""
    omitted: str = Field(default="", alias="unsaid")
    """The `rule_key` of each analyzer Suggestion that did not fit under the cap."""

    @property
    def shown(self) -> list[Entry]:
        """The findings that people see and name: each group of repeats is one."""
        return [shown for shown, _ in _with_members(self.entries)]

    @property
    def open_blocking(self) -> tuple[Entry, ...]:
        return tuple(e for e in self.shown if e.state == "open" and e.finding.blocking)

    def may_block(self, commits: Container[str]) -> bool:
        """Whether a change with these commits has a blocked one, and not its known fix."""
        if self.head in commits:
            return bool(self.open_blocking)
        unsettled = (e for e in self.entries if e.finding.blocking and not e.waived)
        return any(entry.first_head in commits for entry in unsettled)

    def get(self, finding_id: str) -> Entry | None:
        return next((it for it in (*self.shown, *self.entries) if it.id == finding_id), None)

    def ids_under(self, finding_id: str) -> set[str]:
        """Of one entry, or of each that is shown under this id."""
        groups = (members for it, members in _with_members(self.entries) if it.id == finding_id)
        return {it.id for it in next(groups, ())} or {finding_id}

    def _changing(self, finding_id: str, **changes: Any) -> Self:
        ids = self.ids_under(finding_id)
        entries = (it.having(**changes) if it.id in ids else it for it in self.entries)
        return self.model_copy(update={"entries": tuple(entries)})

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
        if not entry.having(state=state).waived:
            raise ValueError(f"only a review can find that a finding is {state}")
        return self._changing(
            finding_id, state=state, by=by, reason=mask(reason), round=self.round, fix=fix
        )

    def reopen(self, finding_id: str, by: str, evidence: str) -> Self:
        return self._changing(
            finding_id, **_REOPENED, round=self.round, evidence=evidence, reopened_by=by
        )

    def uphold(self, finding_id: str, by: str, at: float) -> Self:
        """Record a request to reopen a finding, settled or not. Reports do not show it."""
        return self._changing(finding_id, reopened_by=by, upheld_at=at)

    def _matching(self, reference: str) -> list[Entry]:
        if entry := self.get(reference.lower().removeprefix("#")):
            return [entry]
        if numbered := _NUMBERED.fullmatch(reference):
            sha, severity, ordinal = (part.lower() for part in numbered.groups(""))
            return [
                entry
                for entry in self.shown
                if entry.first_head.startswith(sha)
                and (entry.finding.severity, entry.ordinal) == (severity, int(ordinal))
            ]
        if location := _PATH_AND_LINE.fullmatch(reference):
            path, line = location[1], int(location[2])
            here = [(entry, _paths_with_line(entry.finding, line)) for entry in self.entries]
            exact = [entry for entry, paths in here if path in paths]
            return exact or [e for e, paths in here if any(p.endswith(f"/{path}") for p in paths)]
        return []


def _with_members(entries: Sequence[Entry]) -> Iterator[tuple[Entry, Sequence[Entry]]]:
    """Each finding that is shown, and the entries that it stands for."""
    ids, groups = {entry.id for entry in entries}, defaultdict[str, list[Entry]](list)
    for entry in entries:
        # An inherited group may have the id of one of this ledger's entries.
        groups[entry.group if entry.group and entry.group not in ids else entry.id].append(entry)
    for group, members in groups.items():
        if members[0].id == group and len(members) == 1:
            yield members[0], members
        else:
            yield from _parts(group, members)


def _parts(group: str, members: Sequence[Entry]) -> Iterator[tuple[Entry, Sequence[Entry]]]:
    """The group's id names its open repeats or, once none is left, those that were settled last.

    Others that people settled are shown apart, and others that were fixed are not shown.
    """
    alike = defaultdict(list)
    for it in members:
        settled = () if it.state == "open" else (it.state, it.by, it.reason, it.round)
        alike[it.finding.rule, it.finding.severity, settled].append(it)
    first, *others = sorted(
        alike.values(),
        key=lambda its: (its[0].state != "open", -its[0].round, its[0].closed, -len(its)),
    )
    yield _as_one(first, group).having(ordinal=min(it.ordinal for it in members)), first
    yield from ((_as_one(its, its[0].id), its) for its in others if not its[0].closed)


def _as_one(members: Sequence[Entry], finding_id: str) -> Entry:
    """Copies of an earlier line go last, since a report lists only the first places."""
    originals = {it.finding.evidence: it.id for it in reversed(members)}
    first, *others = sorted(
        members, key=lambda it: (not it.finding.blocking, originals[it.finding.evidence] != it.id)
    )
    places = (Place(path=it.finding.path, line=it.finding.line) for it in others)
    finding = first.finding.with_places(places).model_copy(update={"id": finding_id})
    return first.having(finding=finding, round=max(it.round for it in members))


def _paths_with_line(finding: Finding, line: int) -> set[str]:
    return {it.path for it in finding.by_place() if it.line <= line <= it.last_line}


class Related(Value):
    """The ledger of another unmerged pull request, whose code this change may contain too."""

    ledger: Ledger
    same_base: bool
    same_author: bool


def placeholder(head: str, count: int, beside: Collection[Entry] = ()) -> Entry:
    """A blocking entry in place of `count` lost findings, so that losing them passes nothing."""
    finding = Finding(
        severity="critical",
        lens="ally",
        path=NO_FILE,
        line=0,
        message=phrase("report/evidence.md", "not_restored", head=head, count=count),
        blocking=True,
    )
    finding_id = Ids(beside).new(finding, Anchor(line=head))
    earlier = sum((it.first_head, it.finding.severity) == (head, "critical") for it in beside)
    return Entry(
        finding=finding.model_copy(update={"id": finding_id}),
        first_head=head,
        ordinal=earlier + 1,
        placeholder=True,
    )


class Ids:
    """Hands out ids. They are derived from the code, so that runs without a ledger agree."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.taken = {it for entry in entries for it in (entry.id, entry.group)}
        self._attempts: dict[str, Iterator[int]] = {}

    def new(self, finding: Finding, anchor: Anchor) -> str:
        seed = f"{finding.path} {rule_key(finding, anchor)} {anchor.nth}"
        ids = (_id_from(f"{seed} {it}") for it in self._attempts.setdefault(seed, count()))
        self.taken.add(finding_id := next(it for it in ids if it not in self.taken))
        return finding_id


def _id_from(seed: str) -> str:
    data = blake2b(seed.encode(errors="replace"), digest_size=len(_ID_ALPHABETS)).digest()
    return "".join(
        letters[byte % len(letters)] for letters, byte in zip(_ID_ALPHABETS, data, strict=True)
    )


def rule_key(finding: Finding, anchor: Anchor) -> str:
    """Identifies a rule's finding on a line, wherever the line moves."""
    return tag(finding.rule + anchor.line)


def tag(text: str) -> str:
    """A digest just long enough to tell nearby lines apart. It ignores spacing."""
    data = "".join(text.split()).encode(errors="replace")
    return urlsafe_b64encode(blake2b(data, digest_size=3).digest()).decode()


def pack(tags: Iterable[str]) -> str:
    return "".join(tags)


def unpack(tags: str) -> list[str]:
    return [tags[start : start + _TAG_LENGTH] for start in range(0, len(tags), _TAG_LENGTH)]
