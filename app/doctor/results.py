"""What one check found."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from templates import phrase

Level = Literal["ok", "note", "problem"]


@dataclass(frozen=True, slots=True)
class Result:
    level: Level
    finding: str
    fix: str
    topic: str | None = None
    """Set where it differs from its check's topic."""
    install_at: str | None = None
    """The App's page, if the fix is to install it."""
    app_gone: bool = False
    """GitHub knows no such App."""


Results = AsyncIterator[Result]


def _result(level: Level, name: str, /, **values: object) -> Result:
    """A macro of `doctor.txt` gives the finding on its first line, and the fix after it."""
    finding, _, fix = phrase("doctor.txt", name, **values).partition("\n")
    return Result(level, finding, one_line(fix))


def one_line(text: object) -> str:
    return " ".join(str(text).split())


ok = partial(_result, "ok")
note = partial(_result, "note")
problem = partial(_result, "problem")
