"""Settings read with git: those of a commit, and what a change would do to them."""

import asyncio
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass

from app.config.load import FOLDER, RepoConfig, is_settings_file, load, only_repairs
from app.config.mistakes import Mistake
from app.config.policy import Values
from app.config.weakening import weakenings
from reviewers.git.merging import commit_tree, merge
from reviewers.git.repository import Repository
from reviewers.types.findings import ANALYZERS, INVALID_SETTINGS, Finding
from reviewers.types.problems import Problem, ReviewError
from reviewers.types.report import Weakening
from templates import phrase


@dataclass(frozen=True, slots=True)
class SettingsChange:
    findings: tuple[Finding, ...] = ()
    """One for each mistake that merging would bring."""
    withheld: Problem | None = None
    """Set if the settings in force are invalid, unless the change does nothing but repair them."""
    weakens: tuple[Weakening, ...] = ()


async def settings_at(repo: Repository, commit: str) -> RepoConfig:
    return await _load_blobs(repo, await _settings_blobs(repo, commit))


async def inspect_change(
    repo: Repository, base: str, head: str, in_force: RepoConfig
) -> SettingsChange:
    invalid = None
    if in_force.mistakes:
        invalid = Problem(code="CONFIG_INVALID", detail="; ".join(map(str, in_force.mistakes)))
    try:
        at_base = await _settings_blobs(repo, base)
        merged = await _blobs_after_merge(repo, base, head, at_base)
        if merged == at_base:
            return SettingsChange(withheld=invalid)
        before = await _load_blobs(repo, at_base, in_force.inherited)
        after = await _load_blobs(repo, merged, in_force.inherited)
        changed = (await repo.change(base, head)).files if invalid else ()
    except ReviewError as error:
        if error.problem.transient:
            raise
        return SettingsChange(withheld=invalid)  # The engine hits the same limit, and reports it.
    paths = {path for file in changed for path in (file.path, file.old_path)}
    known = {mistake.message for mistake in before.mistakes}
    return SettingsChange(
        findings=tuple(_finding(it) for it in after.mistakes if it.message not in known),
        withheld=None if only_repairs(in_force, paths, after) else invalid,
        weakens=_weakens(in_force if before.mistakes else before, after, in_force.private_owner),
    )


def _weakens(before: RepoConfig, after: RepoConfig, private_owner: bool) -> tuple[Weakening, ...]:
    found = () if after.mistakes else weakenings(before.settings, after.settings)
    return tuple(Weakening(key=it.key) for it in found) if private_owner else found


async def _blobs_after_merge(
    repo: Repository, base: str, head: str, at_base: dict[str, str]
) -> dict[str, str]:
    """The base's settings files, with those that the head changed in their place."""
    at_head = await _settings_blobs(repo, head)
    if at_head == at_base:
        return at_base
    at_fork = await _settings_blobs(repo, await repo.merge_base(base, head))
    changed = {path for path in at_fork | at_head if at_fork.get(path) != at_head.get(path)}
    both_edit = any(at_base.get(path) != at_fork.get(path) for path in changed)
    if both_edit or len(await repo.merge_bases(base, head)) > 1:
        # Two valid edits can merge into a mistake, such as a repeated key. And with several
        # merge bases, no one of them tells what the head changed.
        merged = await merge(repo, base, head)
        if merged.conflicts is None:
            return await _settings_blobs(repo, await commit_tree(repo, merged.tree))
    kept = {path: blob for path, blob in at_base.items() if path not in changed}
    return kept | {path: blob for path, blob in at_head.items() if path in changed}


async def _settings_blobs(repo: Repository, commit: str) -> dict[str, str]:
    """Blob ids by path. A symlink to a file of the commit is that file, as in GitHub's API."""
    (files, _), links = await repo.folder(commit, FOLDER), await repo.symlinks(commit, FOLDER)
    sources = {}
    for name in (*files, *links):
        if is_settings_file(path := f"{FOLDER}/{name}"):
            sources[path] = await _symlink_target(repo, links[name]) if name in links else path
    found = await repo.lookup(commit, sources.values())
    return {path: found[source] for path, source in sources.items() if source in found}


async def _symlink_target(repo: Repository, link: str) -> str:
    target = (await repo.blobs([link])).get(link, b"").decode(errors="replace")
    return posixpath.normpath(posixpath.join(FOLDER, target))


async def _load_blobs(
    repo: Repository, ids: Mapping[str, str], inherited: Values | None = None
) -> RepoConfig:
    contents = await repo.blobs(ids.values())
    files = {path: contents.get(ids[path]) for path in sorted(ids)}
    return await asyncio.to_thread(load, files, inherited)


def _finding(mistake: Mistake) -> Finding:
    return Finding(
        severity="important",
        lens=ANALYZERS,
        rule=INVALID_SETTINGS,
        path=mistake.file,
        line=mistake.line,
        message=mistake.message,
        remedy=phrase("config/mistakes.md", "remedy"),
    )
