"""A head's status as JSON: what Ally publishes, and `ally status` reads. See docs/agents.md.

Scripts rely on it, so version 1 may gain fields but never lose one. A field whose values may grow
is a plain string here, which lets an older `ally status` read a newer server's.
"""

import json
import re
from collections.abc import Iterable
from hashlib import sha256
from typing import Literal, NamedTuple
from urllib.parse import parse_qs, urlencode, urlsplit

from reviewers.types.findings import Finding
from reviewers.types.values import Value
from templates import phrase
from templates.scrub import json_text

REVIEW, DESCRIPTION = "Ally review", "Ally description"
WORDS = "status.md"

Result = Literal["passed", "blocked", "incomplete", "pending"]
Actor = Literal["ally", "author", "maintainer", "operator", "nobody"]
Action = Literal[
    "wait",
    "fix",
    "edit_description",
    "mark_ready",
    "request_review",
    "resume",
    "retry",
    "repair",
    "none",
]

_MARKER = re.compile(r"^<!-- ally-status:(\d+) (\{.*\}) -->\r?$", re.MULTILINE)
_AWAITED = re.compile(
    r"[\ufeff\r\n]* {0,3}/ally[ \t]+"
    r"(?:(?:full[ \t]+)?review|retry|pause|resume|dismiss|track|override|reopen)\b",
    re.IGNORECASE,
)
_PARAMETER = "ally-status"
_COMMENTS = {
    "request_review": "/ally review",
    "resume": "/ally resume",
    "retry": "/ally retry",
    "repair": "/ally retry",
}


class Next(Value):
    actor: Actor
    action: str
    message: str
    command: str | None = None
    comment: str | None = None
    """What `command` posts on the pull request, if it posts anything."""


class Settled(Value):
    finding: Finding
    state: str
    by: str
    reason: str


class Overridden(Value):
    by: str
    reason: str


class ReviewProblem(Value):
    code: str
    message: str


class DescriptionProblem(Value):
    kind: str
    message: str
    about: str = ""
    paste: str = ""
    detail: str = ""


class Description(Value):
    result: Result
    title: str = ""
    problems: tuple[DescriptionProblem, ...] = ()


class Seen(Value):
    """What Ally knew of a pull request, by which a reader can tell that a status is outdated."""

    number: int
    base: str
    description: str = ""
    """The `description_digest` of what was checked. Empty where the result depends on none."""
    labels: tuple[str, ...] = ()
    """Those of its labels that exempt it from a check."""
    last_command: int = 0
    """The id of the last comment that `is_awaited` and that Ally has acted on."""


class PullStatus(Value):
    version: Literal[1] = 1
    number: int
    head: str
    result: Result
    verdict: str | None = None
    phase: str
    waiting_for: str | None = None
    advisory: bool = False
    title: str
    url: str = ""
    next: Next
    findings: tuple[Finding, ...] = ()
    settled: tuple[Settled, ...] = ()
    override: Overridden | None = None
    problems: tuple[ReviewProblem, ...] = ()
    unread: tuple[str, ...] = ()
    description: Description | None = None
    seen: tuple[Seen, ...] = ()
    truncated: bool = False
    omitted: dict[str, int] = {}


class UnknownFormat(Exception):
    """Another release wrote it."""


def next_step(actor: Actor, action: Action, message: str, pull_url: str = "") -> Next:
    """Nothing that a user wrote goes into a command, and none of them passes a blocked head."""
    comment = _COMMENTS.get(action)
    command = phrase(WORDS, "command", action=action, comment=comment, url=pull_url)
    return Next(
        actor=actor, action=action, message=message, command=command or None, comment=comment
    )


def result_of(conclusion: str | None) -> Result:
    """Of a check run's conclusion, or a commit status's state."""
    if conclusion in (None, "pending"):
        return "pending"
    if conclusion in ("success", "neutral", "skipped"):
        return "passed"
    return "blocked" if conclusion == "failure" else "incomplete"


def worst(results: Iterable[Result]) -> Result:
    return min(results, key=("blocked", "incomplete", "pending", "passed").index)


def description_digest(title: str, body: str) -> str:
    return sha256(json.dumps([title, body]).encode()).hexdigest()[:16]


def is_awaited(comment: str) -> bool:
    """Whether it may change the status, so that a reader should wait until Ally has acted on it."""
    return bool(_AWAITED.match(comment))


def as_marker(status: PullStatus) -> str:
    """One line of ASCII, which no text inside it can end."""
    return f"<!-- ally-status:{status.version} {json_text(status.model_dump(mode='json'))} -->"


def marker_in(text: str) -> str | None:
    found = _MARKER.search(text)
    return found[0].rstrip() if found else None


def from_marker(marker: str) -> PullStatus:
    found = _MARKER.fullmatch(marker)
    try:
        return PullStatus.model_validate(json.loads(found[2]) if found else None)
    except ValueError:
        raise UnknownFormat from None


class Pointer(NamedTuple):
    """In a commit status's link: where the Action's JSON is, and what it must be.

    Every workflow comments as one account, and some echo untrusted text, so a comment counts only
    if the status names its digest.
    """

    number: int
    digest: str = ""
    """Empty while the run is still going."""

    @classmethod
    def to(cls, number: int, marker: str) -> "Pointer":
        return cls(number, sha256(marker.encode(errors="replace")).hexdigest()[:32])

    @classmethod
    def in_url(cls, url: str) -> "Pointer | None":
        value = parse_qs(urlsplit(url).query).get(_PARAMETER, [""])[0]
        found = re.fullmatch(r"([0-9]+)-([0-9a-f]*)", value)
        return cls(int(found[1]), found[2]) if found else None

    def added_to(self, url: str) -> str:
        query = urlencode({_PARAMETER: f"{self.number}-{self.digest}"})
        return urlsplit(url)._replace(query=query).geturl()
