"""Where a comment names Ally, and whether it speaks to Ally there or only about it."""

import re
from dataclasses import dataclass
from itertools import islice

from app.commands.prose import CODE, SENTENCE_END, Prose, pattern

MOST_MENTIONS = 50
LONGEST_LEAD = 200

SOMEONE = r"(?<![\w/])@[a-z0-9][\w/-]*(?:\[bot\])?"
OTHER_MENTION = pattern(SOMEONE)
QUESTION_WORD = (
    r"(?:why|what|how|where|when|which|who|is|are|was|were|do|does|did|can|could|should|would"
    r"|will|has|have)(?:n['’]t|['’]s)?\b"
)
GREETING = r"(?:hey|hi|hello|ok|okay|so|and|also|now|then|please|pls|thanks|thank you|thx|sorry)"

_GAP = pattern(rf"(?:,?(?: and)? {SOMEONE})*[\s,:;.!—–，、：-]*")
BULLET = pattern(r"\s*(?:(?:[-#]|\d+\)) )?")
_OPENS_CLAUSE = pattern(rf"(?:^|[,:;(—–-]|[^\x00-\x7f]|\b{GREETING}|{SOMEONE})\s*$")
_GOVERNED = pattern(
    r"\b(?:cc:?|fyi:?|as|by|from|to|with|of|for|what|if|when|per|about|like|than|told|asked"
    r"|did|does|is|was|has|will|would|should)\s*$"
)
# The mention is an example, a to-do, or something not to do.
_NOT_MEANT = pattern(
    r"""(?:["'“‘«]|^\[\s\].*|\b(?:e\.g\.|example)[:,]?\s*"""
    r"|(?<!the\s)(?<!your\s)\b(?:type|typed|typing|comment|commented|commenting|post|posted|use"
    r"|using|say|saying|write|wrote|ran|via|reply|with):?\s*"
    r"|(?:\b(?:no|not|never|without)|n['’]t)"
    r"(?: (?:need|want|ask|asking|ping|tag|call|let|have|run|trigger|for|to))*\s*)$"
)
_INTRODUCES_EXAMPLE = pattern(
    r"(?<!the\s)(?<!your\s)\b(?:comment|type|post|use|run|reply with|usage|commands|examples?)"
    r"(?: this| these)?:\s*\n\s*(?:- )?$"
)
_THIRD_PERSON = pattern(
    r"['’]s\b| (?:said|says|found|finds|flagged|flags|noted|pointed|reviewed|approved|suggested"
    r"|suggests|mentioned|raised|caught|thinks|missed|reported|commented|wants|asked|keeps|seems"
    r"|already|blocked|complains|reviews"
    r"|(?:is|was|has|had|does|did|will|would|should|can)(?:n['’]t)?"
    r"(?! (?:you|i|we|this|that|it|there|the)\b)(?![^.\n]*\?))\b"
)
_SPEAKS_ON = pattern(rf"[,:]| (?:please|pls|{QUESTION_WORD} (?:you|do|does|is|are|this|i)\b)")


@dataclass(frozen=True)
class Mention:
    comment: Prose
    sentence_start: int
    start: int
    end: int
    stop: int
    """Where the next mention starts, or the comment ends."""

    @property
    def lead(self) -> Prose:
        """The words before the handle, in its sentence."""
        return self.comment[self.sentence_start : self.start].after(BULLET)

    @property
    def rest(self) -> Prose:
        """What follows the handle, from its first word."""
        return self.comment[self.end : self.stop].after(_GAP)

    @property
    def opens_clause(self) -> bool:
        return bool(_OPENS_CLAUSE.search(self.lead.own))

    @property
    def ends_sentence(self) -> bool:
        return bool(re.match(r"[^\w\n]*(?:[.!?\n]|$)", self._following))

    @property
    def is_meant(self) -> bool:
        preceding = self.comment.own[max(0, self.start - LONGEST_LEAD) : self.start]
        return not (
            _NOT_MEANT.search(self.lead.own)
            or _INTRODUCES_EXAMPLE.search(preceding)
            or _THIRD_PERSON.match(self._following)
        )

    @property
    def is_governed(self) -> bool:
        """As in "a note from @ally"."""
        return bool(_GOVERNED.search(self.lead.own))

    @property
    def is_addressed(self) -> bool:
        if self.is_governed:
            return False
        if self.comment.own[self.start] == "/":
            return not self.lead
        return self.opens_clause or self.ends_sentence or bool(_SPEAKS_ON.match(self._following))

    @property
    def _following(self) -> str:
        return self.comment.own[self.end : min(self.stop, self.end + LONGEST_LEAD)]


def handle_pattern(slug: str) -> re.Pattern[str]:
    """Not inside an address or a path, and not the start of a longer name or a team's."""
    name = re.escape(slug.removesuffix("[bot]") or "ally")
    return re.compile(
        rf"(?:(?<![a-z0-9_@/=+\\{CODE}])[@＠](?:{name}|ally)(?:\[bot\])?|(?<!\S)/ally)"
        r"(?![a-z0-9_/]|[-.][a-z0-9])",
        re.I,
    )


def find_mentions(comment: Prose, slug: str) -> list[Mention]:
    handles = list(islice(handle_pattern(slug).finditer(comment.own), MOST_MENTIONS))
    stops = [handle.start() for handle in handles[1:]] + [len(comment)]
    return [
        Mention(comment, _sentence_start(comment, handle.start()), *handle.span(), stop)
        for handle, stop in zip(handles, stops, strict=False)
    ]


def _sentence_start(comment: Prose, position: int) -> int:
    earliest = max(position - LONGEST_LEAD, comment.own.rfind("\n", 0, position) + 1)
    ends = SENTENCE_END.finditer(comment.own, earliest, position)
    return max((end.end() for end in ends), default=earliest)
