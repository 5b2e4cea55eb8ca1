"""What is wrong with a settings file, and where."""

from collections.abc import Iterable
from difflib import get_close_matches

import templates
from reviewers.types.values import Value

MAX_QUOTE = 80


class Mistake(Value):
    file: str
    line: int
    message: str
    """Markdown on one line, fit to publish."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


def mistake(file: str, line: int, macro: str, /, **values: object) -> Mistake:
    shown = {
        name: f"{value[:MAX_QUOTE]}…"
        if isinstance(value, str) and len(value) > MAX_QUOTE
        else value
        for name, value in values.items()
    }
    message = templates.phrase("config/mistakes.md", macro, **shown)
    return Mistake(file=file, line=line, message=" ".join(message.split()))


def nearest(written: str, valid: Iterable[str]) -> str | None:
    matches = get_close_matches(written[:MAX_QUOTE].lower(), list(valid), n=1)
    return matches[0] if matches else None
