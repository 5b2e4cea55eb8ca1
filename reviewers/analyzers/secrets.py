"""Credentials that are committed at the head."""

from collections.abc import Iterator

from reviewers.analyzers.analyzer import Analyzer, Diagnostic, Source, comment_waiver
from reviewers.analyzers.execution import file_by_file
from reviewers.source.paths import is_example, is_fixture, is_test
from reviewers.source.secrets import KINDS, find_secrets
from reviewers.types.change import FileChange
from reviewers.types.findings import Severity


def adds_secret(file: FileChange) -> bool:
    added = (line.text for hunk in file.hunks for line in hunk.lines if line.mark == "+")
    return bool(find_secrets("\n".join(added)))


def check(source: Source) -> Iterator[Diagnostic]:
    for secret in find_secrets(source.text):
        severity: Severity = "suggestion" if _is_sample(source.path, secret.kind) else "critical"
        yield Diagnostic(source.path, secret.line, secret.kind, severity, subject=secret.digest)


def _is_sample(path: str, kind: str) -> bool:
    if kind == "private-key":
        return is_test(path) or is_example(path)
    # Every finding in a fixture is lowered later, and a recorded token should still be reported.
    return is_test(path) and not is_fixture(path)


ANALYZER = Analyzer(
    "secrets",
    reads=lambda source: True,
    scan=file_by_file(check),
    codes=lambda: KINDS,
    waives=comment_waiver(r"pragma: ?allowlist (?:nextline )?secret|gitleaks:allow|hog:ignore"),
)
