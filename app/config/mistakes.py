"""What is wrong with a settings file, and where. The messages are in config/mistakes.md."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

import templates
from app.config.shape import settings_shape
from reviewers.types.values import Value

KeyPath = tuple[str | int, ...]
"""Where a value is, as in the `loc` of pydantic's errors: `("review", "ignore", 0)`."""

MAX_MISTAKES = 20
_MAX_QUOTE = 80
_MISSING = ("missing", "too_short")
_UNPARSABLE = ("literal_error", "duration", "bool_parsing", "int_parsing")


class Mistake(Value):
    file: str
    line: int
    message: str
    """Markdown on one line, safe to publish."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


def mistake(file: str, line: int, macro: str, /, **values: object) -> Mistake:
    shown = {
        name: f"{value[:_MAX_QUOTE]}…"
        if isinstance(value, str) and len(value) > _MAX_QUOTE
        else value
        for name, value in values.items()
    }
    message = templates.phrase("config/mistakes.md", macro, **shown)
    return Mistake(file=file, line=line, message=" ".join(message.split()))


def dotted(path: KeyPath) -> str:
    return "".join("[]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")


def explain(
    file: str, invalid: ValidationError, lines: Mapping[KeyPath, int], *, bad_yaml: bool
) -> list[Mistake]:
    """pydantic's errors as mistakes. `bad_yaml`: some values could not be read from the file."""

    def line(error: ErrorDetails) -> int:
        return lines[error["loc"][:-1] if error["type"] in _MISSING else error["loc"]]

    errors = sorted(invalid.errors(include_url=False), key=line)
    # A key that was misspelt, or a value that was refused, is not also reported as missing.
    if bad_yaml or any(it["type"] == "extra_forbidden" or _is_wrong_shape(it) for it in errors):
        errors = [it for it in errors if it["type"] not in _MISSING]
    return [_explain(file, line(error), error) for error in errors[:MAX_MISTAKES]]


def _is_wrong_shape(error: ErrorDetails) -> bool:
    """A collection where a scalar belongs, or the reverse, is left as its YAML node."""
    return isinstance(error["input"], yaml.Node)


def _explain(file: str, line: int, error: ErrorDetails) -> Mistake:
    path, written = error["loc"], error["input"]
    key = dotted(path)
    if error["type"] == "extra_forbidden":
        return _unknown_key(file, line, path)
    if error["type"] in _MISSING:
        return mistake(file, line, "missing", key=key)
    shape = settings_shape().at(path)
    if _is_wrong_shape(error):
        return mistake(file, line, "wrong_shape", key=key, shape=shape)
    if error["type"] in _UNPARSABLE:
        near = nearest(written, ("true", "false") if shape.kind == "boolean" else shape.choices)
        return mistake(file, line, "wrong_value", key=key, written=written, shape=shape, near=near)
    rule = error["msg"].removeprefix("Value error, ")
    return mistake(file, line, "broken_rule", key=key, written=str(written), rule=rule)


def _unknown_key(file: str, line: int, path: KeyPath) -> Mistake:
    key, valid = str(path[-1]), list(settings_shape().at(path[:-1]).fields)
    if key != key.strip():
        return mistake(file, line, "odd_space")
    near = None if "." in key else nearest(key, valid)
    elsewhere = [known for known, _ in settings_shape().walk() if f".{known}".endswith(f".{key}")]
    return mistake(
        file, line, "unknown_key", key=dotted(path), near=near, elsewhere=elsewhere, valid=valid
    )


def nearest(written: str, valid: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(written[:_MAX_QUOTE].lower(), list(valid), n=1)), None)
