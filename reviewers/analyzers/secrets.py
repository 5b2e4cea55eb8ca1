"""Credentials that were committed."""

from collections.abc import Iterator

from reviewers.analyzers.analyzer import Alarm, Analyzer, Source, comment_waiver
from reviewers.analyzers.paths import is_example, is_test
from reviewers.analyzers.running import file_by_file
from reviewers.findings import Severity
from reviewers.secrets import find_secrets


def _check(source: Source) -> Iterator[Alarm]:
    for secret in find_secrets(source.text):
        is_sample = is_test(source.path) or (
            secret.kind == "private-key" and is_example(source.path)
        )
        severity: Severity = "suggestion" if is_sample else "critical"
        yield Alarm(source.path, secret.line, secret.kind, severity, subject=secret.digest)


ANALYZER = Analyzer(
    "secrets",
    reads=lambda source: True,
    scan=file_by_file(_check),
    waives=comment_waiver(r"pragma: ?allowlist (?:nextline )?secret|gitleaks:allow|hog:ignore"),
)
