"""The head under review, as far as the ledger needs it: where each earlier finding is now."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from heapq import nsmallest
from operator import gt
from typing import Literal

from reviewers.git.repository import Repository, decode
from reviewers.ledger.anchors import ALIKE, Source, Spot
from reviewers.ledger.model import Anchor, Entry, FixLocation, Ledger, pack, tag, unpack
from reviewers.source.paths import is_fixture
from reviewers.source.scope import Scope, is_ignored
from reviewers.types.change import Change
from reviewers.types.findings import ANALYZERS, Finding
from reviewers.types.settings import ReviewRules
from reviewers.types.values import digest

Gone = Literal["deleted", "left", "ignored"]
_MAX_HOLDERS = 16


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
        self.screened = {
            it.path: self.files[it.path]
            for it in scope.skipped
            if it.reason in ("data", "lockfile", "generated")
            and self.files[it.path].content == "text"
            and rules.for_path(it.path).runs(ANALYZERS)
        }
        """Out of scope, but searched for secrets."""
        self.change_digest = digest(sorted((f.path, f.old_blob, f.new_blob) for f in change.files))
        self.version = digest(change.base, self.change_digest)[:8]
        """The same for two heads with the same code on the same base."""
        self._shown = {file.path: file for file in shown.files}
        self._renamed = {f.old_path: f.path for f in change.files if f.status == "renamed"}
        self._in_scope = {file.path for file in scope.files} | set(scope.oversized)
        self._skipped = {it.path for it in scope.skipped if self._has(it.path)}
        self._sources: dict[str, Source] = {}
        self._existing: set[str] = set()

    async def load(self, repo: Repository, paths: Iterable[str]) -> None:
        """Every other method sees only the files that were loaded."""
        wanted = set(paths) - self._existing
        ids = await repo.lookup(self.sha, wanted)
        self._existing |= ids.keys()
        # Binary files too, since a few bytes turn source into one.
        blobs = await repo.blobs(ids.values())
        for path, blob in ids.items():
            if blob in blobs:
                self._sources[path] = Source(path, decode(blobs[blob]))

    def paths_for(self, ledger: Ledger) -> set[str]:
        """What `follow` may look at."""
        paths = {self._renamed.get(e.fix.path, e.fix.path) for e in ledger.entries if e.fix}
        for entry in ledger.entries:
            paths |= {self._own_path(entry), *self._other_paths(entry, ledger.read)}
        return paths

    def ignores(self, path: str) -> bool:
        return path not in self._in_scope and is_ignored(self.rules, path)

    def unreadable(self, path: str, rule: str) -> bool:
        if rule.startswith("lockfiles/") or (rule.startswith("secrets/") and path in self.screened):
            return False
        return path in self.files and (path not in self._in_scope or path in self.scope.oversized)

    def graded(self, finding: Finding, moved_from: str = "") -> Finding:
        """With `blocking` and `on_diff` as they are at this head."""
        file = None if finding.commit else self._shown.get(finding.path)
        paths = {finding.path, moved_from or finding.path}
        return finding.model_copy(
            update={
                "blocking": finding.mandatory or any(self._blocks(finding, path) for path in paths),
                "on_diff": bool(file and file.shows(finding.line, finding.last_line)),
            }
        )

    def moved_from(self, entry: Entry, path: str) -> str:
        """The entry's earlier path, if `path` is reviewed less strictly. A move settles nothing."""

        def leniency(at: str) -> tuple[bool, ...]:
            excused = is_fixture(at) or not self.rules.for_path(at).runs(ANALYZERS)
            by_analyzer = entry.finding.lens == ANALYZERS
            passes = not self._blocks(entry.finding, at)
            return is_ignored(self.rules, at), passes, by_analyzer and excused

        earlier = entry.moved_from or entry.finding.path
        return earlier if any(map(gt, leniency(path), leniency(earlier))) else ""

    def _blocks(self, finding: Finding, path: str) -> bool:
        return self.rules.for_path(path).blocks(finding.severity)

    def anchor(self, path: str, first: int, last: int) -> Anchor:
        source, file = self._sources.get(path), self.files.get(path)
        anchor = source.anchor(first, last) if source else Anchor()
        if file is None:
            return anchor
        holders = self._holders(anchor.header or anchor.line)
        return anchor.model_copy(
            update={
                "copies": pack(map(tag, sorted(holders - {path}))),
                "origin": file.old_path,
                "base": (file.old_blob or "")[:8],
                "added": path in self._paths_by_added_line.get(anchor.line, ())
                and file.shows(first, first),
            }
        )

    def holds(self, fix: FixLocation) -> bool:
        source = self._sources.get(self._renamed.get(fix.path, fix.path))
        return bool(source and source.locate(fix.anchor, fix.line).intact)

    def follow(self, entry: Entry, known_paths: Collection[str], rivals: Collection[str]) -> Place:
        """`rivals` are the owners of the ledger's other findings on such a line."""
        if entry.placeholder:
            return Place(entry.finding.path, Spot(0))
        anchor, path, near = entry.anchor, self._own_path(entry), entry.finding.line
        source = self._sources.get(path)
        if not anchor.line:  # It is about a file as a whole, such as a deleted one.
            bare = not (source and source.lines)
            spot = Spot(near, bare, bare, float(bare), "bare" if bare else "")
            return Place(path, spot, self._gone(entry, path, spot))
        spot = source.locate(anchor, near, rivals) if source else Spot(near)
        others = [
            other for other in self._other_paths(entry, known_paths) if other in self._sources
        ]
        homes = [other for other in others if self._sources[other].defines(anchor.owner)]
        if homes and not (source and source.defines(anchor.owner)):
            spots = ((home, self._sources[home].locate(anchor, near)) for home in homes)
            path, spot = max(spots, key=_promise)
        elif not spot.found and not (entry.lost and source):
            paths = [path, *others] if source else others
            path, spot = self._moved(entry, paths, rivals, vanished=not source) or (path, spot)
        if path not in self._existing and entry.state == "open":
            path = self._namesake(entry) or path
        gone = self._gone(entry, path, spot)
        if gone == "deleted" and self._may_have_moved(entry, known_paths):
            gone = None
        return Place(path, spot, gone)

    def _may_have_moved(self, entry: Entry, known_paths: Collection[str]) -> bool:
        """A file that went as another came may live on, reworded. Only a model can tell."""
        if entry.finding.lens == ANALYZERS or entry.state != "open" or not entry.finding.serious:
            return False
        added = (file.path for file in self.scope.files if file.status == "added")
        return any(entry.lost or path not in known_paths for path in added)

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
        paths = self._holders(entry.anchor.line) | self._holders(entry.anchor.header)
        if entry.finding.lens != ANALYZERS and entry.anchor.origin and not self._has(own):
            added = (file.path for file in self.scope.files if file.status == "added")
            paths.update(path for path in added if path not in known_paths)
        had_it = unpack(entry.anchor.copies)
        paths = {path for path in paths if tag(path) not in had_it}
        if entry.state == "open" and entry.anchor.origin and not self._has(own):
            paths.update(self._likeliest_skipped(entry.anchor))
        return sorted(paths - {own})

    def _likeliest_skipped(self, anchor: Anchor) -> list[str]:
        """Skipped files that have much of its code, and the smallest that show no lines."""
        tags = {anchor.line, anchor.header, *unpack(anchor.before + anchor.after)} - {""}
        shared = Counter(
            path for it in tags for path in self._paths_by_added_line.get(it, set()) & self._skipped
        )
        alike = (path for path, count in shared.items() if count >= ALIKE * len(tags))
        blind = (path for path in self._skipped if not self.files[path].hunks)
        return [
            *nsmallest(_MAX_HOLDERS, alike, key=lambda path: (-shared[path], path)),
            *nsmallest(_MAX_HOLDERS, blind, key=lambda path: (self.files[path].new_size, path)),
        ]

    def _namesake(self, entry: Entry) -> str | None:
        """A new, skipped file named like its own. That may be its code, minified or packed."""
        name = _stem(entry.finding.path)
        added = (path for path in self._skipped if self.files[path].status == "added")
        return min((path for path in added if _stem(path) == name), default=None)

    def _moved(
        self, entry: Entry, paths: Iterable[str], rivals: Collection[str], vanished: bool
    ) -> tuple[str, Spot] | None:
        """Where its lines went without their owner. If their file is gone, less proof will do."""
        anchor, likely = entry.anchor, []
        for path in paths:
            source = self._sources[path]
            spot = source.search(anchor, entry.finding.line, rivals)
            if vanished and not entry.lost:
                fits = spot.found or spot.likeness >= ALIKE
            elif vanished:
                fits = spot.likeness >= ALIKE
            else:
                fits = spot.found and source.keeps_a_neighbour(anchor, spot.line)
            likely += [(path, spot)] if fits else []
        return max(likely, key=_promise, default=None)

    def _holders(self, line: str) -> set[str]:
        """A line that many files have says nothing of where code went."""
        paths = self._paths_by_added_line.get(line, set())
        return paths if len(paths) <= _MAX_HOLDERS else set()

    def _gone(self, entry: Entry, path: str, spot: Spot) -> Gone | None:
        anchor, file = entry.anchor, self.files.get(path)
        if self.ignores(path) and is_ignored(self.rules, entry.moved_from or entry.finding.path):
            return "ignored"
        if anchor.line and path not in self._existing:
            return "deleted"
        if file is None:
            # What breaks an unchanged line may be in another file, which only a model can tell.
            caused = entry.finding.serious and entry.finding.cause and not anchor.added
            return "left" if (anchor.origin and not caused) or not self._in_scope else None
        on_new_base = (file.old_blob or "")[:8] != anchor.base
        now_in_base = anchor.added and on_new_base and spot.intact and bool(file.hunks)
        return "left" if now_in_base and spot.line not in file.added_lines else None

    @cached_property
    def _paths_by_added_line(self) -> dict[str, set[str]]:
        paths = defaultdict(set)
        for file in self.files.values():
            for hunk in file.hunks:
                for line in hunk.lines:
                    if line.mark == "+" and line.text.strip():
                        paths[tag(line.text)].add(file.path)
        return dict(paths)


async def fix_location(repo: Repository, commit: str, path: str, line: int) -> FixLocation | None:
    anchor = Source(path, await repo.text(commit, path) or "").anchor(line, line)
    return FixLocation(path=path, line=line, anchor=anchor) if anchor.line else None


def _stem(path: str) -> str:
    return path.rpartition("/")[2].lstrip(".").partition(".")[0]


def _promise(candidate: tuple[str, Spot]) -> tuple[bool, float]:
    return candidate[1].found, candidate[1].likeness
