"""The commit under review, and where each earlier finding's code is in it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from heapq import nsmallest
from operator import gt
from typing import Literal

from reviewers.git.repository import Repository
from reviewers.git.text import decode, split_lines
from reviewers.ledger.anchors import SIMILAR, LineMatch, SourceFile
from reviewers.ledger.model import Anchor, Entry, FixLocation, Ledger, pack, tag, unpack
from reviewers.source.paths import is_fixture
from reviewers.source.scope import Scope, is_ignored
from reviewers.source.secrets import mask
from reviewers.source.syntax import definitions_of
from reviewers.types.change import Change
from reviewers.types.findings import ANALYZERS, NO_FILE, Finding
from reviewers.types.settings import ReviewRules
from reviewers.types.values import digest

Gone = Literal["deleted", "left", "ignored"]
"""`left`: the code is no longer part of the change."""
_Candidate = tuple[str, LineMatch]
"""A path, and the match in that file."""
_MAX_CANDIDATES = 16


@dataclass(frozen=True, slots=True)
class Location:
    path: str
    match: LineMatch
    gone: Gone | None = None
    """Why the finding no longer concerns this change, whatever a model rules."""


class Head:
    def __init__(self, change: Change, shown: Change, scope: Scope, rules: ReviewRules) -> None:
        """`shown` is the diff that comments attach to, which may hold more than `change`."""
        self.sha = change.head
        self.rules = rules
        self.scope = scope
        self.analyzable = tuple(f for f in scope.files if rules.for_path(f.path).runs(ANALYZERS))
        self.files = {file.path: file for file in change.files}
        self.secrets_only = {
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
        self._sources: dict[str, SourceFile] = {}
        self._existing: set[str] = set()
        self._masked: dict[str, list[str]] = {}
        self._added: dict[str, frozenset[int]] = {}

    async def load(self, repo: Repository, paths: Iterable[str]) -> None:
        """Every other method sees only the files that were loaded."""
        wanted = set(paths) - self._existing
        ids = await repo.lookup(self.sha, wanted)
        self._existing |= ids.keys()
        # Binary files too, since a few bytes turn source into one.
        blobs = await repo.blobs(ids.values())
        texts = {path: decode(blobs[blob]) for path, blob in ids.items() if blob in blobs}
        self._sources |= await _source_files(texts)

    def paths_for(self, ledger: Ledger) -> set[str]:
        """The files that `locate` may need."""
        paths = {self._renamed.get(e.fix.path, e.fix.path) for e in ledger.entries if e.fix}
        for entry in (place for it in ledger.entries for place in it.by_place()):
            paths |= {self._own_path(entry), *self._other_paths(entry, ledger.read)}
        return paths

    def ignores(self, path: str) -> bool:
        return path != NO_FILE and path not in self._in_scope and is_ignored(self.rules, path)

    def unreadable(self, path: str, rule: str) -> bool:
        searched_for_secrets = rule.startswith("secrets/") and path in self.secrets_only
        if rule.startswith("lockfiles/") or searched_for_secrets:
            return False
        return path in self.files and (path not in self._in_scope or path in self.scope.oversized)

    def with_flags(self, finding: Finding, moved_from: str = "") -> Finding:
        """The finding with `blocking` and `on_diff` set for this head."""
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
        holders = self._files_adding(anchor.header or anchor.line)
        return anchor.model_copy(
            update={
                "copies": pack(map(tag, sorted(holders - {path}))),
                "origin": file.old_path,
                "base": (file.old_blob or "")[:8],
                "added": path in self._paths_by_added_line.get(anchor.line, ())
                and file.shows(first, first),
            }
        )

    def code(self, path: str, first: int, last: int) -> str:
        if (source := self._sources.get(path)) and path not in self._masked:
            self._masked[path] = split_lines(mask("\n".join(source.lines)))
        return "\n".join(self._masked.get(path, [])[first - 1 : last])

    def adds(self, path: str, line: int) -> bool:
        if path not in self._added:
            self._added[path] = self.files[path].added_lines
        return line in self._added[path]

    def changed_line(self, line_tag: str) -> str | None:
        """The text of an added or removed line."""
        text = self._changed_lines.get(line_tag)
        return text and mask(text)

    def has_fix(self, fix: FixLocation) -> bool:
        source = self._sources.get(self._renamed.get(fix.path, fix.path))
        return bool(source and source.locate(fix.anchor, fix.line).intact)

    def locate(
        self, entry: Entry, known_paths: Collection[str], other_owners: frozenset[str]
    ) -> list[Location]:
        """Where its code is. A model's open finding gets two places if either may be the one.

        `other_owners` are those of the ledger's other findings on an equal line.
        """
        if entry.placeholder:
            return [Location(entry.finding.path, LineMatch(0))]
        if not entry.anchor.line:  # It is about a file as a whole, such as a deleted one.
            source = self._sources.get(path := self._own_path(entry))
            bare = not (source and source.lines)
            match = LineMatch(entry.finding.line, bare, bare, float(bare), "bare" if bare else "")
            return [Location(path, match, self._gone(entry, path, match))]
        candidates = self._candidates(entry, known_paths, other_owners)
        kept = candidates if _awaits_ruling(entry) else candidates[:1]
        return [self._location(entry, path, match, known_paths) for path, match in kept]

    def _candidates(
        self, entry: Entry, known_paths: Collection[str], other_owners: frozenset[str]
    ) -> list[_Candidate]:
        """By its owner's name, and by its lines: a name can pass to another function."""
        anchor, path, near = entry.anchor, self._own_path(entry), entry.finding.line
        source = self._sources.get(path)
        match = source.locate(anchor, near, other_owners) if source else LineMatch(near)
        others = [it for it in self._other_paths(entry, known_paths) if it in self._sources]
        by_lines = path, match
        by_name = by_lines if match.in_owner else None
        defining = [other for other in others if self._sources[other].defines(anchor.owner)]
        if defining and not (source and source.may_define(anchor)):
            matches = ((other, self._sources[other].locate(anchor, near)) for other in defining)
            by_name = max(matches, key=_match_quality)
        in_doubt = match.in_owner and match.similarity < 1 and _awaits_ruling(entry)
        if in_doubt or not (match.found or (entry.lost and source)):
            paths = [path, *others] if source else others
            by_lines = self._moved(entry, paths, other_owners, vanished=not source) or by_lines
        return _likely(by_name, by_lines) if by_name else [by_lines]

    def _location(
        self, entry: Entry, path: str, match: LineMatch, known_paths: Collection[str]
    ) -> Location:
        if path not in self._existing and entry.state == "open":
            path = self._skipped_with_same_name(entry) or path
        gone = self._gone(entry, path, match)
        if gone == "deleted" and self._may_have_moved(entry, known_paths):
            gone = None
        return Location(path, match, gone)

    def _may_have_moved(self, entry: Entry, known_paths: Collection[str]) -> bool:
        """A deleted file's code may be in a new file, rewritten. Only a model can tell."""
        if not _awaits_ruling(entry):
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
        paths = self._files_adding(entry.anchor.line) | self._files_adding(entry.anchor.header)
        if entry.finding.lens != ANALYZERS and entry.anchor.origin and not self._has(own):
            added = (file.path for file in self.scope.files if file.status == "added")
            paths.update(path for path in added if path not in known_paths)
        had_it = unpack(entry.anchor.copies)
        paths = {path for path in paths if tag(path) not in had_it}
        if entry.state == "open" and entry.anchor.origin and not self._has(own):
            paths.update(self._likeliest_skipped(entry.anchor))
        return sorted(paths - {own})

    def _likeliest_skipped(self, anchor: Anchor) -> list[str]:
        """Skipped files that have much of its code, and the smallest of those without a diff."""
        tags = {anchor.line, anchor.header, *unpack(anchor.before + anchor.after)} - {""}
        shared = Counter(
            path for it in tags for path in self._paths_by_added_line.get(it, set()) & self._skipped
        )
        alike = (path for path, count in shared.items() if count >= SIMILAR * len(tags))
        no_diff = (path for path in self._skipped if not self.files[path].hunks)
        return [
            *nsmallest(_MAX_CANDIDATES, alike, key=lambda path: (-shared[path], path)),
            *nsmallest(
                _MAX_CANDIDATES, no_diff, key=lambda path: (self.files[path].new_size, path)
            ),
        ]

    def _skipped_with_same_name(self, entry: Entry) -> str | None:
        """A new, skipped file with the same stem, which may be its code, minified or packed."""
        name = _name_before_suffixes(entry.finding.path)
        added = (path for path in self._skipped if self.files[path].status == "added")
        return min((path for path in added if _name_before_suffixes(path) == name), default=None)

    def _moved(
        self, entry: Entry, paths: Iterable[str], other_owners: frozenset[str], vanished: bool
    ) -> _Candidate | None:
        """Where its lines moved without their owner. If its file is gone, a weak match will do."""
        anchor, likely = entry.anchor, []
        for path in paths:
            source = self._sources[path]
            match = source.search(anchor, entry.finding.line, other_owners)
            if vanished and not entry.lost:
                fits = match.found or match.similarity >= SIMILAR
            elif vanished:
                fits = match.similarity >= SIMILAR
            else:
                fits = match.found and source.keeps_a_neighbour(anchor, match.line)
            likely += [(path, match)] if fits else []
        return max(likely, key=_match_quality, default=None)

    def _files_adding(self, line: str) -> set[str]:
        """The files that add this line. None if many do: a common line does not show a move."""
        paths = self._paths_by_added_line.get(line, set())
        return paths if len(paths) <= _MAX_CANDIDATES else set()

    def _gone(self, entry: Entry, path: str, match: LineMatch) -> Gone | None:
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
        now_in_base = anchor.added and on_new_base and match.intact and bool(file.hunks)
        return "left" if now_in_base and not self.adds(path, match.line) else None

    @cached_property
    def _changed_lines(self) -> dict[str, str]:
        lines = (line for file in self.files.values() for hunk in file.hunks for line in hunk.lines)
        return {tag(line.text): line.text for line in lines if line.mark != " "}

    @cached_property
    def _paths_by_added_line(self) -> dict[str, set[str]]:
        paths = defaultdict(set)
        for file in self.files.values():
            for hunk in file.hunks:
                for line in hunk.lines:
                    if line.mark == "+" and line.text.strip():
                        paths[tag(line.text)].add(file.path)
        return dict(paths)


