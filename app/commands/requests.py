"""The many ways to ask for a review."""

import re
from dataclasses import dataclass

from app.commands.mentions import BULLET, OTHER_MENTION, Mention
from app.commands.prose import SENTENCE_END, Prose, pattern

_POLITE = (
    r"(?:(?:please|pls|plz|kindly|now|just|so|and|then|also|ok|okay|hey|hi|go ahead and|time to"
    r"|(?:can|could|would|will) (?:you|u)|(?:are you |be )able to|(?:do you )?mind|feel free to"
    r"|(?:can|could|may) (?:i|we) (?:please )?(?:get|have)),? ){0,6}"
)
_KIND = (
    r"(?:(?:an?|another|one more|the|your) )?"
    r"(?:(?:full|fresh|new|final|quick|second|code|thorough|deep|detailed|round of|pr) ){0,4}"
)
_REVIEW_NOUN = rf"{_KIND}(?:re[-\s]?)?review"
_REVIEW = (
    rf"/?(?:(?:(?:do|run|start|perform|provide|conduct|give (?:this|it|me|us)) )?{_REVIEW_NOUN}"
    r"(?: requested)?|(?:re-?)?reviewing|ptal"
    rf"|(?:take|taking|have|having|give (?:this|it)) {_KIND}(?:look|pass)|another (?:look|pass)"
    r"|(?:look|check)(?: (?:at |over )?(?:this|it))? again|re-?check"
    r"|(?:look (?:at|over)|check) (?:this|the) (?:pr|pull request))(?![\w'’/-]|\.\w)"
)
_RETRY = (
    r"(?:re-?try|re-?run|re-?trigger|try (?:it |that )?again)"
    r"(?=\W*$|\s*[\n.,;:!?(—–-]| (?:(?:the|your) (?:\w+ )?review|this|it|that|please|pls|now|again"
    r"|exact|review|head|at|on|for|with|and|since|because|when|once"
    r"|focus\w*|[0-9a-f]{7,40})\b| \x01)"
)
_ASKS = pattern(rf"(?P<polite>{_POLITE})(?:(?P<retry>{_RETRY})|{_REVIEW})")
_PLEADS = pattern(r"please|pls|plz|kindly|you|just|ptal|look|again|re-?\s?review")
_ENDS_THERE = pattern(r"\W*$| (?:this|it|again|at|head|exact)\b")
_AS_NOUN = pattern(
    r" (?:is|was|were|has|had|does|did|not|failed|fails|says?|said|seems?|looks?|took|missed"
    r"|found|flagged|went)(?:n['’]t)?\b"
)
_WANTED = pattern(
    rf"\b(?:ready (?:for|to)|awaiting|(?:re-?)?requesting|needs?|like|love) {_REVIEW_NOUN}\b"
    rf"|\bready for {_KIND}(?:look|pass)\b"
)
_PLEASE_REVIEW = pattern(rf"\b(?=please|pls|(?:can|could) you){_POLITE}{_REVIEW}")
_WAITS = pattern(r"awaiting|ready")
_NAMES_A_REVIEW = pattern(r"(?:\b(?:the|an?|this|last|latest|previous|first)|^\w+ing)\s*$")
_NEGATION = pattern(r"\b(?:no|not|never|until|before|once|when|if|almost|nearly)\b|n['’]t\b")
_CLAUSE_END = pattern(r"[.!?,;:]\s+|[\n。—–]|\s-+\s")
_SOON = r"(?:\W+(?:this|it|again|please|now|pr|from|by|cc))*\W*$"
_ASKED_FIRST = pattern(
    rf"(?:(?:^|[,;:—–-]\s*){_POLITE}{_REVIEW}|{_WANTED.pattern}|\b(?:get|have) {_REVIEW_NOUN})"
    rf"{_SOON}"
)
_DELEGATES = pattern(
    r"(?:\b(?:like|want|need|asking|requesting|let['’]s (?:have|get|ask)|time for)"
    r"|^(?:can|could|would)(?: we (?:have|get|ask))?)\s*$"
)
_COPIED = pattern(rf"/?cc:?\s*for {_REVIEW_NOUN}\b")
_TO = pattern(r"to ")
_FULL_BEFORE = pattern(r"\bfull\b")
_FULL_AFTER = pattern(
    r".{0,60}?\b(?:from scratch|in full|afresh)\b|\W{0,4}full(?:y\b|\W*$| [0-9a-f]{7})"
)


