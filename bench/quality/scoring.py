"""Which findings match known defects, and the figures that follow."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from bench.quality.datasets import Defect

NEAR = 3
Pair = tuple[int, str]
"""A finding's index and a defect's label."""


@dataclass(frozen=True)
class Result:
    name: str
    verdict: str
    findings: int
    defects: int
    matched: int
    tokens: int
    cost: float | None


def nearby(findings: Sequence[dict], defects: Mapping[str, Sequence[Defect]]) -> list[Pair]:
    return [
        (index, label)
        for index, finding in enumerate(findings)
        for label, parts in defects.items()
        if any(_is_near(finding, part) for part in parts)
    ]


def _is_near(finding: dict, defect: Defect) -> bool:
    first, last = finding["line"], finding.get("end_line") or finding["line"]
    return finding["path"] == defect.path and any(
        first <= end + NEAR and start - NEAR <= last for start, end in defect.spans
    )


def most_matches(pairs: Iterable[Pair]) -> int:
    """The most pairs in which no finding and no defect appears twice."""
    options: dict[int, list[str]] = {}
    for index, label in pairs:
        options.setdefault(index, []).append(label)
    holders: dict[str, int] = {}

    def place(index: int, tried: set[str]) -> bool:
        for label in options[index]:
            if label not in tried:
                tried.add(label)
                if label not in holders or place(holders[label], tried):
                    holders[label] = index
                    return True
        return False

    return sum(place(index, set()) for index in options)


def totals(results: Sequence[Result]) -> dict[str, float | None]:
    """Over all findings and defects together. A figure that has no meaning is None."""
    findings, defects, matched, tokens = (
        sum(getattr(result, name) for result in results)
        for name in ("findings", "defects", "matched", "tokens")
    )
    costs = [result.cost for result in results]
    cost = None if None in costs else sum(costs)
    return {
        "reviews": len(results),
        "incomplete": sum(result.verdict == "incomplete" for result in results),
        "findings": findings,
        "defects": defects,
        "matched": matched,
        "precision": _share(matched, findings),
        "recall": _share(matched, defects),
        "f1": _share(2 * matched, findings + defects),
        "findings_per_pr": _share(findings, len(results)),
        "tokens": tokens,
        "cost": cost,
        "cost_per_pr": None if cost is None else _share(cost, len(results)),
    }


def _share(part: float, whole: int) -> float | None:
    return part / whole if whole else None
