"""References to issues: links to trackers, misleading closing keywords, related pull requests."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import groupby

from app.config.model import Tracker
from app.features.description import words
from app.features.description.markdown import Line
from app.features.description.model import Advice, Link, OpenPull, Submission

_NAME = r"(?<![.-])[\w-]{1,39}/[\w.-]{1,100}"
_ISSUE = re.compile(
    rf"(?<![\w/&])(?:(?:{_NAME})?#|gh-|https?://[\w.:-]{{1,100}}/{_NAME}/issues/)"
    r"[1-9]\d{0,9}(?![^\W_])",
    re.IGNORECASE | re.ASCII,
)
_ISSUE_PARTS = re.compile(rf"(?:https?://[^/]+/)?({_NAME})?(?:#|gh-|/issues/)(\d+)", re.IGNORECASE)


_NEARBY = 90
_QUOTED = 160

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?![a-z#])|\n")
_KEYWORD = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +$")
_HEDGE = r"(?:(?:yet|fully|quite|completely|entirely|really|actually|itself|to|meant|intended) )*"
_NOT = rf"(?:\bnot|n['’]t|\bcannot|\bnever|\bno longer|\bnor|\bneither|\brather than) {_HEDGE}"
_NEGATED = re.compile(rf"{_NOT}(?:\w+ or )?(?:auto-?)?$")
_PARTLY = r"(?:partial(?:ly)?|partly|mostly|half|in part)"
_HEDGED = re.compile(rf"\b{_PARTLY}[ -]$")
_PIECE = (
    r"(?:(?:acs?|acceptance criteri(?:on|a)|parts?|phases?|steps?|items?|tasks?|stages?)[ -]?\d"
    r"|(?:the )?(?:first|second|\w+ only)[ -](?:part|half|step|phase|item)\b)"
)
# Each is tried on the words just before or just after a reference, never on the issue's subject:
# "Fixes #12: the socket remains open" says nothing of #12.
_UNFINISHED_BEFORE = re.compile(
    r"(?:\b(?:remains?|remaining|stays?|still|left|kept) (?:\w+ )?"
    r"(?:open|tracked|outstanding|pending|to do|to be done|unaddressed) (?:in|on|under|at|by)"
    r"|\b(?:rest|remainder|remaining \w+|follow-?ups?(?: work)?) (?:is|are|will be) "
    r"(?:tracked|handled|done) (?:in|under|by)"
    rf"|\b(?:only|just) (?:\w+ ){{0,2}}(?:part|some|half|a subset) of"
    r"|\b(?:first|one) (?:part|half|step|phase|slice) (?:of|towards?|for)"
    r"|\b(?:part|step|phase) (\d+) ?(?:of|/) ?(?!\1\b)\d+ (?:of|for)"
    rf"|\b{_PARTLY} (?:address|implement|cover|complete|fix|solve)\w*(?: for| of)?"
    rf"|{_NOT}(?:complete|finish|address all of|cover all of)"
    r") (?:issue )?$"
)
_UNFINISHED_AFTER = re.compile(
    r" (?:(?:should|will|must|can|to) )?(?:remains?|stays?|is (?:left|kept|still)) open\b"
    r"| is (?:only |still )?(?:partly|partially|not (?:yet )?(?:fully |completely )?)"
    r" ?(?:done|fixed|finished|complete|addressed|resolved)"
)
_KEPT = re.compile(r"\b(?:keep|leav)(?:e|s|es|ing)? $")
_ONLY_A_PIECE = re.compile(
    rf"(?:['’]s)?[ ,:(\[—–-]+(?:(?:but )?only )?(?:{_PIECE}"
    r"|(?:partial(?:ly)?(?: fix)?|partly|in part)(?: ?[).,;\]]|$))"
)
_LAST_PIECE = re.compile(r"\b(?:last|final|completes|all (?:of|the|\w+ criteria|acs))\b")
_ALL_PIECES = re.compile(r"\b(\d+) ?(?:of|/) ?\1\b")


_MAX_RELATED = 5

_TITLE_PREFIX = re.compile(r"^(?:\[[^\]]*\] *)*(?:\w+(?=[(!:]))?")
_COMMON_WORDS = words.keywords(
    "add fix feat chore update bump remove use make support improve refactor new allow when not "
    "no into after before instead wip"
)


def issues(text: str, repository: str) -> set[str]:
    return {_issue_name(found, repository) for found in _ISSUE.findall(text)}


def _issue_name(reference: str, repository: str) -> str:
    """`#12` for an issue of this repository, however it was written; else `owner/name#12`."""
    ((name, number),) = _ISSUE_PARTS.findall(reference)
    return f"{'' if name.lower() == repository.lower() else name.lower()}#{number}"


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


def closing_advice(lines: Sequence[Line], repository: str) -> list[Advice]:
    """Closing keywords that will close an issue which the description says is not finished."""
    closed: dict[str, None] = {}
    negated: dict[str, str] = {}
    unfinished: dict[str, str] = {}
    for reference, before, after, quote in _mentions(lines):
        issue = _issue_name(reference, repository)
        if keyword := _KEYWORD.search(before):
            closed[issue] = None
            lead = before[: keyword.start()]
            if _NEGATED.search(lead):
                negated.setdefault(issue, quote)
            elif _HEDGED.search(lead) or _names_a_piece(before, after):
                unfinished.setdefault(issue, quote)
        if _says_unfinished(before, after):
            unfinished.setdefault(issue, quote)
    return [
        Advice("closes-negated", issue, negated[issue])
        if issue in negated
        else Advice("closes-partial", issue, unfinished[issue])
        for issue in closed
        if issue in negated or issue in unfinished
    ]


def _names_a_piece(before: str, after: str) -> bool:
    finishes = _LAST_PIECE.search(before + after) or _ALL_PIECES.search(after)
    return bool(_ONLY_A_PIECE.match(after)) and not finishes


def _says_unfinished(before: str, after: str) -> bool:
    kept_open = after.startswith(" open") and _KEPT.search(before)
    return bool(kept_open or _UNFINISHED_AFTER.match(after) or _UNFINISHED_BEFORE.search(before))


def _mentions(lines: Sequence[Line]) -> Iterator[tuple[str, str, str, str]]:
    """Each reference outside code, the words before and after it, and a quote of its sentence."""
    visible = (line for line in lines if line.kind not in ("code", "comment"))
    for _, paragraph in groupby(visible, lambda line: line.block):
        # A line that opens in lower case carries on a wrapped sentence.
        text = "".join((" " if p.prose[:1].islower() else "\n") + p.prose for p in paragraph)
        for sentence in _SENTENCE_END.split(text):
            for found in _ISSUE.finditer(sentence):
                start, end = found.span()
                before, after = (
                    sentence[max(start - _NEARBY, 0) : start],
                    sentence[end : end + _NEARBY],
                )
                whole = sentence if len(sentence) <= _QUOTED else _excerpt(before, found[0], after)
                yield found[0], before.lower(), after.lower(), whole.strip()


def _excerpt(before: str, reference: str, after: str) -> str:
    return f"… {before.partition(' ')[2]}{reference}{after.rpartition(' ')[0]} …"


def related(
    pull: Submission,
    references: Set[str],
    in_template: Set[str],
    others: Sequence[OpenPull],
    trackers: Sequence[Tracker],
) -> list[OpenPull]:
    """Pull requests that may do the same work: by a shared issue first, then by similar title."""
    subject = _subject(pull.title or "")
    subjects = [_subject(other.title) for other in others]
    # A word that many titles share, such as the product's name, relates nothing.
    uses = Counter(word for found in subjects for word in found)
    distinctive = {word for word in subject if uses[word] <= max(3, len(others) // 5)}
    scored = []
    for other, theirs in zip(others, subjects, strict=True):
        if f"#{other.number}" in references:
            continue
        shared = len(distinctive & theirs)
        similarity = 2 * shared / (len(subject) + len(theirs)) if shared >= 2 else 0
        if references and references & (_references(other, pull, trackers) - in_template):
            similarity += 1
        if similarity >= 0.5:
            scored.append((similarity, other))
    scored.sort(key=lambda pair: (-pair[0], pair[1].number))
    return [other for _, other in scored[:_MAX_RELATED]]


def _subject(title: str) -> frozenset[str]:
    return words.keywords(_TITLE_PREFIX.sub("", title)) - _COMMON_WORDS


def _references(other: OpenPull, pull: Submission, trackers: Sequence[Tracker]) -> set[str]:
    texts = (other.title, other.branch, other.body)
    keys = {link.label for link in backlinks(texts, trackers)}
    return keys | issues(f"{other.title}\n{other.body}", pull.repository)