async def _source_files(texts: dict[str, str]) -> dict[str, SourceFile]:
    defined = await definitions_of(texts)
    return {path: SourceFile(text, defined[path]) for path, text in texts.items()}


async def fix_location(repo: Repository, commit: str, path: str, line: int) -> FixLocation | None:
    files = await _source_files({path: await repo.text(commit, path) or ""})
    anchor = files[path].anchor(line, line)
    return FixLocation(path=path, line=line, anchor=anchor) if anchor.line else None


def _name_before_suffixes(path: str) -> str:
    return path.rpartition("/")[2].lstrip(".").partition(".")[0]


def _awaits_ruling(entry: Entry) -> bool:
    return entry.finding.lens != ANALYZERS and entry.state == "open" and entry.finding.serious


def _likely(by_name: _Candidate, by_lines: _Candidate) -> list[_Candidate]:
    """Those that have the line or, if neither does, its surroundings."""
    path, match = by_lines
    if match.in_owner or (path == by_name[0] and not match.found):
        return [by_name]
    both = by_name, by_lines
    found = [it for it in both if it[1].found]
    return found or [it for it in both if it is by_name or it[1].similarity > SIMILAR]


def _match_quality(candidate: _Candidate) -> tuple[bool, float]:
    return candidate[1].found, candidate[1].similarity
