"""What a pull request does to `.github/ally.yml`."""

from dataclasses import dataclass

from app.config.load import FOLDER, Loaded, is_settings_file, load
from app.config.mistakes import Mistake
from reviewers.git.repository import Repository
from reviewers.problems import ReviewError


@dataclass(frozen=True, slots=True)
class SettingsChange:
    introduced: tuple[Mistake, ...] = ()
    only_repairs: bool = False


async def inspect(repo: Repository, base: str, head: str, in_force: Loaded) -> SettingsChange:
    at_head = await _files(repo, head)
    try:
        if not in_force.mistakes and at_head == await _files(repo, base):
            return SettingsChange()
        if at_head == await _files(repo, await repo.merge_base(base, head)):
            return SettingsChange()
        texts = await repo.texts(head, at_head)
        if mistakes := load({path: texts.get(path, "") for path in at_head}).mistakes:
            return SettingsChange(introduced=mistakes)
        if not in_force.mistakes:
            return SettingsChange()
        changed = (await repo.change(base, head)).files
    except ReviewError as error:
        if error.problem.passing:
            raise
        return SettingsChange()  # The engine meets the same limit, and reports it.
    paths = {path for file in changed for path in (file.path, file.old_path)}
    return SettingsChange(only_repairs=all(map(is_settings_file, paths)))


async def _files(repo: Repository, commit: str) -> dict[str, str]:
    names, _ = await repo.folder(commit, FOLDER)
    paths = (f"{FOLDER}/{name}" for name in names)
    return await repo.lookup(commit, filter(is_settings_file, paths))
