"""Checks that need no model. Each reports what the head has and the base did not."""

import asyncio
import logging
from collections.abc import Callable, Collection, Sequence

from reviewers.analyzers import (
    cache,
    conflicts,
    focus,
    formats,
    go,
    javascript,
    lockfiles,
    secrets,
    shell,
    workflows,
)
from reviewers.analyzers.analyzer import Analyzer, AnalyzerError, Side, Source
from reviewers.analyzers.execution import compute
from reviewers.analyzers.findings import find_new
from reviewers.analyzers.python import ruff, ty
from reviewers.git.repository import Repository
from reviewers.types.change import Change, FileChange
from reviewers.types.findings import ANALYZERS, Finding
from reviewers.types.host import Progress
from reviewers.types.problems import Problem, ReviewError
from reviewers.types.settings import ReviewRules
from reviewers.types.stages import Analysis
from reviewers.workers import WORKER_CODES, FileError
from reviewers.workers.budget import budget_for, current

log = logging.getLogger(__name__)

ALL = (
    ruff.ANALYZER,
    ty.ANALYZER,
    javascript.ANALYZER,
    go.ANALYZER,
    shell.ANALYZER,
    workflows.ANALYZER,
    formats.JSON,
    formats.YAML,
    formats.TOML,
    focus.ANALYZER,
    conflicts.ANALYZER,
    lockfiles.ANALYZER,
    secrets.ANALYZER,
)
_MAX_LEFT_OUT = 3
"""How often an analyzer runs again without a file that stopped it."""

_Outcome = list[Finding] | ReviewError


async def analyze(
    repo: Repository,
    change: Change,
    files: Sequence[FileChange],
    rules: ReviewRules,
    progress: Callable[[Progress], None],
    secrets_only: Sequence[FileChange] = (),
) -> Analysis:
    """`files` are in scope. `secrets_only` are not, and are searched only for secrets."""
    cache.age()
    head = Side("head", repo, change, rules)
    changed = await _sources(head, files)
    with_secrets = await _sources(
        head, await compute(lambda: list(filter(secrets.adds_secret, secrets_only)))
    )

    async def run(analyzer: Analyzer, left_out: Collection[str] = ()) -> _Outcome:
        if analyzer is not secrets.ANALYZER:
            return await _run(analyzer, head, changed, left_out, progress)
        # A credential needs revoking at once, so slow files must not use up the time to find it.
        with budget_for(current().host):
            return await _run(analyzer, head, changed + with_secrets, left_out, progress)

    findings: list[Finding] = []
    problems: list[Problem] = []
    failed: set[str] = set()
    for analyzer, outcome in zip(ALL, await asyncio.gather(*map(run, ALL)), strict=True):
        # These runs come last, so that they take no time from the other analyzers.
        left_out: set[str] = set()
        while isinstance(outcome, ReviewError):
            problems.append(outcome.problem)
            failed.add(analyzer.name)
            path = outcome.path if isinstance(outcome, FileError) else None
            if path is None or path in left_out or len(left_out) == _MAX_LEFT_OUT:
                break
            left_out.add(path)
            outcome = await run(analyzer, left_out)
        else:
            findings += outcome
    shortfalls = tuple(sorted(head.shortfalls))
    return Analysis(_without_redundant(findings), tuple(problems), frozenset(failed), shortfalls)


async def _sources(head: Side, files: Sequence[FileChange]) -> list[Source]:
    blobs = head.changed
    return await head.read({file.path: blobs[file.path] for file in files if file.path in blobs})


async def _run(
    analyzer: Analyzer,
    head: Side,
    changed: Sequence[Source],
    left_out: Collection[str],
    progress: Callable[[Progress], None],
) -> _Outcome:
    try:
        return await find_new(analyzer, head, changed, left_out)
    except ReviewError as error:
        if error.problem.code in WORKER_CODES:
            return error
        cause = str(error)
    except AnalyzerError as error:
        cause = str(error)
    except Exception as error:
        log.exception("The %s analyzer crashed", analyzer.name)
        cause = type(error).__name__
    finally:
        progress(Progress("pulse", ANALYZERS, analyzer.name))
    return ReviewError("ANALYZER_FAILED", f"{analyzer.name}: {cause}")


def _without_redundant(findings: list[Finding]) -> tuple[Finding, ...]:
    """Sorted, and without the syntax errors that a reported merge conflict explains."""
    conflicted = {
        f.path for f in findings if f.rule == "conflicts/marker" and f.severity != "suggestion"
    }
    kept = (f for f in findings if not (f.path in conflicted and f.rule.endswith("/syntax")))
    return tuple(sorted(kept, key=lambda finding: (finding.path, finding.line, finding.rule)))
