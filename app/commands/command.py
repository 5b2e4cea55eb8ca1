"""One thing that a comment asks for."""

from typing import Literal

from reviewers.types.values import Value

Action = Literal[
    "config",
    "dismiss",
    "forget",
    "help",
    "hint",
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
PASS_A_CHECK: tuple[Action, ...] = ("dismiss", "track", "override")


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
    suggested: "Command | None" = None
    """For a hint: what the comment may have meant. It is shown, never carried out."""

    @property
    def intent(self) -> Action:
        """Decides who may ask, so that nobody is told to paste a command that would be refused."""
        return (self.suggested or self).action


def hint(suggested: Command) -> Command:
    return Command(action="hint", suggested=suggested)
