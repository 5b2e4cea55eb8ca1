"""Other people's text, made unable to command a terminal."""

import re

_CONTROL = re.compile(
    r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    """On one line, with each control character spelt out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
