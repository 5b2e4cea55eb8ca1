"""The engine's entry point: two commits and a ledger in, a report and the next ledger out."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module

from reviewers.analyzers import analyze
from reviewers.analyzers.analyzer import Side
from reviewers.analyzers.removed_secrets import with_removed_secrets
from reviewers.git.repository import Repository
from reviewers.ledger import Ledger, Related
from reviewers.ledger.cleared import Recall
from reviewers.ledger.coverage import Plan, plan
from reviewers.ledger.dispositions import with_findings
from reviewers.ledger.head import Head
from reviewers.ledger.inheritance import inherit, inherit_merged
from reviewers.ledger.merged import Memory
from reviewers.ledger.reconcile import locate_entries, reconcile
from reviewers.source.prepare import prepare, with_trusted_folders
from reviewers.source.scope import is_lockfile, scope
from reviewers.source.secrets import masked
from reviewers.source.stack import change_key, merge_change, moved_on_base
from reviewers.tasks import run_both
from reviewers.types.change import Change
from reviewers.types.findings import ANALYZERS, Finding
from reviewers.types.host import Host, Progress
from reviewers.types.problems import Problem, ReviewError
from reviewers.types.report import LensRun, Report, Usage
from reviewers.types.request import Request
from reviewers.types.stages import Analysis, Assignment, LensResults
from reviewers.workers import WORKER_CODES, warm_up
from reviewers.workers.budget import budget_for, current
from templates import phrase


async def review(
    repo: Repository,
    request: Request,
    ledger: Ledger,
    host: Host | None = None,
    related: Iterable[Related] = (),
    memory: Memory | None = None,
) -> tuple[Report, Ledger]:
    """Raises a ReviewError only when git fails; any other problem is in the report."""
    started, host = time.monotonic(), host or Host()
    warm_up()
    base, head = await repo.require(request.base, request.head)
    request = request.model_copy(update={"base": base, "head": head})
    request = await with_trusted_folders(repo, request)
    if request.withheld:
        request = request.model_copy(update={"models": None})
    key = ""
    try:
        key = await change_key(repo, base, head)
        with budget_for(host):
            report, after = await _review(repo, request, ledger, host, related, memory)
    except ReviewError as error:
        report = Report(head=head, base=base, verdict="incomplete", problems=(_problem(error),))
        report, after = with_findings(report, _for_head(ledger, head), ledger), ledger
    update = {
        "model": request.models.default if request.models else None,
        "change_key": key,
        "max_suggestions": request.rules.max_suggestions,
        "weakens": request.weakens,
        "seconds": time.monotonic() - started,
    }
    return await asyncio.to_thread(masked, report.model_copy(update=update)), after


async def estimate(repo: Repository, request: Request) -> Usage:
    """What a first review would cost. Calls no model."""
    if request.models is None or request.withheld:
        return Usage()
    request = await with_trusted_folders(repo, request)
    change, head = await _load_change(repo, request)
    if not head.scope.files:
        return Usage()
    await _load_lenses()
    from reviewers import lenses

    with budget_for(Host()):
        return await lenses.estimate(repo, request, Assignment(change, head.scope.files))


async def _review(
    repo: Repository,
    request: Request,
    before: Ledger,
    host: Host,
    related: Iterable[Related],
    memory: Memory | None,
) -> tuple[Report, Ledger]:
    change, head = await _load_change(repo, request)
    fork = await repo.merge_base(request.base, request.head)
    recall = await _recall(repo, request, change, host, memory) if memory else None
    before = await inherit_merged(repo, head, before, recall.merged if recall else ())
    before = await inherit(repo, request, head, before, related)
    await head.load(repo, await asyncio.to_thread(head.paths_for, before))
    located = await asyncio.to_thread(locate_entries, before, head)
    work = None
    if request.models:
        work = await plan(repo, request, change, head, before, located, recall)
    analysis, reading = await run_both(
        _analyze(repo, request.base, change, head, host), _read(repo, request, work, host)
    )
    analysis = _with_callers_findings(analysis, request.findings)
    found = (*analysis.findings, *reading.findings, *reading.repeats)
    places = (place for finding in found for place in finding.places)
    await head.load(repo, [*(p.path for p in places), *(r.path for r in reading.rulings)])
    if exceeded := current().exceeded:
        analysis = replace(analysis, problems=(*analysis.problems, exceeded))

    def conclude() -> tuple[Report, Ledger]:
        same_code = before.head == head.sha or (work and work.carried)
        summary = masked(reading.summary) or (before.summary if same_code else "")
        ledger = _for_head(before, head.sha)
        ledger = ledger.model_copy(update={"base": fork, "summary": summary})
        ledger, dropped = reconcile(
            ledger,
            located,
            head,
            masked(analysis),
            masked(reading),
            lambda finding: request.full or not work or work.coverage.is_new_code(finding),
        )
        ledger = _with_reading(ledger, head, work, reading)
        report = _report(request, head, work, analysis, reading, before)
        update = {
            "base": fork,
            "summary": summary,
            "dropped": (*reading.dropped, *dropped),
        }
        return with_findings(report.model_copy(update=update), ledger, before), ledger

    return await asyncio.to_thread(conclude)


async def _load_change(repo: Repository, request: Request) -> tuple[Change, Head]:
    shown = await repo.change(request.base, request.head)
    change, merged = await merge_change(repo, request.base, shown)
    change = replace(
        change, moved=await moved_on_base(repo, request.base, change.base, change.head)
    )
    change = await prepare(repo, change, request)
    in_scope = await asyncio.to_thread(scope, change, request.rules)
    in_scope = replace(in_scope, skipped=(*in_scope.skipped, *merged))
    return change, Head(change, shown, in_scope, request.rules)


async def _recall(
    repo: Repository, request: Request, change: Change, host: Host, memory: Memory
) -> Recall:
    commits = await repo.commits(request.base, request.head)
    if change.base in commits:  # The base has squashed those up to there.
        squashed = set(await repo.commits(request.base, change.base))
        commits = [commit for commit in commits if commit not in squashed]
    return Recall(memory, await memory.within(commits), lambda: host.progress(Progress("pulse")))


async def _analyze(repo: Repository, tip: str, change: Change, head: Head, host: Host) -> Analysis:
    files, secrets_only = head.analyzable, list(head.secrets_only.values())
    analysis = Analysis()
    if files or secrets_only or any(map(is_lockfile, head.files)):
        host.progress(Progress("started", ANALYZERS))
        analysis = await analyze(repo, change, files, head.rules, host.progress, secrets_only)
        host.progress(Progress("finished", ANALYZERS))
    skipped = {it.path for it in head.scope.skipped} - head.secrets_only.keys()
    side = Side("head", repo, change, head.rules)
    try:
        with budget_for(host):  # Slow files may have used up the review's own.
            return await with_removed_secrets(analysis, side, tip, skipped)
    except ReviewError as error:
        if error.problem.code not in WORKER_CODES:
            raise
        problems = (*analysis.problems, error.problem)
        return replace(analysis, problems=problems, failed=analysis.failed | {"history", "secrets"})


def _with_callers_findings(analysis: Analysis, given: tuple[Finding, ...]) -> Analysis:
    """The caller has checked those files' format, so the YAML analyzer would only repeat it."""
    paths = {finding.path for finding in given}
    kept = (f for f in analysis.findings if not (f.path in paths and f.rule.startswith("yaml/")))
    return replace(analysis, findings=(*kept, *given))


