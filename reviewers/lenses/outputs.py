"""What a model returns. Nothing here is believed until code has checked it."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from reviewers.llm.shapes import Shape
from reviewers.source.secrets import mask
from reviewers.types.findings import Severity

_MAX_PROSE = 4_000
_SYNONYMS = {
    "blocker": "critical",
    "high": "important",
    "major": "important",
    "medium": "important",
    "low": "suggestion",
    "minor": "suggestion",
    "nit": "suggestion",
}


def _keyword(given: Any) -> str:
    word = "-".join(str(given).lower().replace("_", " ").split())
    return _SYNONYMS.get(word, word)


def _prose(text: str) -> str:
    text = mask(text.replace("\0", "").strip())
    return text if len(text) <= _MAX_PROSE else text[: _MAX_PROSE - 1] + "…"


Prose = Annotated[str, AfterValidator(_prose)]
Label = Annotated[str, AfterValidator(lambda text: text.strip("[] ").lower())]
Keyword = BeforeValidator(_keyword)


class Citation(Shape):
    path: str = ""
    line: int = 0
    quote: str = ""


class Proposal(Citation):
    path: str
    line: int
    quote: str
    message: Prose
    remedy: Prose = ""
    severity: Annotated[Severity, Keyword]
    lens: Label = ""
    cause: str = ""
    replacement: str = ""


class Findings(Shape):
    # Required, so that an object with something else in it does not pass for a clean reading.
    findings: list[Proposal]
    summary: Prose = ""


class Correction(Citation):
    id: Label = ""
    message: Prose = ""
    cause: str = ""


class Corrections(Shape):
    findings: list[Correction]
    withdrawn: list[Label] = []


class Strength(Citation):
    text: Prose = ""


class Unmet(Shape):
    criterion: Prose = ""
    why: Prose = ""


class Group(Shape):
    paths: list[str] = []
    summary: Prose = ""


class Survey(Findings):
    """A first reading, which also appraises the change."""

    strengths: list[Strength] = []
    unmet: list[Unmet] = []
    walkthrough: list[Group] = []


class Verdict(Shape):
    id: Label
    reason: Prose = ""
    verdict: Annotated[Literal["upheld", "refuted"], Keyword]
    severity: Annotated[Severity, Keyword] = "critical"
    """A ceiling: a verifier can only lower a severity."""
    same_as: Label = ""
    bad_replacement: bool = False


class Verdicts(Shape):
    verdicts: list[Verdict]


class Opinion(Citation):
    id: Label
    reason: Prose = ""
    state: Annotated[Literal["fixed", "still-present", "no-longer-applicable"], Keyword]


class Opinions(Shape):
    rulings: list[Opinion]


class FocusAnswer(Citation):
    question: Prose = ""
    answer: Prose


class FocusAnswers(Shape):
    answers: list[FocusAnswer]
    findings: list[Proposal] = []


class Response(Citation):
    answer: Prose = Field(min_length=1)
    withdraw: bool = False
