"""Reads what follows a verb."""

import re

from app.commands.command import Action, Command
from app.commands.markdown import Text

_PARAGRAPH_END = re.compile(r"\n[ \t]*\n")
_FINDING_ID = r"(?:[a-z][0-9]){2}[a-z]"
_FINDING = re.compile(
    r"(?:the +)?(?:finding +)?[`#(]?(?:"
    r"(?P<name>(?:prior: *[0-9a-f]{7,40} +)?(?:critical|important|suggestion) +#?\d{1,4}"
    rf"|{_FINDING_ID})"
    r"|(?P<place>(?:(?<=`)[^`\n]{1,300}|[^\s`]{1,300})(?::|#L)\d{1,9})(?:-L?\d+)?"
    r")(?![\w/-]|\.\w)[`)]?",
    re.I,
)
_SEPARATOR = re.compile(r"(?:\s|[,:;.!](?![\w/])|[—–]|-++(?!\S))*+(?:because\s+)?", re.I)
# A placeholder pasted from a hint, a second finding, or "this one" explains nothing.
_NO_REASON = re.compile(
    r"(?:[\W_]|(?<=[<\[])\w+(?=[>\]])"
    rf"|(?:{_FINDING_ID}|th(?:is|at)(?: one)?|it|finding|and|please)\b)*+",
    re.I,
)
_ISSUE = re.compile(r"https?://[^\s<>()`]*\w|(?<![\w./-])(?:[\w./-]*#|[A-Za-z]\w*-|^)\d+\b")
_NOTE_ID = re.compile(r"(?:note +)?[`#]?([0-9]{1,17})\b", re.I)
_GLOB = r"(?=[^\s,:]*[*/.])[^\s,:]++"
_SCOPE = re.compile(rf"for +({_GLOB}(?:[\s,]++(?:and +)?{_GLOB})*+) *:", re.I)


def first_paragraph(text: Text) -> Text:
    end = _PARAGRAPH_END.search(text.source)
    return text[: end.start()] if end else text


def read_arguments(verb: Action, rest: Text) -> Command:
    """An argument that is missing stays empty, and the command's handler refuses it."""
    words = _trim(first_paragraph(rest).visible)
    match verb:
        case "dismiss":
            target, words = _split_finding(words)
            return Command(action=verb, target=target, text=_reason(words))
        case "track":
            target, words = _split_finding(words)
            issue = _ISSUE.search(words)
            return Command(action=verb, target=target, text=issue[0] if issue else "")
        case "override":
            return Command(action=verb, text=_reason(words))
        case "remember":
            scope = _SCOPE.match(words)
            globs = re.findall(r"[^\s,`]+", scope[1]) if scope else []
            paths = tuple(glob for glob in globs if glob.lower() != "and")
            note = _trim(words[scope.end() :]) if scope else words
            return Command(action=verb, text=_reason(note), paths=paths)
        case "forget":
            number = _NOTE_ID.match(words)
            return Command(action=verb, target=number[1] if number else None)
        case _:
            return Command(action=verb)


def _split_finding(words: str) -> tuple[str | None, str]:
    found = _FINDING.match(words)
    if found is None:
        return None, words
    target = found["place"] or " ".join(found["name"].lower().replace("#", "").split())
    return target, _trim(words[found.end() :])


def _trim(words: str) -> str:
    return _SEPARATOR.sub("", words, count=1)


def _reason(words: str) -> str:
    return "" if _NO_REASON.fullmatch(words) else words
