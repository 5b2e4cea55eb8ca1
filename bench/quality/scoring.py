"""The figures that follow from the reviews and the judge's labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.quality.records import ALLY, PEER, Comment, DefectLabel, FindingLabel, Judgement, Review
from reviewers.types.report import Usage

_NONE = "–"


@dataclass(frozen=True)
class Result:
    name: str
    reviews: dict[str, Review]
    judgement: Judgement

    @property
    def known_serious(self) -> set[str]:
        return {_cause(label) for label in self.judgement.known if label.serious}

    @property
    def serious(self) -> set[str]:
        """The causes that should hold the merge, whether known or found by any reviewer."""
        labels = (label for each in self.judgement.findings.values() for label in each)
        return self.known_serious | {_cause(label) for label in labels if _deserves(label)}

    def labelled(self, reviewer: str) -> list[tuple[Comment, FindingLabel]]:
        findings = self.reviews[reviewer].findings
        return list(zip(findings, self.judgement.findings[reviewer], strict=True))

    def causes(self, reviewer: str, *, blocking: bool = False) -> set[str]:
        pairs = self.labelled(reviewer)
        return {_cause(label) for f, label in pairs if label.real and (f.blocking or not blocking)}

    def is_right(self, reviewer: str) -> bool:
        """An incomplete review is never right."""
        right = ("blocked",) if self.serious else ("clear", "analyzed", "exempt")
        return self.reviews[reviewer].verdict in right


def _cause(label: FindingLabel | DefectLabel) -> str:
    return " ".join(label.cause.casefold().split()) or label.id


def _deserves(label: FindingLabel) -> bool:
    return label.real and label.refuse


def figures(results: Sequence[Result], reviewer: str) -> dict[str, str]:
    reviews = [result.reviews[reviewer] for result in results]
    pairs = [pair for result in results for pair in result.labelled(reviewer)]
    blockers = [label for finding, label in pairs if finding.blocking]
    passable = [result.reviews[reviewer] for result in results if not result.serious]
    distinct = sum(len({_cause(label) for _, label in it.labelled(reviewer)}) for it in results)
    unfolded = [[f for f in review.findings if not f.folded] for review in reviews]
    usage = sum((review.usage for review in reviews), Usage())
    peer_input = sum(it.reviews[PEER].usage.input_tokens for it in results if PEER in it.reviews)

    def found(serious: str, *, blocking: bool = False) -> str:
        wanted = [(getattr(it, serious), it.causes(reviewer, blocking=blocking)) for it in results]
        return _share(sum(len(a & b) for a, b in wanted), sum(len(a) for a, _ in wanted))

    of_verdicts = {
        "Pull requests with the right verdict": _share(
            sum(result.is_right(reviewer) for result in results), len(results)
        ),
        "Blocked, of those that should pass": _share(
            sum(review.verdict == "blocked" for review in passable), len(passable)
        ),
        "Incomplete reviews": str(sum(review.verdict == "incomplete" for review in reviews)),
        "Blockers that deserve to block": _share(sum(map(_deserves, blockers)), len(blockers)),
        "Serious defects blocking": found("serious", blocking=True),
    }
    if any(review.verdict is None for review in reviews):
        of_verdicts = dict.fromkeys(of_verdicts, _NONE)
    return of_verdicts | {
        "Serious defects reported": found("serious"),
        "Known serious defects reported": found("known_serious"),
        "Findings that are wrong": _share(sum(not label.real for _, label in pairs), len(pairs)),
        "Findings that repeat a cause": _share(len(pairs) - distinct, len(pairs)),
        "Findings unfolded in one report, most": str(max(map(len, unfolded))),
        "Unfolded beyond its blockers, most": str(
            max(sum(not finding.blocking for finding in shown) for shown in unfolded)
        ),
        "Input tokens for a pull request, mean": f"{usage.input_tokens / len(results):,.0f}",
        "Input tokens against PR-Agent's": (
            f"{usage.input_tokens / peer_input:.1f}×" if peer_input else _NONE
        ),
        "Output tokens for a pull request, mean": f"{usage.output_tokens / len(results):,.0f}",
        "Model requests for a pull request, mean": f"{usage.requests / len(results):.1f}",
        "Cost of a pull request, mean": (
            _NONE if usage.cost is None else f"${usage.cost / len(results):.2f}"
        ),
    }


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.0%})" if whole else "0 of 0"


def tables(results: Sequence[Result]) -> str:
    """In Markdown. Every result has the same reviewers."""
    reviewers = list(results[0].reviews)
    cases = [["Case", "Serious defects", *reviewers]]
    cases += [[it.name, len(it.serious), *(_cell(it, r) for r in reviewers)] for it in results]
    columns = [figures(results, reviewer) for reviewer in reviewers]
    totals = [["Measure", *reviewers], *([row, *(c[row] for c in columns)] for row in columns[0])]
    return f"{_table(cases)}\n\n{_table(totals)}"


def _cell(result: Result, reviewer: str) -> str:
    review = result.reviews[reviewer]
    found = len(result.serious & result.causes(reviewer))
    text = f"findings {len(review.findings)}, serious found {found}"
    if reviewer == ALLY:
        return f"{review.verdict}{'' if result.is_right(reviewer) else ' (wrong)'}, {text}"
    return text


def _table(rows: list[list]) -> str:
    rows = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
