"""A model labels all the findings on one pull request, without knowing who made them."""

import random
from pathlib import Path

from bench.quality.cases import Unavailable
from bench.quality.rebuilding import Rebuilt
from bench.quality.records import DefectLabel, FindingLabel, Judgement, Review, fingerprint
from reviewers.git.repository import Repository
from reviewers.lenses.prompts import clip, fence
from reviewers.lenses.sources import Sources
from reviewers.lenses.tools import RepoTools
from reviewers.llm.call import Call, OutputModel
from reviewers.llm.caller import Caller
from reviewers.types.host import Host
from reviewers.types.report import Usage
from reviewers.types.settings import ReviewRules

_INSTRUCTIONS = Path(__file__).with_name("judge.md")
_TEXT_SIZE = 12_000
_TOOL_ROUNDS = 8


class Labels(OutputModel):
    findings: list[FindingLabel]
    known: list[DefectLabel]


async def judge(model: str, rebuilt: Rebuilt, reviews: dict[str, Review]) -> Judgement:
    judged = fingerprint(reviews)
    order = [(name, n) for name, review in reviews.items() for n in range(len(review.findings))]
    random.Random(judged).shuffle(order)
    ids = {key: f"f{number}" for number, key in enumerate(order, 1)}
    findings = {}
    for (name, index), label in ids.items():
        finding = reviews[name].findings[index]
        findings[label] = f"{', '.join(finding.places)}\n{finding.text}"
    known = {f"k{number}": text for number, text in enumerate(rebuilt.known, 1)}
    labels, usage = Labels(findings=[], known=[]), Usage()
    if findings or known:
        labels, usage = await _ask(model, rebuilt, findings, known)
    of_finding = {label.id: label for label in labels.findings}
    return Judgement(
        model=model,
        judged=judged,
        findings={
            name: [of_finding[ids[name, index]] for index in range(len(review.findings))]
            for name, review in reviews.items()
        },
        known=labels.known,
        usage=usage,
    )


async def _ask(
    model: str, rebuilt: Rebuilt, findings: dict[str, str], known: dict[str, str]
) -> tuple[Labels, Usage]:
    def omissions(labels: Labels) -> str:
        return " ".join(
            f"`{field}` must have each of these ids once, and no other: {', '.join(wanted)}."
            for field, wanted in (("findings", findings), ("known", known))
            if sorted(label.id for label in getattr(labels, field)) != sorted(wanted)
        )

    messages = clip("\n\n".join(rebuilt.messages), _TEXT_SIZE)
    sections = {
        "Title": fence(rebuilt.title),
        "Commit messages": fence(messages),
        "Diff": fence(rebuilt.diff),
        "Known defects": _listed(known),
        "Findings": _listed(findings),
    }
    question = "\n\n".join(f"# {heading}\n{text}" for heading, text in sections.items())
    instructions = _INSTRUCTIONS.read_text("utf-8")
    call = Call("judge", model, instructions, (question,), Labels, _TOOL_ROUNDS, omissions)
    async with Repository(rebuilt.folder / ".git") as repo:
        change = await repo.change(rebuilt.base, rebuilt.head)
        caller = Caller(Host(), RepoTools(Sources(repo, change, ReviewRules())), None)
        labels = (await caller.ask(call)).value
    if missing := omissions(labels):
        raise Unavailable(f"the judge's answer is incomplete: {missing}")
    return labels, caller.spent


def _listed(texts: dict[str, str]) -> str:
    rows = (f"{label}:\n{fence(clip(text, _TEXT_SIZE))}" for label, text in texts.items())
    return "\n".join(rows) or "None."
