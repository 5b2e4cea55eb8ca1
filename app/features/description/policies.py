"""The opt-in rules: a title pattern, tests with source, a lockfile with its manifest."""

from app.config.description import OptInRules, matcher
from app.features.description import paths
from app.features.description.discovery import Files
from app.features.description.lockfiles import stale_lockfiles
from app.features.description.pull import Facts
from app.features.description.result import Problem


def title_problems(title: str | None, rules: OptInRules) -> list[Problem]:
    pattern = rules.title_pattern
    if title is None or not pattern or matcher(pattern).isinstance_python(title.strip()):
        return []
    return [Problem("title-pattern", title, detail=pattern)]


async def change_problems(rules: OptInRules, facts: Facts, files: Files) -> list[Problem]:
    if not (rules.tests_with_source or rules.lockfile_with_manifest):
        return []
    changed = await facts.changed() or {}
    problems = []
    if rules.tests_with_source:
        source = [path for path, remains in changed.items() if remains and paths.is_source(path)]
        if source and not await paths.changes_a_test(changed, facts):
            problems.append(Problem("no-tests", source[0]))
    if rules.lockfile_with_manifest:
        problems += await stale_lockfiles(changed, facts, files)
    return problems
