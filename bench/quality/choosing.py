"""Chooses cases by a seed and by their size, so that nobody has to read them first."""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path

from bench.quality.cases import Case, Kind, Unavailable, find_clone
from bench.quality.datasets import annotated_cases, reverted_cases
from bench.quality.history import changed_lines, history_cases, is_source
from bench.quality.rebuilding import rebuild

SOURCE_LINES = range(20, 401)
MAX_LINES = 1_000
MAX_FILES = 15
_SECURITY = re.compile(r"secur|vulnerab|\bCVE-|\bGHSA-|fuzz", re.IGNORECASE)


def choose(
    kind: Kind,
    clones: Path,
    repositories: Sequence[str],
    count: int,
    seed: str,
    since: str,
    taken: Collection[str],
) -> list[Case]:
    """One from each repository in turn, each repository's in the order of a hash."""

    def suitable(repository: str) -> Iterator[Case]:
        found = {case.name: case for case in _candidates(kind, clones, repository, since)}
        for name in sorted(found, key=lambda it: hashlib.sha256(f"{seed} {it}".encode()).digest()):
            if name not in taken and _is_suitable(found[name], clones):
                yield found[name]

    rounds = zip_longest(*map(suitable, repositories))
    chosen = list(islice((case for cases in rounds for case in cases if case), count))
    if len(chosen) < count:
        raise ValueError(f"only {len(chosen)} {kind} cases are suitable, not {count}")
    return chosen


def _candidates(kind: Kind, clones: Path, repository: str, since: str) -> Iterator[Case]:
    clone = find_clone(clones, repository)
    if kind == "annotated":
        return annotated_cases(clones, repository)
    if kind == "reverted":
        return reverted_cases(clones, repository)
    return (case for case in history_cases(clone, repository, since) if case.kind == kind)


def _is_suitable(case: Case, clones: Path) -> bool:
    try:
        with rebuild(case, clones) as rebuilt:
            lines = changed_lines(rebuilt.folder, rebuilt.base, rebuilt.head)
    except Unavailable:
        return False
    return (
        sum(count for path, count in lines.items() if is_source(path)) in SOURCE_LINES
        and sum(lines.values()) <= MAX_LINES
        and len(lines) <= MAX_FILES
        and not _SECURITY.search("\n".join([rebuilt.title, *rebuilt.messages]))
    )
