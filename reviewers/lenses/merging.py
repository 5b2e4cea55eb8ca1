"""Tells when two texts make the same point. The verifier catches what wording hides."""

import re

from reviewers.findings import Finding
from reviewers.lenses.quotes import squeezed
from reviewers.request import Remark

_NEAR = 3
_WORD = re.compile(r"\w{3,}|\d+")
_FILLER = frozenset(
    "the and this that when with for are not but its can will which from has have does".split()  # noqa: SIM905
)


def same_cause(one: Finding, other: Finding) -> bool:
    return (
        one.path == other.path
        and one.line <= other.last_line
        and other.line <= one.last_line
        and _shared(one.message, other.message) >= 0.6
    )


def repeats(new: Finding, earlier: Finding) -> bool:
    """An earlier, milder remark on the same code must not hide a graver one."""
    if new.path != earlier.path:
        return False
    shared = _shared(new.message, earlier.message)
    same_code = squeezed(new.evidence) == squeezed(earlier.evidence)
    if same_code and new.symbol == earlier.symbol:
        return shared >= (0.3 if new.rank >= earlier.rank else 0.6)
    return abs(new.line - earlier.line) <= _NEAR and shared >= 0.7 and new.symbol == earlier.symbol


def echoes(new: Finding, thread: Remark) -> bool:
    return (
        new.path == thread.path
        and new.line - _NEAR <= thread.line <= new.last_line + _NEAR
        and _shared(new.message, thread.text) >= 0.6
    )


def _shared(text: str, other: str) -> float:
    """The share of the first text's words that the other has too."""
    words, others = (set(_WORD.findall(each.lower())) - _FILLER for each in (text, other))
    return len(words & others) / len(words) if words else float(text == other)
