"""Reads the commit and the focus out of the words that ask for a review."""

import re

from app.commands.command import MENTION, SENTENCE_END, Command
from app.commands.markdown import Text

# "defaced" is a word, and the parts of a UUID are no commits.
_HEX = r"(?<![\w#-])(?:(?=[a-f]*\d)|(?![a-f]+ [a-z]))[0-9a-f]{7,64}(?!\w|-\w)"
_ARROW = r"`? ?(?:\.\.\.?|→|[-=]>|to|, now) ?`?"
# A comment cites many commits. Only the verb's object counts, or one that is called the head.
_COMMIT_AS_OBJECT = re.compile(
    r"(?>[^\w.]|(?:at|on|of|for|from|the|this|its|my|pr|exact|exactly|new|latest|current|head"
    r"|commit|sha|revision|please|again)\b)*+(?:https?://\S+/commits?/)?"
    rf"(?:{_HEX}{_ARROW})?({_HEX})",
    re.I | re.ASCII,
)
_COMMIT_AS_HEAD = re.compile(
    r"(?:(?<!old )(?<!previous )(?<!prior )(?<!last )(?<!base )(?<!main )\bhead"
    rf"(?: (?:sha|commit|is|now|at))*|\bhead\b[^.\n]{{0,30}}?{_HEX}{_ARROW})[\s:=`(*]{{0,8}}"
    rf"({_HEX})(?!{_ARROW}{_HEX}|`? was\b)",
    re.I | re.ASCII,
)
_FROM_SCRATCH = re.compile(r"from scratch|afresh|^\W*full\W*$", re.I)
_OBJECT_END = re.compile(
    r"(?!^:)[,;:.!?](?!\S)|[\n。(—–]|\s-+\s|\b(?:when|once|since|because|so|if|as|after|before|against"
    r"|now|from scratch)\b",
    re.I,
)
_FOCUS = re.compile(
    r"\b(?:focus(?:s?ing)?(?: \w+)?(?: on\b| ?[:—–]|$)|concentrat(?:e|ing)\b|attention\b"
    r"|(?:especially|particularly|in particular|specifically|make sure|unsure|not sure (?:about|if)"
    r"|worried|look (?:closely|out for)|watch out|second opinion|tell me|whether)\b)|[?？]",
    re.I,
)
# Words that say only "this pull request" or "is it all right", which every review answers.
_FILLER = re.compile(
    r"an?|the|this|that|these|its?|my|me|i|we|you|your|is|are|there|can|could|at|on|of|for|in|to"
    r"|from|with|no|and|or|any|anything|all|pr|pull|request|branch|code|diff|changes?|commits?|push|fix(?:es)?"
    r"|updated?|head|sha|exact(?:ly)?|new|latest|current|previous|whole|full|re|review|again|one|more"
    r"|time|please|pls|thanks|asap|convenience|report|explicitly|confirm|whether|critical|important"
    r"|blocking|issues?|findings?|remains?|resolved|good|ok|ready|merge|\d\w*|https?://\S+"
    r"|[0-9a-f]{7,64}|bitte|por|favor|を?お?願いします|してください",
    re.I,
)


def read_review(before: Text, verb: str, rest: Text) -> Command:
    """`verb` is the words that ask, such as `full review` or `try again`."""
    words = rest.until(MENTION)
    if re.search(r"(?i)try|re-?run", verb):
        return Command(action="retry", focus=_focus(before, words, subject=""))
    full = "full" in verb.lower() or bool(_FROM_SCRATCH.search(rest.own[:80]))
    focus = _focus(before, words, subject=words.until(_OBJECT_END).source)
    after = rest.unquoted
    named = _COMMIT_AS_OBJECT.match(after) or _COMMIT_AS_HEAD.search(f"{after}\n{before.unquoted}")
    return Command(action="review", sha=named[1].lower() if named else None, focus=focus, full=full)


def _focus(before: Text, rest: Text, subject: str) -> str:
    """The whole comment if it asks about anything in particular, and otherwise empty."""
    sentences = SENTENCE_END.split(f"{before.own}\n{rest.own}")
    points = [it for it in sentences if _FOCUS.search(it) and not MENTION.search(it)]
    asked = SENTENCE_END.split(rest.own)[0]
    # The question mark of "can you review this when CI is done?" is not a focus.
    points = [it for it in points if it != asked or _FOCUS.search(it.rstrip("?？"))]
    if not any(map(_says_something, [subject, *points])):
        return ""
    return f"{before.visible}\n\n{rest.visible.lstrip(' ,.:;!?-—–')}".strip()


def _says_something(text: str) -> bool:
    return not all(map(_FILLER.fullmatch, re.findall(r"https?://\S+|[^\W_]+", text)))