@dataclass(frozen=True)
class Request:
    """Where in the comment a review is asked for."""

    comment: Prose
    sentence_start: int
    verb_end: int
    retry: bool = False
    full: bool = False
    takes_object: bool = True
    """False for "awaiting review for two hours", where what follows is no subject."""

    @property
    def tail(self) -> Prose:
        return self.comment[self.verb_end :]


def find_request(mention: Mention) -> Request | None:
    rest = mention.rest
    delegated = _DELEGATES.search(mention.lead.own)
    if delegated:
        rest = rest.after(_TO)
    offset = mention.stop - len(rest)
    lead = mention.lead.own
    only_named = _NEGATION.search(lead) or _NAMES_A_REVIEW.search(lead)
    if only_named and not (mention.is_addressed or delegated):
        return None
    if copied := _COPIED.match(lead + rest.own[:40]):
        return Request(mention.comment, mention.sentence_start, offset + copied.end() - len(lead))
    asks = _ASKS.match(rest.own)
    if asks and not _AS_NOUN.match(rest.own, asks.end()) and (delegated or not mention.is_governed):
        return _request(mention, mention.sentence_start, offset + asks.end(), asks)
    if mention.ends_sentence and _asked_first(lead):
        full = bool(_FULL_BEFORE.search(lead))
        return Request(mention.comment, mention.sentence_start, mention.end, full=full)
    return _asked_later(mention, rest, offset) if mention.is_addressed else None


def _asked_first(lead: str) -> bool:
    asked = _ASKED_FIRST.search(lead)
    return asked is not None and not _NEGATION.search(_last_clause(lead[: asked.start() + 1]))


def _last_clause(text: str) -> str:
    return _CLAUSE_END.split(text + " ")[-1]


def _asked_later(mention: Mention, rest: Prose, offset: int) -> Request | None:
    """As in "Thanks, all fixed. Please take another look", unless it is said to someone else."""
    for start, sentence in rest.split(SENTENCE_END):
        if OTHER_MENTION.search(sentence.own):
            return None
        for within, clause in sentence.split(_CLAUSE_END):
            words = clause.after(BULLET)
            position = offset + start + within + len(clause) - len(words)
            if asked := _clause_asks(words.own, sentence.own):
                return _request(mention, offset + start, position + asked.end(), asked)
    return None


def _clause_asks(clause: str, sentence: str) -> re.Match[str] | None:
    if asks := _ASKS.match(clause):
        plain = _PLEADS.search(asks[0]) or _ENDS_THERE.match(clause, asks.end())
        meant = plain or (asks["retry"] and asks["polite"])
        return asks if meant and not _AS_NOUN.match(clause, asks.end()) else None
    if pleads := _PLEASE_REVIEW.search(clause):
        return pleads
    wanted = _WANTED.search(clause)
    if wanted and not _NEGATION.search(clause, 0, wanted.start()) and not sentence.endswith("?"):
        return wanted
    return None


def _request(mention: Mention, start: int, verb_end: int, asked: re.Match[str]) -> Request:
    clause = mention.comment[verb_end:].until(_CLAUSE_END).own
    full = bool(_FULL_BEFORE.search(asked[0]) or _FULL_AFTER.match(clause))
    retry = bool(asked.groupdict().get("retry")) and not full
    return Request(mention.comment, start, verb_end, retry, full, not _WAITS.match(asked[0]))
