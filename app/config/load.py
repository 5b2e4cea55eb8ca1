"""Settings files in; settings, or what is wrong with them, out."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from app.config.document import MAX_BYTES, compose, too_large
from app.config.mistakes import Mistake, mistake, nearest
from app.config.model import RepositorySettings
from app.config.reader import KeyPath, Reader, dotted
from app.config.shape import settings_shape
from reviewers.types.values import Value

FOLDER = ".github"
NAMES = ("ally.yml", "ally.yaml")


class RepoConfig(Value):
    settings: RepositorySettings = RepositorySettings()
    """If there is any mistake, the defaults, to which `DefaultBranch` adds limits on commands."""
    mistakes: tuple[Mistake, ...] = ()
    files: tuple[str, ...] = ()


def is_settings_file(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return folder == FOLDER and name.lower() in NAMES


def only_repairs(in_force: RepoConfig, changed: Collection[str], after: RepoConfig) -> bool:
    """Whether a change mends every mistake in force and does nothing else.

    `after` is what it makes of the repository's own files. It cannot mend the owner's.
    """
    concerned = (*changed, *(wrong.file for wrong in in_force.mistakes))
    return bool(changed) and all(map(is_settings_file, concerned)) and not after.mistakes


def load(files: Mapping[str, bytes | str | None]) -> RepoConfig:
    """Takes contents by file name, or None for a file that was too large to fetch.

    A later file overrides an earlier one, key by key.
    """
    values: dict[str, Any] = {}
    mistakes = _twins(list(files))
    for file, content in files.items():
        found, wrong = _read(file, content.encode() if isinstance(content, str) else content)
        values = _overlay(values, found)
        mistakes += wrong
    if mistakes:
        return RepoConfig(mistakes=tuple(mistakes), files=tuple(files))
    return RepoConfig(settings=RepositorySettings.model_validate(values), files=tuple(files))


def checkout_root(path: Path) -> Path:
    """The top of the git checkout that holds `path`, or `path` itself outside one."""
    start = path.resolve()
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start)


def settings_files(root: Path) -> list[Path]:
    found = sorted((root / FOLDER).glob("*"))
    return [file for file in found if file.name.lower() in NAMES and file.is_file()]


def load_checkout(path: Path) -> RepoConfig:
    """The settings in the working tree of the checkout that holds `path`."""
    files = {}
    for file in settings_files(checkout_root(path)):
        with file.open("rb") as opened:
            files[f"{FOLDER}/{file.name}"] = opened.read(MAX_BYTES + 1)
    return load(files)


def _twins(files: list[str]) -> list[Mistake]:
    """`ally.yml` beside `ally.yaml`: someone would edit the one that is not read."""
    first_in: dict[str, str] = {}
    return [
        mistake(file, 1, "twin", other=other)
        for file in files
        if file.rpartition("/")[2].lower() in NAMES
        and (other := first_in.setdefault(file.rpartition("/")[0], file)) != file
    ]


def _read(file: str, content: bytes | None) -> tuple[dict[str, Any], list[Mistake]]:
    document = too_large(file) if content is None else compose(file, content)
    if document is None:
        return {}, []
    if isinstance(document, Mistake):
        return {}, [document]
    reader = Reader(file)
    values = reader.read(document, settings_shape()) or {}
    try:
        RepositorySettings.model_validate(values)
    except ValidationError as invalid:
        _explain(reader, invalid.errors())
    return values, sorted(dict.fromkeys(reader.mistakes), key=lambda wrong: wrong.line)


def _explain(reader: Reader, errors: list[ErrorDetails]) -> None:
    # A key that was misspelt, or an item that was refused, is not also reported as missing.
    something_dropped = bool(reader.mistakes)
    for error in errors:
        ref: KeyPath = error["loc"]
        key = dotted(ref)
        if error["type"] in ("missing", "too_short"):
            if not something_dropped:
                reader.complain(reader.seen[ref[:-1]][0], "missing", key=key)
            continue
        line, shape = reader.seen[ref]
        written = str(error["input"])
        choices = ("true", "false") if shape.kind == "boolean" else shape.choices
        unreadable = error["type"] in ("literal_error", "duration", "bool_parsing", "int_parsing")
        reader.complain(
            line,
            "wrong_value" if unreadable else "broken_rule",
            key=key,
            written=written,
            shape=shape,
            near=nearest(written, choices),
            rule=error["msg"].removeprefix("Value error, "),
        )


def _overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    return under | {
        key: _overlay(under.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in over.items()
    }
