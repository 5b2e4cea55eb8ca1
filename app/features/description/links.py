"""References to issues: GitHub's own, and the keys of other trackers."""

import re
from collections.abc import Iterable, Sequence

from app.config.description import Tracker
from app.features.description.result import Link

_NAME = r"(?<![.-])[\w-]{1,39}/[\w.-]{1,100}"
ISSUE = (
    rf"(?<![\w/&])(?:(?:{_NAME})?#|gh-|https?://[\w.:-]{{1,100}}/{_NAME}/issues/)"
    r"[1-9]\d{0,9}(?![^\W_])"
)
_ISSUE = re.compile(ISSUE, re.IGNORECASE | re.ASCII)
_PARTS = re.compile(rf"(?:https?://[^/]+/)?({_NAME})?(?:#|gh-|/issues/)(\d+)", re.IGNORECASE)


def issue_name(reference: str, repository: str) -> str:
    """`#12` for an issue of this repository, however it was written; else `owner/name#12`."""
    ((home, number),) = _PARTS.findall(reference)
    return f"{'' if home.lower() == repository.lower() else home.lower()}#{number}"


def issues(text: str, repository: str) -> set[str]:
    return {issue_name(found, repository) for found in _ISSUE.findall(text)}


def backlinks(texts: Iterable[str], trackers: Sequence[Tracker]) -> list[Link]:
    """Each key once, in the order written."""
    by_prefix = {tracker.prefix.removesuffix("-").lower(): tracker for tracker in trackers}
    if not by_prefix:
        return []
    keys = re.compile(
        rf"(?<![a-z0-9])({'|'.join(by_prefix)})-(\d{{1,10}})(?![a-z0-9]|\.\d)", re.I | re.ASCII
    )
    found = dict.fromkeys(
        (prefix.lower(), number) for text in texts for prefix, number in keys.findall(text)
    )
    return [_link(by_prefix[prefix], number) for prefix, number in found]


def _link(tracker: Tracker, number: str) -> Link:
    key = f"{tracker.prefix.removesuffix('-')}-{number}"
    return Link(key, tracker.url.replace("{key}", key).replace("{number}", number))
