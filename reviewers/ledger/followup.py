"""Deciding what a model must read at this head, given what one has read before."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from reviewers.git.repository import Repository
from reviewers.ledger import Ledger
from reviewers.ledger.coverage import Coverage, abbreviated
from reviewers.ledger.fates import needs_ruling
from reviewers.ledger.head import Head
from reviewers.ledger.matching import Known
from reviewers.types.change import Change
from reviewers.types.reading import Assignment
from reviewers.types.request import Request

_LENS_FOLDER = ".github/ally/lenses"
_NAMED_BY_FOLDER = ("__init__", "index", "mod")


@dataclass(frozen=True, slots=True)
class Plan:
    coverage: Coverage
    assignment: Assignment | None = None
    """None when a model has nothing to do."""
    carried: bool = False


async def plan(
    repo: Repository,
    request: Request,
    change: Change,
    head: Head,
    ledger: Ledger,
    known: Sequence[Known],
) -> Plan:
    files = head.scope.files
    coverage = Coverage(ledger.read, files, request.rules, await _added_lenses(repo, request))
    withdrawn = await _withdrawn(repo, head, ledger)
    due = await asyncio.to_thread(coverage.due, await _dependents(repo, head, withdrawn))
    everything = request.full or request.again or bool(request.brief.focus.strip() and not due)
    pending = [old for old in known if needs_ruling(old, head, request.full)]
    if not (files and (due or everything or _worth_asking(pending, head, ledger))):
        return Plan(coverage, carried=bool(files) and not withdrawn)
    asked = {old.entry.id for old in pending}
    said = (old.entry for old in known if not old.entry.closed and not old.place.gone)
    assignment = Assignment(
        change=change,
        files=files if everything else due,
        follow_up=bool(ledger.read) and not everything,
        open_findings=tuple(old.entry.finding for old in pending),
        known_findings=tuple(entry.finding for entry in said if entry.id not in asked),
    )
    return Plan(coverage, assignment)


def _worth_asking(pending: Sequence[Known], head: Head, ledger: Ledger) -> bool:
    """Whether open findings alone justify a call. After a clean rebase they do not."""
    if ledger.head == head.sha or ledger.asked != head.change_digest:
        return bool(pending)
    was_open = {entry.id for entry in ledger.entries if entry.state == "open"}
    return any(
        old.entry.id not in was_open or not (old.place.spot.intact or old.place.path in head.files)
        for old in pending
    )


async def _added_lenses(repo: Repository, request: Request) -> list[str]:
    names, _ = await repo.folder(request.trusted, _LENS_FOLDER) if request.trusted else ([], [])
    custom = [name[:-3].lower() for name in names if name.lower().endswith(".md")]
    return [*custom, "native"] if request.models and request.models.native else custom


async def _withdrawn(repo: Repository, head: Head, ledger: Ledger) -> list[str]:
    """Files whose change was read and then taken back, rather than merged into the base."""
    left = [path for path in ledger.read if path not in head.files]
    blobs = await repo.lookup(head.sha, left)
    return [path for path in left if abbreviated(blobs.get(path)) != ledger.read[path].blob]


async def _dependents(repo: Repository, head: Head, withdrawn: Sequence[str]) -> set[str]:
    """Changed files that may have relied on a withdrawn one: they name it, or lie beside it."""
    if not withdrawn:
        return set()
    texts = await repo.texts(head.sha, (file.path for file in head.scope.files))
    return await asyncio.to_thread(_related, texts, withdrawn)


def _related(texts: Mapping[str, str], withdrawn: Sequence[str]) -> set[str]:
    paths = {path: PurePosixPath(path) for path in texts}
    related, kinds = set(), set()
    for gone in map(PurePosixPath, withdrawn):
        name = gone.parent.name if gone.stem in _NAMED_BY_FOLDER else gone.stem
        if naming := {path for path, text in texts.items() if name in text}:
            related |= naming
        else:
            kinds.add((gone.parent, gone.suffix))
    return related | {name for name, path in paths.items() if (path.parent, path.suffix) in kinds}
