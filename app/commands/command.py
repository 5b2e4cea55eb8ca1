"""One thing that a comment asks for, and how the words after its verb are read."""

import re

from app.commands.markdown import Text
from reviewers.types.values import Value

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
_SEPARATOR = re.compile(r"(?>\s|[,:;.!](?![\w/])|[—–]|-++(?!\S))*+(?:because\s+)?", re.I)
# A placeholder pasted from a hint, a second finding, or "this one" explains nothing.
_NO_REASON = re.compile(
    r"(?>[\W_]|(?<=[<\[])\w+(?=[>\]])"
    rf"|(?:{_FINDING_ID}|th(?:is|at)(?: one)?|it|finding|and|please)\b)*+",
    re.I,
)
# In a note, `<div>` is what it is about. Only the hint's own `<note>` is a placeholder.
_TAG = re.compile(r"<(?!note>)\w+>", re.I)
_ISSUE = re.compile(r"https?://[^\s<>()`]*\w|(?<![\w./-])(?:[\w./-]*#|[A-Za-z]\w*-|^)\d+\b")
_NOTE_ID = re.compile(r"(?:note +)?[`#]?([0-9]{1,17})\b", re.I)
_GLOB = r"(?=[^\s,:]*[*/.])[^\s,:]++"
_SCOPE = re.compile(rf"for +({_GLOB}(?>[\s,]++(?:and +)?{_GLOB})*+) *:", re.I)


MENTION = re.compile(r"(?<![\w/])@[a-z0-9][\w/-]*+(?:\[bot\])?", re.I)
SENTENCE_END = re.compile(r"(?<=[.!?])\s|(?<=[。？！])|\n")


class Command(Value):
    action: str
    """A key of `verbs.VERBS`, or `question`, `approval`, `hint` or `unknown`."""
    sha: str | None = None
    """The commit that a review names, in lower case and perhaps abbreviated."""
    focus: str = ""
    """What a review or a retry is asked to look at."""
    full: bool = False
    text: str = ""
    """The question, the reason, the note, the issue that tracks a finding, or an unknown verb."""
    target: str | None = None
    """A finding (`h5b2w`, `prior:14dbace critical 1`, `critical 1`, `path:line`) or a note."""
    paths: tuple[str, ...] = ()
    """The globs that a note is for."""
    suggested: "Command | None" = None
    """What a hint or an unknown verb may have meant. It is shown, never carried out."""
    unaddressed: bool = False
    """Nobody named Ally, so if it is refused nothing is said."""

    @property
    def intent(self) -> str:
        """The action to authorise, so that no hint suggests a command that would be refused."""
        action = (self.suggested or self).action
        return "help" if action == "unknown" else action


def hint(suggested: Command) -> Command:
    return Command(action="hint", suggested=suggested)


def read_arguments(verb: str, rest: Text) -> Command:
    """An argument that is missing stays empty, and the command's handler refuses it."""
    words = _trim(first_paragraph(rest).visible)
    match verb:
        case "dismiss":
            target, words = _split_finding(words)
            return Command(action=verb, target=target, text=_reason_or_empty(words))
        case "track":
            target, words = _split_finding(words)
            issue = _ISSUE.search(words)
            return Command(action=verb, target=target, text=issue[0] if issue else "")
        case "reopen":
            return Command(action=verb, target=_split_finding(words)[0])
        case "override":
            return Command(action=verb, text=_reason_or_empty(words))
        case "remember":
            scope = _SCOPE.match(words)
            globs = re.findall(r"[^\s,`]+", scope[1]) if scope else []
            paths = tuple(glob for glob in globs if glob.lower() != "and")
            note = _trim(words[scope.end() :]) if scope else words
            has_words = _reason_or_empty(note) or _TAG.search(note)
            return Command(action=verb, text=note if has_words else "", paths=paths)
        case "forget":
            number = _NOTE_ID.match(words)
            return Command(action=verb, target=number[1] if number else None)
        case _:
            return Command(action=verb)


def first_paragraph(text: Text) -> Text:
    end = _PARAGRAPH_END.search(text.source)
    return text[: end.start()] if end else text


def _split_finding(words: str) -> tuple[str | None, str]:
    found = _FINDING.match(words)
    if found is None:
        return None, words
    target = found["place"] or " ".join(found["name"].lower().replace("#", "").split())
    return target, _trim(words[found.end() :])


def _trim(words: str) -> str:
    return _SEPARATOR.sub("", words, count=1)


def _reason_or_empty(words: str) -> str:
    return "" if _NO_REASON.fullmatch(words) else words
