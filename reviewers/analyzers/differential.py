"""One analyzer over one change: the head first, and the base only where the head alarms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from reviewers.analyzers.analyzer import Alarm, Analyzer, Side, Source
from reviewers.analyzers.novelty import new_alarms, origins
from reviewers.analyzers.paths import is_fixture, is_meant_to_be_broken
from reviewers.analyzers.running import compute
from reviewers.analyzers.wording import as_findings
from reviewers.types.findings import ANALYZERS, Finding


async def find_new(analyzer: Analyzer, head: Side, changed: Sequence[Source]) -> list[Finding]:
    targets = await compute(lambda: list(filter(analyzer.reads, changed)))
    if analyzer.targets:
        targets = await analyzer.targets(head, targets)
    alarms = await analyzer.scan(head, targets) if targets else []
    alarms = [alarm for alarm in alarms if head.rules.for_path(alarm.path).runs(ANALYZERS)]
    if not alarms:
        return []
    files, base = head.change.files, replace(head, name="base")
    now = {source.path: source for source in targets}
    old_paths = {alarm.path: alarm.path for alarm in alarms}
    old_paths |= {file.path: file.old_path for file in files if file.path in old_paths}
    moved_from = await compute(lambda: origins(files, alarms, now))
    before = {old.path: old for old in await base.open([*old_paths.values(), *moved_from])}
    readable = await compute(lambda: list(filter(analyzer.reads, before.values())))
    old_alarms = await analyzer.scan(base, readable) if readable else []

    def judge() -> list[Finding]:
        new = new_alarms(files, alarms, old_alarms, now, before)
        weighed = (_weigh(analyzer, one, now, before.get(old_paths[one.path])) for one in new)
        return list(as_findings(analyzer.name, list(filter(None, weighed)), now))

    return await compute(judge)


def _weigh(
    analyzer: Analyzer, alarm: Alarm, now: Mapping[str, Source], before: Source | None
) -> Alarm | None:
    """An author can lower a finding at its line, in plain sight, but cannot hide it."""
    if before and analyzer.mutes(before, alarm):
        return None
    if is_fixture(alarm.path) and is_meant_to_be_broken(alarm.path):
        return None
    if is_fixture(alarm.path) or analyzer.waives(now[alarm.path], alarm):
        return None if alarm.severity == "suggestion" else replace(alarm, severity="suggestion")
    return alarm
