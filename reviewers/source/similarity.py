"""Whether one finding repeats another, judged by location and wording.

Only for pairs that the judge never sees: an analyzer's finding and a model's, or the findings of
two pull requests.
"""

import re
from functools import lru_cache

from reviewers.types.findings import Finding

_MIN_SIMILARITY = 0.3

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


def repeats(new: Finding, earlier: Finding, *, same_code: bool = False) -> bool:
    """Never true of a finding that is more severe or has a new cause, whatever its words.

    `same_code`: nothing has changed since `earlier`, so the two may quote one cause differently.
    """
    overlaps = new.line <= earlier.last_line and earlier.line <= new.last_line
    if new.path != earlier.path or not overlaps or new.rank < earlier.rank:
        return False
    if not same_code and has_new_cause(new, earlier):
        return False
    ours, theirs = names(new), names(earlier)
    if ours - theirs and theirs - ours:
        return False
    return similarity(new, earlier) >= _MIN_SIMILARITY


def has_new_cause(new: Finding, earlier: Finding) -> bool:
    """Whether it quotes code, as its place or its cause, that the earlier finding did not."""
    known = "".join((earlier.evidence + earlier.cause).split())
    return any("".join(code.split()) not in known for code in (new.evidence, new.cause))


def names(finding: Finding) -> frozenset[str]:
    return frozenset(_QUOTED.findall(finding.message))


def similarity(one: Finding, other: Finding) -> float:
    """From 0 to 1. Words of the code count little: all defects on a line share them."""
    if one.message == other.message or (one.replacement and one.replacement == other.replacement):
        return 1.0
    if _QUOTED.sub("", one.message) == _QUOTED.sub("", other.message):
        return float(bool(names(one) & names(other)))  # Same text: the names decide.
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
