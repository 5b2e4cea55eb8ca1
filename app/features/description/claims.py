"""What the description claims, set against the change itself."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from app.features.description import paths, vocabulary, words
from app.features.description.filling import Filling, is_waived
from app.features.description.markdown import Line
from app.features.description.pull import Facts
from app.features.description.result import Advice

_DONE = r"(?:add(?:ed)?|wrote|written|updated?|included|extended|created|adjusted)"
_HEDGED = re.compile(
    r"\b(?:no|not|t|none|relevant|necessary|needed|appropriate|any|either|comments?|docstrings?|"
    r"inline|separate|existing|manual|plan|steps|instructions|results|evidence)\b"
)
_ON_COMMIT = re.compile(
    r"(?:\b(?:verified|tested|validated|checked|pass(?:ed|es|ing)?|green)\b[^.;]{0,60}?"
    r"\b(?:on|at|against) (?:the )?(?:exact |current |latest )?head|\bexact[ -]head)"
    r"(?: commit| sha)?:? \(?([0-9a-f]{7,40})\b",
    re.IGNORECASE,
)


def _claim(subject: str) -> re.Pattern[str]:
    return re.compile(
        rf"\b{_DONE} (?:(?!for |to |in |by |ran |run )\w+ ){{0,4}}{subject}\b"
        rf"|\b{subject} (?:\w+ ){{0,6}}(?:added|written|updated|included)\b"
    )


_TESTS = _claim(r"(?:tests?|specs|test cases?)")
_DOCS = _claim(r"(?:docs|documentation|readme)")
_EITHER = re.compile(r"\b(?:tests?|docs|documentation) (?:and )?or (?!updated|added)")


@dataclass(frozen=True, slots=True)
class Claims:
    tests: str | None
    """The ticked box that says tests were changed."""
    docs: str | None
    heads: tuple[str, ...]


def read_claims(filling: Filling) -> Claims:
    ticked = list(_plainly_ticked(filling))
    said = (line.text for line in filling.lines if line.kind in ("text", "box"))
    return Claims(
        tests=next((text for text, key in ticked if _TESTS.search(key)), None),
        docs=next((text for text, key in ticked if _DOCS.search(key)), None),
        heads=tuple(sha.lower() for text in said for sha in _ON_COMMIT.findall(text)),
    )


def _plainly_ticked(filling: Filling) -> Iterator[tuple[str, str]]:
    """Ticking "tests added where applicable", or a kind of change, claims nothing."""
    options = {
        id(line)
        for section in filling.template.sections
        for choice in section.choices
        for box in choice.boxes
        for line in filling.boxes.get(box, ())
    }
    for line in filling.lines:
        if line.ticked and id(line) not in options and _mentions_work(line):
            key = words.key(line.text)
            hedged = _HEDGED.search(key) or _EITHER.search(key) or vocabulary.is_conditional(key)
            if not hedged and not is_waived(line):
                yield line.text, key


def _mentions_work(line: Line) -> bool:
    text = line.text.lower()
    return any(word in text for word in ("test", "spec", "doc", "readme"))


async def claim_advice(claims: Claims, facts: Facts) -> list[Advice]:
    advice = []
    if (claims.tests or claims.docs) and (changed := await facts.changed()):
        if claims.tests and not await paths.changes_a_test(changed, facts):
            advice.append(Advice("tests-claim", claims.tests))
        if claims.docs and not any(map(paths.is_documentation, changed)):
            advice.append(Advice("docs-claim", claims.docs))
    if claims.heads and (head := await facts.head()) and not head.startswith(claims.heads):
        advice.append(Advice("stale-head", claims.heads[-1], head))
    return advice
