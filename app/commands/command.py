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
