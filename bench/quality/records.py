"""What each step saves for a case: a JSON file for each review, and one for the judgement."""

from pathlib import Path

from reviewers.llm.call import OutputModel
from reviewers.types.report import Usage
from reviewers.types.values import Value, digest

ALLY, PEER = "ally", "pr-agent"
JUDGEMENT = "judgement"


class Comment(Value):
    """A finding, in the form that all reviewers share."""

    places: list[str]
    text: str
    blocking: bool = False
    folded: bool = False


class Review(Value):
    model: str | None
    verdict: str | None
    """None for a reviewer that gives no verdict."""
    findings: list[Comment]
    usage: Usage
    original: dict


class FindingLabel(OutputModel):
    id: str
    reason: str
    cause: str
    real: bool
    refuse: bool


class DefectLabel(OutputModel):
    id: str
    reason: str
    cause: str
    serious: bool


class Judgement(Value):
    model: str
    judged: str
    """The fingerprint of the findings, which shows whether a review has changed since."""
    findings: dict[str, list[FindingLabel]]
    """By reviewer, in the order of its findings."""
    known: list[DefectLabel]
    usage: Usage


def save(folder: Path, name: str, record: Value) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f"{name}.draft"
    draft.write_text(record.model_dump_json(indent=2), "utf-8")
    draft.replace(folder / f"{name}.json")


def read_reviews(folder: Path) -> dict[str, Review]:
    paths = (folder / f"{name}.json" for name in (ALLY, PEER))
    return {it.stem: Review.model_validate_json(it.read_bytes()) for it in paths if it.exists()}


def read_judgement(folder: Path) -> Judgement | None:
    """None if there is none, or if it is of other findings."""
    if not (path := folder / f"{JUDGEMENT}.json").exists():
        return None
    judgement = Judgement.model_validate_json(path.read_bytes())
    return judgement if judgement.judged == fingerprint(read_reviews(folder)) else None


def fingerprint(reviews: dict[str, Review]) -> str:
    return digest({name: [(f.places, f.text) for f in it.findings] for name, it in reviews.items()})
