"""What a model returns. Nothing here is trusted until code has checked it."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from reviewers.llm.call import OutputModel
from reviewers.source.secrets import mask
from reviewers.types.findings import SEVERITIES, Severity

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


def _severity_or_none(given: Any) -> str | None:
    return word if (word := _keyword(given)) in SEVERITIES else None


def _prose(text: str) -> str:
    text = mask(text.replace("\0", "").strip())
    return text if len(text) <= _MAX_PROSE else text[: _MAX_PROSE - 1] + "…"


Prose = Annotated[str, AfterValidator(_prose)]
Label = Annotated[str, AfterValidator(lambda text: text.strip("[] ").lower())]
Keyword = BeforeValidator(_keyword)
OptionalSeverity = Annotated[
    Severity | None,
    BeforeValidator(_severity_or_none),
    WithJsonSchema({"type": "string", "enum": list(SEVERITIES)}),
]


class Position(OutputModel):
    path: str = ""
    line: int = 0


class Citation(Position):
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
    also_at: list[Citation] = []
    relies_on: list[Position] = []
    replacement: str = ""


class Findings(OutputModel):
    # Required, so that an unrelated JSON object is not taken for a clean review.
    findings: list[Proposal]
    summary: Prose = ""


class Correction(Citation):
    id: Label = ""
    message: Prose = ""
    cause: str = ""


class Corrections(OutputModel):
    findings: list[Correction]
    withdrawn: list[Label] = []


class Strength(Citation):
    text: Prose = ""


class Unmet(OutputModel):
    criterion: Prose = ""
    why: Prose = ""


class Group(OutputModel):
    paths: list[str] = []
    summary: Prose = ""


class FullReview(Findings):
    """The output of a first review, which also describes the change as a whole."""

    strengths: list[Strength] = []
    unmet: list[Unmet] = []
    walkthrough: list[Group] = []


class Verdict(OutputModel):
    id: Label
    reason: Prose = ""
    verdict: Annotated[Literal["upheld", "refuted"], Keyword]

    @property
    def outcome(self) -> object:
        return self.verdict


class Verdicts(OutputModel):
    verdicts: list[Verdict]


class Judgement(Verdict):
    same_as: Label = ""
    why_blocking: Prose = ""
    severity: OptionalSeverity = None
    message: Prose = ""
    remedy: Prose = ""
    not_at: list[str] = []
    bad_replacement: bool = False

    @property
    def outcome(self) -> object:
        return self.verdict, self.severity


class Judgements(OutputModel):
    verdicts: list[Judgement]
    order: list[Label] = []


class Link(OutputModel):
    id: Label
    same_as: Label = ""


class Grouping(OutputModel):
    verdicts: list[Link]
    order: list[Label] = []


class ProposedRuling(Citation):
    id: Label
    reason: Prose = ""
    state: Annotated[Literal["fixed", "still-present", "no-longer-applicable"], Keyword]


class ProposedRulings(OutputModel):
    rulings: list[ProposedRuling]


class FocusAnswer(Citation):
    question: Prose = ""
    answer: Prose


class FocusAnswers(OutputModel):
    answers: list[FocusAnswer]
    findings: list[Proposal] = []


class QuestionAnswer(Citation):
    answer: Prose = Field(min_length=1)
    withdraw: bool = False
