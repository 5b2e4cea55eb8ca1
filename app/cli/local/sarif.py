"""The report as SARIF 2.1.0, for code scanning and editors."""

from typing import Any
from urllib.parse import quote

from app.cli.version import version
from reviewers.git.text import encode_path
from reviewers.types.findings import Finding
from reviewers.types.report import Report
from templates import phrase

Json = dict[str, Any]
LEVELS = {"critical": "error", "important": "warning", "suggestion": "note"}


def sarif(report: Report) -> Json:
    rules = sorted({_rule(finding) for finding in report.findings})
    notifications = [
        {
            "level": "error",
            "descriptor": {"id": problem.code},
            "message": _message(phrase("terminal/words.txt", "explain", problem=problem)),
        }
        for problem in report.problems
    ]
    driver = {
        "name": "Ally",
        "version": version(),
        "rules": [{"id": rule, "shortDescription": {"text": rule}} for rule in rules],
    }
    invocation = {
        "executionSuccessful": not report.problems and not report.unread,
        "toolExecutionNotifications": notifications,
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "results": [_result(finding) for finding in report.findings],
        "properties": {"head": report.head, "base": report.base, "verdict": report.verdict},
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def _rule(finding: Finding) -> str:
    return finding.rule or finding.lens


def _message(text: str) -> Json:
    """In SARIF, `[text](target)` is a link even in plain text."""
    return {"text": text.replace("](", "] (")}


def _artifact(path: str) -> Json:
    return {"uri": quote(encode_path(path)), "uriBaseId": "%SRCROOT%"}


def _result(finding: Finding) -> Json:
    line = max(finding.line, 1)
    artifact = _artifact(finding.path)
    region = {"startLine": line, "endLine": max(finding.end_line or line, line)}
    texts = finding.message, finding.why_blocking, finding.remedy
    result: Json = {
        "ruleId": _rule(finding),
        "level": "error" if finding.blocking else LEVELS[finding.severity],
        "message": _message(" ".join(filter(None, texts))),
        "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": region}}],
        "partialFingerprints": {"ally/v1": finding.id},
        "properties": {"severity": finding.severity, "blocking": finding.blocking},
    }
    for place in finding.also_at:
        other = {"artifactLocation": _artifact(place.path), "region": {"startLine": place.line}}
        result["locations"].append({"physicalLocation": other})
    if finding.replacement is not None:
        edit = {"deletedRegion": region, "insertedContent": {"text": finding.replacement}}
        change = {"artifactLocation": artifact, "replacements": [edit]}
        result["fixes"] = [{"artifactChanges": [change]}]
    return result
