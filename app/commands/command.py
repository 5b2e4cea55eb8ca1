"""One thing that a comment asks for."""

from typing import Literal

from reviewers.values import Value

Action = Literal[
    "config",
    "dismiss",
    "forget",
    "help",
    "notes",
    "override",
    "pause",
    "question",
    "remember",
    "resume",
    "retry",
    "review",
    "track",
]


class Command(Value):
    action: Action
    sha: str | None = None
    """The commit that a review names, in lower case and perhaps abbreviated."""
    focus: str = ""
    """What a review or a retry is asked to look at."""
    full: bool = False
    text: str = ""
    """The question, the reason, the note, or the issue that tracks a finding."""
    target: str | None = None
    """A finding (`h5b2w`, `prior:14dbace critical 1`, `critical 1`, `path:line`) or a note."""
    paths: tuple[str, ...] = ()
    """The globs that a note is for."""
    remember: str = ""
    """A note that comes with a dismissal."""
