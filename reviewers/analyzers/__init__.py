"""Checks that need no model. Each reports what the head has and the base did not."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from reviewers.analyzers import (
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
from reviewers.analyzers.execution import age_cache, compute
from reviewers.analyzers.findings import find_new
from reviewers.analyzers.python import ruff, ty
from reviewers.git.repository import Repository
from reviewers.types.change import Change, FileChange
from reviewers.types.findings import ANALYZERS, Finding
from reviewers.types.host import Progress
from reviewers.types.problems import Problem, ReviewError
from reviewers.types.settings import ReviewRules
from reviewers.types.stages import Analysis
from reviewers.workers import WORKER_CODES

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


async def analyze(
    repo: Repository,
    change: Change,
    files: Sequence[FileChange],
    rules: ReviewRules,
    progress: Callable[[Progress], None],
    screened: Sequence[FileChange] = (),
) -> Analysis:
    """Run every analyzer on `files`, which are in scope, and look for secrets in `screened` too."""
    age_cache()
    head = Side("head", repo, change, rules)
    changed = await _sources(head, files)
    with_secrets = await _sources(
        head, await compute(lambda: list(filter(secrets.adds_secret, screened)))
    )
    outcomes = await asyncio.gather(
        *(
            _run(
                one, head, changed + with_secrets if one is secrets.ANALYZER else changed, progress
            )
            for one in ALL
        )
    )
    findings: list[Finding] = []
    failures: dict[str, Problem] = {}
    for analyzer, outcome in zip(ALL, outcomes, strict=True):
        if isinstance(outcome, Problem):
            failures[analyzer.name] = outcome
        else:
            findings += outcome
    shortfalls = tuple(sorted(head.shortfalls))
    return Analysis(
        _without_redundant(findings), tuple(failures.values()), frozenset(failures), shortfalls
    )


async def _sources(head: Side, files: Sequence[FileChange]) -> list[Source]:
    blobs = head.changed
    return await head.read({file.path: blobs[file.path] for file in files if file.path in blobs})


async def _run(
    analyzer: Analyzer, head: Side, changed: Sequence[Source], progress: Callable[[Progress], None]
) -> list[Finding] | Problem:
    try:
        return await find_new(analyzer, head, changed)
    except ReviewError as error:
        if error.problem.code in WORKER_CODES:
            return error.problem
        cause = str(error)
    except AnalyzerError as error:
        cause = str(error)
    except Exception as error:
        log.exception("The %s analyzer crashed", analyzer.name)
        cause = type(error).__name__
    finally:
        progress(Progress("pulse", ANALYZERS, analyzer.name))
    return Problem(code="ANALYZER_FAILED", detail=f"{analyzer.name}: {cause}")


def _without_redundant(findings: list[Finding]) -> tuple[Finding, ...]:
    """Sorted, and without the syntax errors that a reported merge conflict explains."""
    conflicted = {
        f.path for f in findings if f.rule == "conflicts/marker" and f.severity != "suggestion"
    }
    kept = (f for f in findings if not (f.path in conflicted and f.rule.endswith("/syntax")))
    return tuple(sorted(kept, key=lambda finding: (finding.path, finding.line, finding.rule)))
