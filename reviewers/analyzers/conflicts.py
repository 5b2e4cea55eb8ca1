"""Merge conflicts that were committed unresolved."""

import re
from collections.abc import Iterator
from itertools import accumulate

from reviewers.analyzers.analyzer import Analyzer, Diagnostic, Source
from reviewers.analyzers.execution import file_by_file
from reviewers.source.paths import is_meant_to_be_broken, is_test

# Prompts for coding agents use the same markers with these labels.
_MARKER = re.compile(r"(?:<{7}|>{7}) (?!(?:SEARCH|REPLACE|ORIGINAL|UPDATED)\b)\S")


def _check(source: Source) -> Iterator[Diagnostic]:
    if "<<<<<<< " not in source.text and ">>>>>>> " not in source.text:
        return
    is_open = False
    for number, (line, quoted) in enumerate(zip(source.lines, _quoted(source), strict=True), 1):
        if _MARKER.match(line):
            # Report each opening marker, and each closing marker that has no opening one.
            if line[0] == "<" or not is_open:
                yield Diagnostic(
                    source.path, number, "marker", "suggestion" if quoted else "important"
                )
            is_open = line[0] == "<"


def _quoted(source: Source) -> Iterator[bool]:
    """For each line, whether it may be an example: in a Markdown fence or a test's long string."""
    quotes: tuple[str, ...] = ()
    if source.path.endswith((".md", ".mdx")):
        quotes = ("```",)
    elif is_test(source.path):
        quotes = ('"""', "'''") if source.language == "python" else ("`",)
    counts = (sum(map(line.count, quotes)) for line in source.lines)
    return (total % 2 == 1 for total in accumulate(counts))


def _reads(source: Source) -> bool:
    return not source.path.endswith((".patch", ".diff")) and not is_meant_to_be_broken(source.path)


ANALYZER = Analyzer("conflicts", _reads, file_by_file(_check), lambda: ["marker"])
