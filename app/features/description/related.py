"""Open pull requests that may be doing the same work."""

import re
from collections import Counter
from collections.abc import Sequence, Set

from app.config.description import Tracker
from app.features.description import links, words
from app.features.description.pull import Submission
from app.features.description.result import OpenPull

MAX_RELATED = 5

_TITLE_PREFIX = re.compile(r"^(?:\[[^\]]*\] *)*(?:\w+(?=[(!:]))?")
_EVERYDAY = words.keywords(
    "add fix feat chore update bump remove use make support improve refactor new allow when not "
    "no into after before instead wip"
)


def related(
    pull: Submission,
    references: Set[str],
    in_template: Set[str],
    others: Sequence[OpenPull],
    trackers: Sequence[Tracker],
) -> list[OpenPull]:
    """Those that name the same issue first, then those whose titles share most of their words."""
    subject = _subject(pull.title or "")
    subjects = [_subject(other.title) for other in others]
    # A word that many titles share, such as the product's name, relates nothing.
    uses = Counter(word for found in subjects for word in found)
    telling = {word for word in subject if uses[word] <= max(3, len(others) // 5)}
    scored = []
    for other, theirs in zip(others, subjects, strict=True):
        if f"#{other.number}" in references:
            continue
        shared = len(telling & theirs)
        likeness = 2 * shared / (len(subject) + len(theirs)) if shared >= 2 else 0
        if references and references & (_references(other, pull, trackers) - in_template):
            likeness += 1
        if likeness >= 0.5:
            scored.append((likeness, other))
    scored.sort(key=lambda pair: (-pair[0], pair[1].number))
    return [other for _, other in scored[:MAX_RELATED]]


def _subject(title: str) -> frozenset[str]:
    return words.keywords(_TITLE_PREFIX.sub("", title)) - _EVERYDAY


def _references(other: OpenPull, pull: Submission, trackers: Sequence[Tracker]) -> set[str]:
    texts = (other.title, other.branch, other.body)
    keys = {link.label for link in links.backlinks(texts, trackers)}
    return keys | links.issues(f"{other.title}\n{other.body}", pull.repository)
