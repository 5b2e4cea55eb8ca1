"""What a request wants looked at, apart from its account of the work done."""

import re
from collections.abc import Iterator

from app.commands.commits import HEX
from app.commands.mentions import BULLET, OTHER_MENTION, QUESTION_WORD
from app.commands.prose import ASIDE, PARAGRAPH_END, SENTENCE_END, Prose, pattern
from app.commands.requests import Request

# Words that say only "this pull request" or "is it all right", which every review answers.
_EMPTY = pattern(
    r"(?:a|an|the|this|that|these|it|its|my|our|me|us|i|we|you|your|ve|s|is|are|be|there|do|does"
    r"|can|could|would|at|on|of|for|in|to|from|with|by|and|or|over|any|anything|else|all|both"
    r"|pr|pull|request|branch|code|diff|patch|changes?|commits?|push|pushed|updates?|updated"
    r"|fix|fixes|version|revision|head|sha|exact|exactly|new|latest|last|current|whole|entire"
    r"|everything|full|fully|scratch|afresh|re|review|again|once|one|more|time|now|just|too|here"
    r"|please|pls|plz|kindly|thanks|thank|thx|asap|today|soon|quickly|carefully|thoroughly|made"
    r"|whether|if|critical|important|blocking|blockers?|blocks?|issues?|findings?|problems?"
    r"|concerns?|comments?|remains?|remaining|left|still|open|introduced|worsened|addressed"
    r"|resolved|fixed|good|ok|okay|fine|ready|merge|go|looks?|thoughts|what|think|let|know|tell"
    r"|convenience|earliest|implementation|work|buddy|mate|previous|prior|earlier|changing|confirm"
    r"|have|questions?|needs?|needed|wdyt|bitte|por|favor|merci|\d+|を?お?願いします|してください)"
)
_LINK_OR_NUMBER = pattern(rf"https?://\S+/(?:commits?|pull)/\S+|{HEX.pattern}|[@/]ally\S*")
_OBJECT_END = pattern(
    r"[,;:!?](?:\s|$)|\.(?:\s|$)|[\n。(—–]|\s-+\s"
    r"|\b(?:when|whenever|once|since|because|so|if|as|after|before|against|now|thanks"
    r"|and (?:report|tell|let|approve|merge|confirm))\b"
)
_COLON = pattern(
    r":[^\S\n]*(?=\S)(?!\w+ed\b|(?:i|we|all|it|this|only|just|no|now|done|ready|ci|tests)\b)"
)
_MARKS = (
    r"(?:focus(?:ing|sing)?|concentrat(?:e|ing))(?: \w+ly)? on\b"
    r"|(?:review )?focus(?: areas?)?\s*[:—–]"
    r"|pay(?:ing)? (?:\w+ )?attention|(?:worth|needs?|deserves?) (?:your )?(?:\w+ )?attention"
    r"|(?:unsure|not sure|worried|uncertain) (?:about|whether|if|of)"
    r"|look (?:closely|carefully|hard)"
    r"|(?:watch|look) out for|keep an eye on|(?:areas?|things?) to (?:check|watch|look at|review)"
)
_OPENS_FOCUS = (
    r"(?:review |my |main )*(?:focus(?: areas?)?|(?:open )?questions?(?: for you)?)"
    r"\s*(?:[:—–-]\s|:?$)"
    r"|(?:especially|particularly|in particular|specifically|mainly|mostly)\b"
)
_MARKER = pattern(rf"\b(?:{_MARKS})|^(?:{_OPENS_FOCUS})")
_WITHIN_REQUEST = pattern(
    rf"\b(?:{_MARKS}|{_OPENS_FOCUS})|(?<=[,;:—–-]\s){QUESTION_WORD}(?=.{{0,200}}\?)"
)
_ASKS = pattern(
    r"\b(?:(?:tell me|let me know|say|report|check|see|confirm|wonder(?:ing)?)(?: \w+ly)? "
    r"(?=whether\b|if\b)|second opinion)"
    r"|^(?:(?:please|also|and),? )*(?:make sure|verify|confirm|(?:double-)?check|look (?:at|for)) "
)
_ASKS_FOR_VERDICT = pattern(r"\bany (?:\w+ )?(?:critical|important|blocking)\b")
_ITEM = pattern(r"(?:-|\d+[.)]) |\s\s")


def find_focus(request: Request) -> str:
    subject, remainder = _split_request(request)
    earlier = request.comment[: request.sentence_start]
    parts = [*_passages(earlier), subject, *_passages(remainder)]
    return "\n\n".join(text for part in parts if (text := part.strip().removeprefix("# ")))


def _split_request(request: Request) -> tuple[str, Prose]:
    """What the verb's own sentence says to review, and the text that is still to be read."""
    tail = request.tail
    sentence = tail.until(SENTENCE_END)
    later = tail[len(sentence) :]
    inner = _WITHIN_REQUEST.search(sentence.own)
    named = sentence[: inner.start() if inner else None].until(_OBJECT_END)
    if request.takes_object and _says_something(named.shown):
        return sentence.shown.lstrip(" -"), later
    colon = _COLON.match(sentence.own, len(named))
    if colon and not inner and _says_something(sentence.shown[colon.end() :]):
        return sentence.shown[colon.end() :], later
    return "", tail[inner.start() :] if inner else later


def _says_something(text: str) -> bool:
    words = re.findall(r"\w+", _LINK_OR_NUMBER.sub(" ", text))
    return not all(_EMPTY.fullmatch(word) for word in words)


def _passages(text: Prose) -> Iterator[str]:
    announced = listing = False
    for _, paragraph in text.split(PARAGRAPH_END):
        is_item = bool(_ITEM.match(paragraph.own))
        if (listing and is_item) or announced:
            yield paragraph.shown
            announced, listing = False, is_item
        elif (start := _marker_start(paragraph)) is not None:
            yield paragraph.shown[0 if is_item else start :]
            is_label = paragraph.own.rstrip().endswith(":") or len(paragraph.own.split()) <= 3
            announced, listing = is_label, False
        else:
            listing = False
            if end := _questions_end(paragraph):
                yield paragraph.shown[: None if is_item else end]


def _sentences_to_ally(paragraph: Prose) -> Iterator[tuple[int, Prose]]:
    for start, sentence in paragraph.split(SENTENCE_END):
        words = sentence.after(BULLET)
        if OTHER_MENTION.match(words.own):
            return
        if not OTHER_MENTION.search(words.own):
            yield start + len(sentence) - len(words), words


def _marker_start(paragraph: Prose) -> int | None:
    sentences = _sentences_to_ally(paragraph)
    return next((start for start, words in sentences if _MARKER.search(words.own)), None)


def _questions_end(paragraph: Prose) -> int:
    """What leads up to a question is kept with it: "I moved the lock. Is that safe?"."""
    sentences = _sentences_to_ally(paragraph)
    return max((start + len(words) for start, words in sentences if _is_question(words)), default=0)


def _is_question(sentence: Prose) -> bool:
    asks = _ASKS.search(sentence.own)
    if not asks and not sentence.own.rstrip(f" ){ASIDE}").endswith(("?", "？")):
        return False
    asked = sentence.shown[asks.end() if asks else 0 :]
    return _says_something(asked) and not (asks and _ASKS_FOR_VERDICT.search(asked[:40]))
