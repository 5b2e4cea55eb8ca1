"""Compares text as a reader would: without regard to case, emoji, spacing or punctuation."""

import re
import unicodedata

# Chinese and Japanese put no spaces between words, which average about two characters.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\W_{_UNSPACED}]+")
_SPACED_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\W_{_UNSPACED}][^\s{_UNSPACED}]*")
_SHORTCODE = re.compile(r"(?<!\w):[a-z0-9_+-]{1,40}:")
_KEYCAP = re.compile(r"[\d#*]\ufe0f?\u20e3|[ℹ™Ⓜ\u2460-\u2473]")
_NOTE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_NUMBERING = re.compile(r"^\W*(?:(?:step )?\d+(?:\.\d+)*\b|(?:[ivx]{1,4}|[a-z])[.)] )")
_LABEL = r"(?:required|mandatory|optional|if applicable|if any)"
_EDGE_LABEL = re.compile(rf"^\W*{_LABEL} ?[-–—:]|[-–—:,] ?{_LABEL}\W*$")
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\n\s*\n|\n(?=\s*[-*A-Z\d])")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ions?|ing|ors?|ed|es|e|(?<!s)s)$")
_SYNONYMS = {"docs": "documentation", "doc": "documentation", "prs": "pr", "guide": "guideline"}
_FILLER = frozenset(
    """a all also am an and any are as at be been by did do does for from had has have i in is it
    its m me my of on or our please s that the their them there these this those to ve was we were
    which will with you your required mandatory""".split()  # noqa: SIM905
)


def fold(text: str) -> str:
    """Lower case, with one spelling for each character and no emoji that hide as letters."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _KEYCAP.sub(" ", text)).replace("’", "'")
    return _SHORTCODE.sub(" ", text.casefold())


def key(text: str) -> str:
    return " ".join(_WORD.findall(fold(text)))


def without_notes(text: str) -> str:
    bare = _NOTE.sub(" ", _NOTE.sub(" ", fold(text)))
    return bare if _WORD.search(bare) else fold(text)


def heading_key(heading: str) -> str:
    bare = " ".join(without_notes(heading).split())
    return key(_EDGE_LABEL.sub("", _NUMBERING.sub("", bare)).replace("&", " and ")) or key(heading)


def keywords(text: str) -> frozenset[str]:
    words = key(text).replace("pull request", "pr").split()
    return frozenset(
        _ENDING.sub("", _SYNONYMS.get(word, word)) for word in words if word not in _FILLER
    )


def count(text: str) -> int:
    return len(_SPACED_WORD.findall(text))


def sentences(text: str) -> list[str]:
    return [" ".join(part.split()) for part in _SENTENCE_END.split(text) if part.strip()]
