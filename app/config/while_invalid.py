"""The settings that hold while the default branch's are invalid. Pure."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from app.config.load import RepoConfig
from app.config.model import CommandSettings, RepositorySettings
from app.config.policy import Values, combine, only_enforced

_COMMENT = re.compile(r"(?<!\S)#.*")
_KEY = re.compile(r"(?<![\w-])([\w-]+)[\"']?[ \t]*[:=]")
_WORD = re.compile(r"\w[\w.-]*(?:/[\w.-]+|\[bot\])?")
_MODE = re.compile(r"(?<![\w-])mode[\"']?[ \t]*[:=][ \t\"']*(\w*)", re.IGNORECASE)
_OFF = ("false", "no", "off")
_MIN_SIMILARITY = 0.8


def settings_while_invalid(
    last_valid: RepoConfig, broken: Iterable[bytes], current: Iterable[bytes]
) -> RepositorySettings:
    """The defaults, but a typo lifts no limit and nothing enforced, and ends no advisory mode."""
    limits = _command_limits(last_valid.settings.commands, broken)
    kept: Values = {"commands": limits.model_dump(mode="json")}
    values, _ = combine(only_enforced(last_valid.inherited), kept)
    settings = RepositorySettings.model_validate(values)
    modes = [mode.lower() for content in current for mode in _MODE.findall(_uncommented(content))]
    if last_valid.advisory and modes[-1:] == ["advisory"]:
        review = settings.review.model_copy(update={"mode": "advisory"})
        return settings.model_copy(update={"review": review})
    return settings


def _uncommented(content: bytes) -> str:
    return _COMMENT.sub("", content.replace(b"\0", b"").decode(errors="replace"))


def _command_limits(last_valid: CommandSettings, broken: Iterable[bytes]) -> CommandSettings:
    """Who may settle findings while the settings are invalid: a typo must not lift a limit.

    Where the last valid settings set no limit, the first broken file that names one does.
    """
    limits = last_valid.model_dump(exclude_defaults=True)
    for content in broken:
        limits = _limits_named_in(content) | limits
    return CommandSettings.model_validate(limits)


def _limits_named_in(content: bytes) -> dict[str, object]:
    """Searches the text, since the file may not be YAML and the limit's key may be misspelt."""
    _, *parts = _KEY.split(_uncommented(content))
    limits: dict[str, object] = {}
    for written, value in zip(parts[::2], parts[1::2], strict=True):
        keys = get_close_matches(
            written[:40].lower(), CommandSettings.model_fields, 1, _MIN_SIMILARITY
        )
        if not keys or not (words := _WORD.findall(value)):
            continue
        if not isinstance(CommandSettings.model_fields[keys[0]].default, bool):
            limits.setdefault(keys[0], words)
        elif words[0].lower() not in _OFF:
            limits[keys[0]] = True
    return limits
