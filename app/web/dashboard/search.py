"""What an operator can look for in the list of pull requests. Pure."""

import re
from dataclasses import dataclass
from typing import get_args

from app.pulls.status import Status
from app.store.records import Hold
from reviewers.types.report import Verdict

HOLDS: tuple[str, ...] = get_args(Hold)
WAITS = (*HOLDS, "maintainer")
OUTCOMES = ("queued", "running", "failed", *get_args(Verdict), "closed")
NO_VERDICT = "unreviewed"

_URL = re.compile(r"(?:^|/)(?P<name>[^/\s]+/[^/\s]+)/pulls?/(?P<number>[0-9]+)(?:[/?#]|$)", re.I)
_REPOSITORY_URL = re.compile(r"https?://[^/]+/([^/]+/[^/?#]+)", re.I)
_NUMBERED = re.compile(r"(?:(?P<name>[^#\s]*)\s*[#\s]\s*)?(?P<number>[0-9]+)")


@dataclass(frozen=True, slots=True)
class Search:
    repository: str = ""
    number: int | None = None

    @classmethod
    def parse(cls, typed: str) -> "Search":
        """Takes `owner/name#5`, `name#5`, `#5`, a repository's name, or the URL of either."""
        text = typed.replace("\ufeff", "").strip().strip("<>")
        if found := _URL.search(text) or _NUMBERED.fullmatch(text):
            return cls(found["name"] or "", int(found["number"][:20]))
        address = _REPOSITORY_URL.match(text)
        return cls(address[1].removesuffix(".git") if address else text)


def label_of(status: Status) -> str:
    """One of `WAITS` or `OUTCOMES`."""
    if status.phase == "closed":
        return "closed"
    if status.override:
        return "overridden"
    if status.phase == "failed":
        return "failed"
    if status.verdict:
        return status.verdict
    if status.hold:
        return status.hold
    if status.phase == "done":
        return "maintainer"
    return "running" if status.phase == "running" else "queued"


def matches(status: Status, wanted: str) -> bool:
    if wanted == NO_VERDICT:
        return status.phase != "closed" and status.verdict in (None, "incomplete", "exempt")
    if wanted == "overridden":
        return status.override is not None
    return wanted in ("", label_of(status))
