"""The operator's settings in `.env`, for the commands that run or manage a server."""

import io
import os
import re
from collections.abc import Callable
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from templates import phrase

_WORDS = "env_file.md"
_OURS = re.compile(r"\s*(?:export\s+)?ALLY_")


class EnvFileError(Exception):
    """Quotes none of the file, since any line may be a secret."""


def load_env_file(file: Path, say: Callable[[str], object]) -> None:
    """Into the environment, where the model's libraries and git look too. What is there stays."""
    bindings = list(parse_stream(io.StringIO(_text(file))))
    # A project's own file may have a DATABASE_URL, and Ally would make its tables there.
    if not any(_OURS.match(it.original.string) for it in bindings):
        say(phrase(_WORDS, "not_ours", file=file))
        return
    for binding in bindings:
        if binding.error or not _fits_environment(binding):
            raise EnvFileError(phrase(_WORDS, "bad_line", file=file, line=_line(binding)))
    values = {it.key: it.value for it in bindings if it.key and it.value is not None}
    overridden = [name for name, value in values.items() if os.environ.get(name, value) != value]
    for name, value in values.items():
        os.environ.setdefault(name, value)
    say(phrase(_WORDS, "read", file=file, overridden=overridden))


def _text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise EnvFileError(phrase(_WORDS, "unreadable", file=file, cause=error.strerror)) from None


def _fits_environment(binding: Binding) -> bool:
    return "\0" not in binding.original.string and "=" not in (binding.key or "")


def _line(binding: Binding) -> int:
    """The parser counts the blank lines before a statement as part of it."""
    text = binding.original.string
    return binding.original.line + text.removesuffix(text.lstrip()).count("\n")
