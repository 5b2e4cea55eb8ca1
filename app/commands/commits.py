"""Which commit a request names.

A comment cites many: the base, an earlier head, the fix for one finding. Only one that is put
forward as the thing to review counts. With none, the current head is reviewed.
"""

import re
from itertools import islice

from app.commands.prose import SENTENCE_END, pattern
from app.commands.requests import Request

HEX = pattern(r"(?<![0-9a-z_#-])[0-9a-f]{7,64}(?![0-9a-z_]|-[0-9a-z])")
MOST_CITED = 50
REACH = 300

_RANGE = r"`?\s*(?:\.\.\.?|→|->|=>|to\b)\s*`?"
_STARTS_RANGE = pattern(rf"{_RANGE}[0-9a-f]{{7}}")
_ENDS_RANGE = pattern(rf"[0-9a-f]{{7}}{_RANGE}$|\bnow(?: at)?:? `?$")
_OBJECT = pattern(
    r"(?:[\s`(:@=,—–-]|\b(?:at|on|of|for|the|this|its|my|pr|pull|request|exact|exactly|new|latest"
    r"|current|head|commit|sha|revision|please|again|full)\b)*(?:https?://\S+/commits?/)?"
)
_HEAD = r"head(?: (?:sha|commit))?(?: is)?(?: now)?(?: at)?[\s:=`(]*$"
_IS_HEAD = pattern(
    rf"(?:^|[\n,;(—–]|[.!?]\s|[@/]\S+\s)[\s-]*(?:(?:the|pr|exact) )*{_HEAD}"
    rf"|\b(?:new|current|latest) {_HEAD}"
)
_IN_THE_PAST = pattern(r"`? (?:was|had|got|is (?:gone|stale|old|obsolete))\b")
_ELSEWHERE = pattern(r"\b(?:base|main|master|upstream|develop|trunk|submodule)\b[^,;(\n]*$")
_MOVES_HEAD = pattern(r"\b(?:head|rebased|pushed|amended|squashed)\b")
_NAMED_AS_COMMIT = pattern(r"(?:head|commit|sha)\W*$|[`/]$")
_WORD_FOLLOWS = pattern(r" [a-z]")


def named_commit(request: Request) -> str | None:
    text = request.comment.with_code
    cited = [
        *islice(HEX.finditer(text, request.verb_end), MOST_CITED),
        *islice(HEX.finditer(text, 0, request.verb_end), MOST_CITED),
    ]
    ranked = [(rank, found[0]) for found in cited if (rank := _rank(text, found, request))]
    return max(ranked, key=lambda pair: pair[0])[1].lower() if ranked else None


def _rank(text: str, found: re.Match[str], request: Request) -> int:
    """How plainly this is the commit to review. 0: it is not."""
    start, end = found.span()
    before = text[max(0, start - REACH) : start]
    if _STARTS_RANGE.match(text, end) or _IN_THE_PAST.match(text, end):
        return 0
    if (
        found[0].isalpha()
        and _WORD_FOLLOWS.match(text, end)
        and not _NAMED_AS_COMMIT.search(before)
    ):
        return 0  # "defaced"
    is_near = 0 <= start - request.verb_end < REACH
    if is_near and _OBJECT.fullmatch(text, request.verb_end, start):
        return 3
    if _ELSEWHERE.search(SENTENCE_END.split(before)[-1]):
        return 0
    if _IS_HEAD.search(before):
        return 2
    in_request = is_near and not SENTENCE_END.search(text, request.verb_end, start)
    about_head = in_request or _MOVES_HEAD.search(SENTENCE_END.split(before)[-1])
    return 1 if about_head and _ENDS_RANGE.search(before) and not found[0].isdigit() else 0
