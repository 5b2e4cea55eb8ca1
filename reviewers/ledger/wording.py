"""Whether two texts describe one defect.

The lenses are told what has been said, and judge by meaning. This is the net below them.
"""

import re
from functools import lru_cache

from reviewers.findings import Finding

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")
_QUOTED = re.compile(r"`([^`]+)`")
_FILLER = frozenset(
    """about add after all also and any are because been before being but call called calls can
    cannot case cause causes code could does each error errors every exception fail fails failure
    for from function gets has have here how instead into its line make makes may method might must
    never not now one only other raise raised raises result return returned returns should since
    than that the their them then there they this throw throws use used uses value was when where
    which while will with without would crash crashes caller callers""".split()  # noqa: SIM905
)
# Each row is one kind of defect, by the starts of the words that reviewers use for it.
_KINDS = (
    ("undefin", "defined", "unbound", "undeclar", "declared", "unresolv", "imported"),
    ("none", "null", "nil"),
    ("divi", "zero", "denominat"),
    ("leak", "close", "unclos", "releas"),
    ("race", "racy", "concurren", "atomic", "thread"),
    ("swallow", "silent", "silenc", "suppress", "discard", "hide", "hidden"),
    ("inject", "sanit", "unsanit", "unescap", "interpolat", "parameteri", "parametri"),
    ("bounds", "index", "overrun"),
    ("secret", "credential", "password", "hardcod"),
    ("await", "unawait", "coroutine"),
    ("hang", "timeout", "forever", "indefinite"),
    ("mutab", "mutat", "shared"),
)


def subject(finding: Finding) -> object:
    """What an analyzer's message is about, without the line numbers that shift."""
    return names(finding) or re.sub(r"\b\d+\b", "", finding.message)


def names(finding: Finding) -> frozenset[str]:
    return frozenset(_QUOTED.findall(finding.message))


def similarity(one: Finding, other: Finding) -> float:
    """From 0 to 1. Words of the code count little: all defects on a line share them."""
    if one.message == other.message or (one.replacement and one.replacement == other.replacement):
        return 1.0
    if _QUOTED.sub("", one.message) == _QUOTED.sub("", other.message):
        return float(bool(names(one) & names(other)))  # The same said of something else is news.
    code = _terms(f"{one.evidence} {other.evidence} {one.symbol} {other.symbol}")

    def weight(terms: frozenset[str]) -> float:
        return sum(0.25 if term in code else 3 if term.isdigit() else 1 for term in terms)

    ours, theirs = _terms(one.message), _terms(other.message)
    return weight(ours & theirs) / max(min(weight(ours), weight(theirs)), 1)


@lru_cache(maxsize=4096)
def _terms(text: str) -> frozenset[str]:
    words = (word.lower() for word in _WORD.findall(text))
    return frozenset(_term(word) for word in words if len(word) > 2 and word not in _FILLER)


def _term(word: str) -> str:
    kind = next((number for number, row in enumerate(_KINDS) if word.startswith(row)), None)
    return word.removesuffix("s")[:5] if kind is None else str(kind)
