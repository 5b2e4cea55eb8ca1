"""Cases from a clone's own history: merged pull requests, and those that a later fix blames."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.quality.cases import Case, case_name, git
from reviewers.source.paths import is_test

_MERGED = re.compile(r"Merge pull request #(\d+) .*\n+(?P<title>.*)")
_SQUASHED = re.compile(r"(?P<title>.*) \(#(\d+)\)$", re.MULTILINE)
_NAMES_CAUSE = re.compile(
    r"(?:\b(?:(?:regress(?:ion|ed)|broken?)\s+(?:from|in|by|since|after|with)"
    r"|(?:regression|bug|issue|problem|crash|error|race)\s+(?:\w+\s+){0,2}"
    r"(?:introduced|caused)\s+(?:in|by|with))\s+(?:commit\s+|PR\s*)?|^Fixes:\s+(?=[0-9a-f]{7}))"
    r"(?:#(?P<number>\d+)|(?P<sha>[0-9a-f]{7,40})"
    r"|https://github\.com/(?P<repository>[\w.-]+/[\w.-]+)/pull/(?P<linked>\d+))\b",
    re.IGNORECASE | re.MULTILINE,
)
_REPAIR = re.compile(r"(?=.*\bfix).*\b(regression(?! test)|crash|panic|broken)\b", re.IGNORECASE)
_REMOVED = re.compile(r"^@@ -(\d+)(?:,([1-9]\d*))? ", re.MULTILINE)
_MAX_REPAIR_LINES = 40
_SOURCE = re.compile(r"\.(py|go|[cm]?[jt]sx?|java|kt|rs|rb|php|cs|swift|c|h|cc|cpp|hpp)$")


@dataclass(frozen=True)
class Commit:
    sha: str
    parents: list[str]
    date: str
    message: str


@dataclass(frozen=True)
class Merged:
    number: str
    title: str
    commit: Commit


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path)) and not is_test(path)


def changed_lines(clone: Path, base: str, head: str) -> dict[str, int]:
    rows = git(clone, "diff-tree", "-r", "-z", "--numstat", base, head).split("\0")[:-1]
    cells = (row.split("\t", 2) for row in rows)
    return {path: 0 if plus == "-" else int(plus) + int(minus) for plus, minus, path in cells}


def commits(clone: Path, *options: str) -> Iterator[Commit]:
    for record in git(clone, "log", "-z", "--format=%H%n%P%n%cs%n%B", *options).split("\0")[:-1]:
        sha, parents, date, message = record.split("\n", 3)
        yield Commit(sha, parents.split(), date, message.strip())


def merged(clone: Path) -> dict[str, Merged]:
    """By number, as GitHub words a merge or a squash."""
    found = {}
    for commit in commits(clone, "--first-parent"):
        if match := _MERGED.match(commit.message):
            found[match[1]] = Merged(match[1], match["title"], commit)
        elif (match := _SQUASHED.match(commit.message)) and commit.parents:
            found[match[2]] = Merged(match[2], match["title"], commit)
    return found


def history_cases(clone: Path, repository: str, since: str) -> Iterator[Case]:
    """Each merged pull request, as a regression or, if no fix or revert names it, as ordinary."""
    pulls = merged(clone)
    by_sha = {pull.commit.sha: pull for pull in pulls.values()}
    fixes: dict[str, list[Commit]] = {}
    reverted = set()
    for commit in commits(clone, "--no-merges", "--reverse"):
        reverted.update(re.findall(r"This reverts commit ([0-9a-f]{40})", commit.message))
        causes = [_named(it, repository, pulls) for it in _NAMES_CAUSE.finditer(commit.message)]
        if not causes and commit.date >= since and _REPAIR.match(commit.message):
            causes = [by_sha.get(_blamed(clone, commit))]
        for pull in filter(None, causes):
            fixes.setdefault(pull.number, []).append(commit)
    for pull in pulls.values():
        if pull.commit.date < since:
            continue
        base, *branch = pull.commit.parents
        head = branch[0] if branch else pull.commit.sha
        name = case_name(repository, pull.number)
        fields = {"name": name, "repository": repository, "base": base, "head": head}
        if pull.number in fixes:
            if fix := _first_fix(clone, pull.commit, fixes[pull.number]):
                yield Case(kind="regression", fix=fix, **fields)
        elif pull.commit.sha not in reverted:
            yield Case(kind="ordinary", **fields)


def _named(match: re.Match[str], repository: str, pulls: dict[str, Merged]) -> Merged | None:
    if match["sha"]:
        return next((it for it in pulls.values() if it.commit.sha.startswith(match["sha"])), None)
    if match["repository"] and match["repository"].lower() != repository.lower():
        return None
    return pulls.get(match["number"] or match["linked"])


def _blamed(clone: Path, fix: Commit) -> str:
    """The commit that wrote every source line that a small fix removes, if one did."""
    if not fix.parents:
        return ""
    before = fix.parents[0]
    lines = {
        path: n for path, n in changed_lines(clone, before, fix.sha).items() if is_source(path)
    }
    if sum(lines.values()) > _MAX_REPAIR_LINES:
        return ""
    authors = set()
    for path in lines:
        hunks = _REMOVED.findall(git(clone, "diff-tree", "-p", "-U0", before, fix.sha, "--", path))
        if spans := [f"-L{start},+{count or 1}" for start, count in hunks]:
            blame = git(clone, "blame", "--first-parent", "--porcelain", *spans, before, "--", path)
            authors.update(re.findall(r"^([0-9a-f]{40}) \d", blame, re.MULTILINE))
    return authors.pop() if len(authors) == 1 else ""


def _first_fix(clone: Path, cause: Commit, fixes: list[Commit]) -> str | None:
    """One that comes after the cause, and changes a source file that the cause changed."""
    sources = set(filter(is_source, changed_lines(clone, cause.parents[0], cause.sha)))
    for fix in fixes:
        later = fix.sha != cause.sha and git(clone, "merge-base", cause.sha, fix.sha) == cause.sha
        if later and sources & changed_lines(clone, fix.parents[0], fix.sha).keys():
            return fix.sha
    return None
