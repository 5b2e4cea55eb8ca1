"""Why `ally status` has no answer."""

from templates import phrase

WORDS = "terminal/status.txt"


class CannotTell(Exception):
    """Its message is one line that names the cause."""

    def __init__(self, macro: str, /, **values: object) -> None:
        super().__init__(phrase(WORDS, macro, **values))
