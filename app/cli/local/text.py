"""The report as text for a terminal."""

import shutil
import textwrap
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import typer

from app.cli.local.subject import Subject
from app.cli.terminal import printable
from reviewers.git.text import split_lines
from reviewers.source.secrets import mask
from reviewers.types.findings import Finding
from reviewers.types.report import Report
from templates import render

CONTEXT_LINES = 2
MAX_LINES = 8
MAX_COLUMNS = 200
STYLES: dict[str, dict[str, Any]] = {
    "critical": {"fg": "red", "bold": True},
    "important": {"fg": "yellow", "bold": True},
    "suggestion": {"fg": "cyan", "bold": True},
    "good": {"fg": "green", "bold": True},
    "added": {"fg": "green"},
    "strong": {"bold": True},
    "faint": {"dim": True},
}


class Row(NamedTuple):
    number: int
    text: str
    marked: bool


async def render_text(report: Report, subject: Subject, *, colour: bool) -> str:
    texts = await subject.repo.texts(report.head, {finding.path for finding in report.findings})
    files = {path: split_lines(mask(text)) for path, text in texts.items()}
    width = min(shutil.get_terminal_size().columns, 100) if colour else None

    def paint(text: object, style: str) -> str:
        shown = printable(str(text))
        return typer.style(shown, **STYLES[style]) if colour else shown

    def paragraph(text: str) -> str:
        # Indented, so that no line of it can pass for a verdict or a CI runner's command.
        flat = printable(" ".join(text.split()))
        lines = textwrap.wrap(flat, width - 2, break_long_words=False) if width else [flat]
        return "\n".join(f"  {line}" for line in lines)

    return render(
        "terminal/report.txt",
        report=report,
        subject=subject,
        findings=[(finding, _excerpt(finding, files)) for finding in report.findings],
        blocking=sum(finding.blocking for finding in report.findings),
        skipped=Counter(file.reason for file in report.skipped),
        paint=paint,
        paragraph=paragraph,
        printable=printable,
    )


def _excerpt(finding: Finding, files: Mapping[str, list[str]]) -> list[Row]:
    first = finding.line
    last = min(finding.end_line or first, first + MAX_LINES - 1)
    if finding.path in files and not finding.commit:
        start = max(first - CONTEXT_LINES, 1)
        lines = files[finding.path][start - 1 : last + CONTEXT_LINES]
    else:
        start, lines = first, split_lines(finding.evidence)[:MAX_LINES]
    return [
        Row(number, _fit(line), first <= number <= (finding.end_line or first))
        for number, line in enumerate(lines, start)
    ]


def _fit(line: str) -> str:
    line = line.expandtabs(4)
    return line if len(line) <= MAX_COLUMNS else f"{line[:MAX_COLUMNS]}…"
