"""Loads settings files into settings, or into a list of what is wrong with them."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from app.config.document import MAX_BYTES, Document
from app.config.mistakes import MAX_MISTAKES, Mistake, explain, mistake
from app.config.model import RepositorySettings
from app.config.policy import Values, combine, only_enforced, overlay
from reviewers.types.request import Inherited
from reviewers.types.values import Value

FOLDER = ".github"
NAMES = ("ally.yml", "ally.yaml")


class RepoConfig(Value):
    """The result of loading a repository's settings files."""

    settings: RepositorySettings = RepositorySettings()
    """If there is any mistake: the defaults, and what `DefaultBranch` keeps of earlier settings."""
    mistakes: tuple[Mistake, ...] = ()
    files: tuple[str, ...] = ()
    inherited: Values = {}
    """What the owner's file says, before the repository's own overrides it."""
    guidance: Inherited = Inherited()
    """The owner's lenses and guidelines."""
    ignored: tuple[str, ...] = ()
    """The repository's own keys that have no effect, because of `enforce`."""
    private_owner: bool = False
    """The owner's `.github` repository is private and this one is not, so it is never quoted."""

    @property
    def advisory(self) -> bool:
        return self.settings.review.mode == "advisory"


def load(files: Mapping[str, bytes | str | None], inherited: Values | None = None) -> RepoConfig:
    """Takes contents by file name, or None for a file that was too large to fetch.

    The repository's own file overrides the owner's, key by key. The owner's is one of `files`,
    under its repository's name, or else was read earlier and is `inherited`.
    """
    owner, own = inherited or {}, Values()
    mistakes = _both_names(list(files))
    for file, content in files.items():
        values, found = _read(file, content.encode() if isinstance(content, str) else content)
        if is_settings_file(file):
            own = values
        else:
            owner = overlay(owner, values)
        mistakes += found
    values, ignored = (only_enforced(owner), ()) if mistakes else combine(owner, own)
    return RepoConfig(
        settings=RepositorySettings.model_validate(values),
        mistakes=tuple(mistakes),
        files=tuple(files),
        inherited=owner,
        ignored=ignored,
    )


def load_checkout(path: Path) -> RepoConfig:
    """The settings in the working tree of the checkout that holds `path`."""
    files = {}
    for file in settings_files(checkout_root(path)):
        with file.open("rb") as opened:
            files[f"{FOLDER}/{file.name}"] = opened.read(MAX_BYTES + 1)
    return load(files)


def checkout_root(path: Path) -> Path:
    """The top of the git checkout that holds `path`, or `path` itself outside one."""
    start = path.resolve()
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start)


def settings_files(root: Path) -> list[Path]:
    found = sorted((root / FOLDER).glob("*"))
    return [file for file in found if file.name.lower() in NAMES and file.is_file()]


def is_settings_file(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return folder == FOLDER and name.lower() in NAMES


def only_repairs(in_force: RepoConfig, changed: Collection[str], after: RepoConfig) -> bool:
    """Whether a change fixes every mistake in the settings in force and does nothing else.

    `after` is the repository's own files after the change, which cannot fix the owner's.
    """
    concerned = (*changed, *(it.file for it in in_force.mistakes))
    return bool(changed) and all(map(is_settings_file, concerned)) and not after.mistakes


def _both_names(files: list[str]) -> list[Mistake]:
    """`ally.yml` beside `ally.yaml`: someone would edit the one that is not read."""
    first_in: dict[str, str] = {}
    return [
        mistake(file, 1, "both_names", other=other)
        for file in files
        if file.rpartition("/")[2].lower() in NAMES
        and (other := first_in.setdefault(file.rpartition("/")[0], file)) != file
    ]


def _read(file: str, content: bytes | None) -> tuple[dict[str, Any], list[Mistake]]:
    """One file's values, or its mistakes."""
    document = Document(file, content)
    values, mistakes = {} if document.values is None else document.values, document.mistakes
    try:
        RepositorySettings.model_validate(values)
    except ValidationError as invalid:
        mistakes += explain(file, invalid, document.lines, bad_yaml=bool(mistakes))
    if mistakes:
        return {}, sorted(dict.fromkeys(mistakes), key=lambda it: it.line)[:MAX_MISTAKES]
    return values, []
