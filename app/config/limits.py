"""Who may settle findings while the settings are invalid. A typo must not lift a limit."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from app.config.model import CommandSettings

_COMMENT = re.compile(r"(?<!\S)#.*")
_KEY = re.compile(r"(?<![\w-])([\w-]+)[\"']?[ \t]*[:=]")
_WORD = re.compile(r"\w[\w.-]*(?:/[\w.-]+|\[bot\])?")
_OFF = ("false", "no", "off")
_MISSPELT = 0.8


def limits_held(last_valid: CommandSettings, broken: Iterable[bytes]) -> CommandSettings:
    """Where the last valid settings set no limit, the first broken file that names one does."""
    held = last_valid.model_dump(exclude_defaults=True)
    for content in broken:
        held = _named_in(content) | held
    return CommandSettings.model_validate(held)


def _named_in(content: bytes) -> dict[str, object]:
    """Goes by words, since the file may not be YAML, and the limit's own key may be the mistake."""
    text = _COMMENT.sub("", content.replace(b"\0", b"").decode(errors="replace"))
    _, *parts = _KEY.split(text)
    limits: dict[str, object] = {}
    for written, value in zip(parts[::2], parts[1::2], strict=True):
        keys = get_close_matches(written[:40].lower(), CommandSettings.model_fields, 1, _MISSPELT)
        if not keys or not (words := _WORD.findall(value)):
            continue
        if not isinstance(CommandSettings.model_fields[keys[0]].default, bool):
            limits.setdefault(keys[0], words)
        elif words[0].lower() not in _OFF:
            limits[keys[0]] = True
    return limits
