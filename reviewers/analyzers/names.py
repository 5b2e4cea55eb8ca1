"""The names that `review.analyzer_rules` takes: each analyzer's, and each of its rules'."""

from functools import cache

from reviewers.analyzers import ALL


@cache
def rule_names() -> dict[str, str]:
    """As they are written, by their lower case."""
    rules = (f"{analyzer.name}/{code}" for analyzer in ALL for code in sorted(analyzer.codes()))
    return {name.lower(): name for name in (*(analyzer.name for analyzer in ALL), *rules)}