async def _read(repo: Repository, request: Request, work: Plan | None, host: Host) -> LensResults:
    if work is None or work.assignment is None:
        return LensResults()
    await _load_lenses()
    from reviewers import lenses

    try:
        return await lenses.read(repo, request, work.assignment, host)
    except ReviewError as error:
        return LensResults(problems=(_problem(error),))


async def _load_lenses() -> None:
    """Importing the model libraries takes seconds, so it must not block the event loop."""
    await asyncio.to_thread(import_module, "reviewers.lenses")


def _problem(error: ReviewError) -> Problem:
    """The error as a problem for the report. A git failure is raised instead."""
    if error.problem.code == "GIT_FAILED":
        raise error
    return error.problem


def _for_head(ledger: Ledger, head: str) -> Ledger:
    """The ledger in this head's round: a new head starts a new one."""
    if ledger.head == head:
        return ledger
    return ledger.model_copy(update={"head": head, "round": ledger.round + 1})


def _with_reading(ledger: Ledger, head: Head, work: Plan | None, reading: LensResults) -> Ledger:
    if work is None:
        return ledger
    assigned = work.assignment.files if work.assignment else ()
    read = reading.read if reading.any_lens or ledger.read_head else frozenset()
    update = {
        "read": work.coverage.after({it.path for it in assigned} | reading.unverified, read),
        "read_head": head.sha if read else ledger.read_head,
        "asked": "" if reading.problems else head.change_digest,
    }
    return ledger.model_copy(update=update)


def _analyzers_run(head: Head, analysis: Analysis) -> LensRun:
    if not head.analyzable and not (analysis.findings or analysis.problems or analysis.shortfalls):
        why = "switched_off" if head.scope.files else "nothing_to_read"
        return LensRun(name=ANALYZERS, state="skipped", note=phrase("prompts/notices.md", why))
    note = ", ".join([*sorted(analysis.failed), *analysis.shortfalls])
    return LensRun(name=ANALYZERS, state="degraded" if note else "ran", note=note)


def _report(
    request: Request,
    head: Head,
    work: Plan | None,
    analysis: Analysis,
    reading: LensResults,
    before: Ledger,
) -> Report:
    """Everything but the findings, and so without its verdict yet."""
    files, oversized, moved = head.scope.files, head.scope.oversized, head.scope.moved
    assignment = work.assignment if work else None
    expected = files if request.withheld else assignment.files if assignment else ()
    # A withheld model matters only if there is something to read, or the settings are invalid.
    withheld = request.withheld
    missed = withheld and (files or oversized or withheld.code == "CONFIG_INVALID")
    problems = [withheld] if withheld and missed else []
    problems += [*analysis.problems, *reading.problems]
    problems += [Problem(code="FILE_TOO_LARGE")] if oversized else []
    problems += [Problem(code="FILE_MOVED")] if moved else []
    builds_on_earlier = work and (assignment is None or assignment.follow_up)
    since = (before.read_head or None) if builds_on_earlier else None
    return Report(
        head=head.sha,
        base=request.base,
        verdict="incomplete",
        model=request.models.default if request.models else None,
        lenses=(*reading.lenses, _analyzers_run(head, analysis)),
        in_scope=len(files) + len(oversized) + len(moved),
        unread=(
            *(file.path for file in expected if file.path not in reading.read),
            *oversized,
            *moved,
        ),
        skipped=head.scope.skipped,
        problems=tuple(dict.fromkeys(problems)),
        answers=reading.answers,
        walkthrough=reading.walkthrough,
        strengths=reading.strengths,
        advice=reading.advice,
        since=since,
        carried=bool(work and work.carried),
        cleared=work.cleared if work else None,
        no_lens=bool(work and not (since or work.cleared or reading.any_lens)),
        usage=reading.usage,
        uncounted=reading.uncounted,
    )
