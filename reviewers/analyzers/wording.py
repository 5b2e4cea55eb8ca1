"""Alarms as findings."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import templates
from reviewers.analyzers.analyzer import Alarm, Source
from reviewers.git.repository import decode, split_lines
from reviewers.source.secrets import mask
from reviewers.source.syntax import definitions, enclosing
from reviewers.types.findings import ANALYZERS, Finding

_MAX_DETAIL = 200
_MAX_EVIDENCE = 500
_SECRET_DIGITS = 10


def as_findings(
    analyzer: str, alarms: Sequence[Alarm], sources: Mapping[str, Source]
) -> Iterator[Finding]:
    in_order = sorted(alarms, key=lambda alarm: (alarm.path, alarm.line, alarm.code, alarm.detail))
    for path, in_file in groupby(in_order, lambda alarm: alarm.path):
        masked = split_lines(mask(decode(sources[path].data)))
        defined = definitions(path, sources[path].text)
        distinct = {(it.line, it.code, it.detail, _secret(analyzer, it)): it for it in in_file}
        for alarm in distinct.values():
            message, remedy = _words(analyzer, alarm)
            around = enclosing(defined, alarm.line)
            yield Finding(
                severity=alarm.severity,
                lens=ANALYZERS,
                rule=f"{analyzer}/{alarm.code}",
                path=path,
                line=max(1, min(alarm.line, len(masked))),
                message=message,
                remedy=remedy,
                evidence="".join(masked[alarm.line - 1 : alarm.line])[:_MAX_EVIDENCE],
                symbol=around.qualified_name if around else "",
                secret=_secret(analyzer, alarm),
            )


def _secret(analyzer: str, alarm: Alarm) -> str:
    return alarm.subject[:_SECRET_DIGITS] if analyzer == "secrets" else ""


def _words(analyzer: str, alarm: Alarm) -> tuple[str, str]:
    """Each template gives the message on its first line and the remedy on its second."""
    detail = " ".join(mask(alarm.detail).split())
    if len(detail) > _MAX_DETAIL:
        detail = detail[:_MAX_DETAIL] + "…"
    message, remedy = templates.render(
        f"analyzers/{analyzer}.md", code=alarm.code, detail=detail
    ).split("\n")
    return message, remedy
