"""The head under review, as far as the ledger needs it: where each earlier finding is now."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from reviewers.change import Change
from reviewers.findings import ANALYZERS, Finding
from reviewers.git.repository import Repository, split_lines
from reviewers.ledger.anchors import ALIKE, Source, Spot
from reviewers.ledger.digests import digest, pack, tag, unpack
from reviewers.ledger.model import Anchor, Cure, Entry, Ledger
from reviewers.scope import Scope, is_ignored
from reviewers.settings import ReviewRules
from reviewers.verdict import blocks

Gone = Literal["deleted", "left", "ignored"]


@dataclass(frozen=True, slots=True)
class Place:
    path: str
    spot: Spot
    gone: Gone | None = None
    """Why it is no longer this change's concern, whatever anyone rules."""


class Head:
    def __init__(self, change: Change, shown: Change, scope: Scope, rules: ReviewRules) -> None:
        """`shown` is the diff that comments attach to, which may hold more than `change`."""
        self.sha = change.head
        self.rules = rules
        self.scope = scope
        self.analyzable = tuple(f for f in scope.files if rules.for_path(f.path).runs(ANALYZERS))
        self.files = {file.path: file for file in change.files}
        self.change_digest = digest(sorted((f.path, f.old_blob, f.new_blob) for f in change.files))
        self.version = digest(change.base, self.change_digest)[:8]
        """The same for two heads with the same code on the same base."""
        self._shown = {file.path: file for file in shown.files}
        self._renamed = {f.old_path: f.path for f in change.files if f.status == "renamed"}
        self._in_scope = {file.path for file in scope.files} | set(scope.oversized)
        self._sources: dict[str, Source] = {}
        self._existing: set[str] = set()

    async def load(self, repo: Repository, paths: Iterable[str]) -> None:
        """Every other method sees only the files that were loaded."""
        wanted = set(paths) - self._existing
        self._existing |= (await repo.lookup(self.sha, wanted)).keys()
        for path, text in (await repo.texts(self.sha, wanted)).items():
            self._sources[path] = Source(split_lines(text))

    def paths_for(self, ledger: Ledger) -> set[str]:
        """What `follow` may look at."""
        paths = {self._renamed.get(e.cure.path, e.cure.path) for e in ledger.entries if e.cure}
        for entry in ledger.entries:
            paths |= {self._own_path(entry), *self._other_paths(entry, ledger.read)}
        return paths

    def ignores(self, path: str) -> bool:
        return path not in self._in_scope and is_ignored(self.rules, path)

    def unreadable(self, path: str) -> bool:
        return path in self.files and (path not in self._in_scope or path in self.scope.oversized)

    def graded(self, finding: Finding) -> Finding:
        """With `blocking` and `on_diff` as they are at this head."""
        file = self._shown.get(finding.path)
        block_on = self.rules.for_path(finding.path).block_on
        return finding.model_copy(
            update={
                "blocking": blocks(finding.severity, block_on),
                "on_diff": bool(file and file.shows(finding.line, finding.last_line)),
            }
        )

    def anchor(self, path: str, first: int, last: int) -> Anchor:
        source, file = self._sources.get(path), self.files.get(path)
        anchor = source.anchor(first, last) if source else Anchor()
        if file is None:
            return anchor
        holders = self._paths_by_added_line.get(anchor.line, set())
        return anchor.model_copy(
            update={
                "copies": pack(map(tag, sorted(holders - {path}))),
                "origin": file.old_path,
                "base": (file.old_blob or "")[:8],
                "added": path in holders and file.shows(first, first),
            }
        )

    def holds(self, cure: Cure) -> bool:
        source = self._sources.get(self._renamed.get(cure.path, cure.path))
        return bool(source and source.locate(cure.anchor, cure.line).intact)

    def follow(self, entry: Entry, known_paths: Collection[str]) -> Place:
        anchor, path = entry.anchor, self._own_path(entry)
        source = self._sources.get(path)
        if not anchor.line:  # It is about a file as a whole, such as a deleted one.
            bare = not (source and source.lines)
            spot = Spot(entry.finding.line, bare, bare, float(bare), "bare" if bare else "")
        elif source:
            spot = source.locate(anchor, entry.finding.line)
        else:
            spot = Spot(entry.finding.line)
        if not spot.found and (moved := self._moved(entry, known_paths, vanished=not source)):
            path, spot = moved
        return Place(path, spot, self._gone(anchor, path, spot))

    def _own_path(self, entry: Entry) -> str:
        path, origin = entry.finding.path, entry.anchor.origin
        if self._has(path):
            return path
        candidates = (self._renamed.get(path), self._renamed.get(origin), origin)
        return next((other for other in candidates if other and self._has(other)), path)

    def _has(self, path: str) -> bool:
        return path in self.files and self.files[path].status != "deleted"

    def _other_paths(self, entry: Entry, known_paths: Collection[str]) -> list[str]:
        """Files that its code may have moved to."""
        own = self._own_path(entry)
        paths = set(self._paths_by_added_line.get(entry.anchor.line, ()))
        if entry.finding.lens != ANALYZERS and entry.anchor.origin and not self._has(own):
            added = (file.path for file in self.scope.files if file.status == "added")
            paths.update(path for path in added if path not in known_paths)
        had_it = unpack(entry.anchor.copies)
        return sorted(path for path in paths - {own} if tag(path) not in had_it)

    def _moved(
        self, entry: Entry, known_paths: Collection[str], vanished: bool
    ) -> tuple[str, Spot] | None:
        spots = (
            (path, self._sources[path].locate(entry.anchor, entry.finding.line))
            for path in self._other_paths(entry, known_paths)
            if path in self._sources
        )
        best = max(spots, key=lambda pair: (pair[1].found, pair[1].likeness), default=None)
        if best is None:
            return None
        found, alike = best[1].found, best[1].likeness >= ALIKE
        return best if ((found or alike) if vanished else (found and alike)) else None

    def _gone(self, anchor: Anchor, path: str, spot: Spot) -> Gone | None:
        file = self.files.get(path)
        if self.ignores(path):
            return "ignored"
        if anchor.line and path not in self._existing:
            return "deleted"
        if file is None:
            return "left" if anchor.origin or not self._in_scope else None
        on_new_base = (file.old_blob or "")[:8] != anchor.base
        now_in_base = anchor.added and on_new_base and spot.intact and bool(file.hunks)
        return "left" if now_in_base and spot.line not in file.added_lines else None

    @cached_property
    def _paths_by_added_line(self) -> dict[str, set[str]]:
        paths = defaultdict(set)
        for file in self.scope.files:
            for hunk in file.hunks:
                for line in hunk.lines:
                    if line.mark == "+" and line.text.strip():
                        paths[tag(line.text)].add(file.path)
        return dict(paths)
