"""What a comment asks of Ally.

`/ally VERB` at the start of a line is always that verb. Anything else said to Ally is plain
English, which can ask for a review, ask a question or get a hint, but never passes a check.
"""

import re
from difflib import get_close_matches
from itertools import islice

from app.commands.command import (
    MENTION,
    SENTENCE_END,
    Command,
    first_paragraph,
    hint,
    read_arguments,
)
from app.commands.markdown import BLOCK, HIDDEN, QUOTE, Text, read_markdown
from app.commands.review_arguments import read_review
from app.commands.verbs import FOR_MAINTAINERS, PASS_A_CHECK, VERBS

_MAX_MENTIONS = 50
_MAX_LEAD = 200
_REVIEW_VERBS = {"review", "retry"}
_WORD_END = r"(?![a-z0-9_'’/(]|[-.][a-z0-9])"


_COMMAND_LINE = re.compile(
    rf"^[ \t]*+(?P<slash>/)ally[ \t]++(?P<verb>full[ \t]+review|{'|'.join(VERBS)}){_WORD_END}",
    re.MULTILINE | re.IGNORECASE | re.ASCII,
)


def _pattern(source: str) -> re.Pattern[str]:
    """Case is ignored, and a space stands for any run of spaces."""
    return re.compile(source.replace(" ", r"[ \t]++"), re.I)


_POLITE = (
    r"(?:(?:please|pls|kindly|now|just|so|and|then|also|ok|go ahead and|be able to|mind"
    r"|(?:can|could|would|will) (?:you|u)|(?:can|could|may) (?:i|we) (?:get|have)),? ){0,6}"
)
_KIND = r"(?:(?:an?|another|one more|your|full|fresh|final|quick|second|thorough|round of) ){0,4}"
_REVIEW = (
    rf"(?:(?:do|run|provide|(?:i|we) need|requesting|ready for) )?{_KIND}"
    rf"(?:re[-‑\s]?)?review(?:ing)?|ptal|(?:take|taking|have|ready for) {_KIND}look"
    r"|(?:look|check) again|re-?check|awaiting review"
)
_RETRY = r"(?:re-?try|re-?run|try again)(?!\s++(?!(?:the|this|it|please|now|at|on|head)\b)[a-z]+\b)"
_NOT_AS_NOUN = r"(?! (?:is|was|has|does|did|not|failed|says|said|looks|found|feedback|comments?)\b)"
_ASKS = rf"\s*+{_POLITE}/?(?P<verb>{_REVIEW}|{_RETRY}){_WORD_END}{_NOT_AS_NOUN}"
_REQUEST = _pattern(_ASKS)
_REQUEST_BEFORE = _pattern(rf"(?:^|[,;:]){_ASKS}(?:\W++(?:this|again|please|from))*\W*$")
_NEXT_CLAUSE = _pattern(
    r"[.!?,;:]\s|[\n。—–]\s*+|\s-\s|\b(?<!not\s)(?<!n['’]t\s)(?=please\b|ready for|awaiting)"
)

_GAP = _pattern(rf"(?>,?(?: and)? {MENTION.pattern})*+[\s,:;.!—–，、：-]*+(?:(?:to|for) )?")
# What comes before a handle that is spoken to, and before one that is only spoken about.
_OPENS_CLAUSE = _pattern(
    r"(?:^|[,:;(—–-]|[^\x00-\x7f]|@\S+|\b(?:hey|hi|hello|ok|so|and|also|now|please|thanks|you))\s*$"
)
_SPOKEN_ABOUT = _pattern(
    r"""(?:["'“‘«]|\[\s\]|\b(?:as|by|from|to|with|of|for|the|an?|about|did|does|asked|told"""
    r"|type|comment|post|use|say|e\.g\.):?|(?:\b(?:no|not|never)|n['’]t)(?: \w+){0,2})\s*$"
)
_THIRD_PERSON = _pattern(
    r"['’]s\b| (?:said|says|found|thinks|keeps|seems|already|(?:flagg|not|review|approv|miss)ed"
    r"|(?:is|was|has|will)(?! (?:you|this|that|it|there|the)\b)(?![^.\n]*\?))\b"
)
_NEEDS_NO_ANSWER = _pattern(
    r"[^\w?？]*+$|:\w+:|\W*+(?:please )?(?:thanks?|thx|ty|cheers|(?:good|nice|great|fair) \w+|nice"
    r"|ok|okay|yes|done|(?:all |both )?(?:fixed|addressed|resolved)|updated|pushed|rebased|removed"
    r"|agreed?|lgtm|noted|got it|makes sense|will (?:do|fix)|(?:you(?:['’]re| are) )?right|1"
    r"|do not|don['’]?t|never|no need|skip|hold off|wait|forget"
    r"|(?:\w+ ){0,2}not (?:needed|ready|now|yet))\b"
)
_THANKS = _pattern(r"\b(?:thanks|thank you|thx)\b")
_WANTS_ANSWER = _pattern(r"[?？]|\b(?:but|however|disagree|false positive)\b")

# One unknown word is a typo, and not worth a model call.
_ONE_WORD = _pattern(r"\W*+(?!why|how|explain)[a-z-]*+\W*")
_FIRST_WORD = _pattern(rf"(?P<polite>{_POLITE})/?(?P<word>[a-z]++){_WORD_END}")
_LATER_VERB = _pattern(rf"[.!,;:\n—–]\s?(?={_POLITE}(?:dismiss|override)\b)")
_SYNONYMS = {"defer": "track", "stop": "pause", "settings": "config"}
_OTHER_TOOLS_VERBS = {"ignore": "dismiss", "resolve": "dismiss", "undismiss": "reopen"}
# "Dismiss: it is test code" looks like a command. "Dismiss handler is the culprit" does not.
_BARE_DISMISS = _pattern(
    r"\s*+(?:please,? )?dismiss(?=\s*+(?:$|[,:;.!—–-]\s*+)"
    r"| (?:this|it|that|the|as|because|since|please|we|i|not|false|\w\d\w\d\w)\b)"
)


def parse(body: str, slug: str, *, in_thread: bool = False) -> list[Command]:
    """Each command line in turn, then what the rest of the comment asks in plain English.

    `in_thread`: the comment is a reply under one of Ally's findings.
    """
    comment, handle = read_markdown(body), _handle_pattern(slug)
    handle_line = re.compile(rf"\n[ \t]*+(?:{handle.pattern})", handle.flags)
    lines = [
        line
        for line in _COMMAND_LINE.finditer(comment.source)
        if comment.own[line.start("slash")] in ("/", QUOTE)
    ]
    commands: list[Command] = []
    remainder = list(comment.own)
    for line, stop in zip(lines, [*(it.start() for it in lines[1:]), None], strict=False):
        rest = comment[line.end() : stop].until(handle_line)
        verb = line["verb"].lower()
        if verb.split()[-1] in _REVIEW_VERBS:
            before = comment[: 0 if commands else line.start()]
            command = read_review(before, verb, rest)
        else:
            command = read_arguments(verb, rest)
        # Markdown draws a line that directly follows a quote as part of it, so it may be either.
        in_doubt = verb in PASS_A_CHECK and comment.own[line.start("slash")] == QUOTE
        commands.append(hint(command) if in_doubt else command)
        end = line.end() + len(first_paragraph(rest))
        remainder[line.start() : end] = BLOCK * (end - line.start())
    for command in _read_english(Text(comment.source, "".join(remainder)), handle, in_thread):
        if _adds_to(commands, command):
            commands.append(command)
    return commands


def _adds_to(commands: list[Command], guess: Command) -> bool:
    """Plain English gives one review at most, and beside a command only a clear question."""
    actions = {command.action for command in commands}
    if guess.action in _REVIEW_VERBS:
        return not actions & _REVIEW_VERBS
    if guess.action == "question":
        return not commands or ("question" not in actions and bool(re.search("[?？]", guess.text)))
    return guess not in commands


def _handle_pattern(slug: str) -> re.Pattern[str]:
    """Not inside an address or a path, and not the start of a longer name or a team's."""
    name = re.escape(slug.removesuffix("[bot]") or "ally")
    return re.compile(
        rf"(?:(?<![a-z0-9_@/=+\\])[@＠](?:{name}|ally)(?:\[bot\])?|(?<![!-~])/ally)"
        r"(?![a-z0-9_/]|[-.][a-z0-9])",
        re.I,
    )


def _read_english(comment: Text, handle: re.Pattern[str], in_thread: bool) -> list[Command]:
    mentions = list(islice(handle.finditer(comment.own), _MAX_MENTIONS))
    stops = [*(it.start() for it in mentions[1:]), len(comment)]
    found = [_read_mention(comment, it, stop) for it, stop in zip(mentions, stops, strict=False)]
    commands = [command for each in found for command in each if command]
    bare = _BARE_DISMISS.match(comment.own) if in_thread and not commands else None
    if bare and not _is_question(comment):
        return [hint(read_arguments("dismiss", comment[bare.end() :]))]
    # A remark counts as a question only if nothing else is asked, so it goes last.
    return sorted(commands, key=lambda command: command.action == "question")


def _read_mention(comment: Text, mention: re.Match[str], stop: int) -> list[Command | None]:
    start, end = mention.span()
    lead = SENTENCE_END.split(comment.own[max(0, start - _MAX_LEAD) : start])[-1]
    before, following = comment[: start - len(lead)], comment[end:stop]
    ends_sentence = re.match(r"[^\w\n]*+(?:\n|$)|\s*+[.!?]", following.own)
    if ends_sentence and (asked := _REQUEST_BEFORE.search(lead)):
        return [read_review(before, asked["verb"], following)]
    if _SPOKEN_ABOUT.search(lead) or _THIRD_PERSON.match(following.own):
        return []
    addressed = _OPENS_CLAUSE.search(lead) or ends_sentence or following.own.startswith(",")
    gap = _GAP.match(following.own)
    rest = following[gap.end() if gap else 0 :]
    if asked := _REQUEST.match(rest.own):
        return [read_review(before, asked["verb"], rest[asked.end() :])]
    if mention[0].startswith("/") and not lead.strip() and (mistyped := _read_mistyped(rest)):
        return [mistyped]
    command, said = _read_verb(rest), rest.until(MENTION)
    if not addressed:
        return [command] if command and command.action == "hint" else []
    if command is None and (later := _LATER_VERB.search(said.own)):
        command = _read_verb(said[later.end() :])
    if asked := _later_request(rest):
        before = comment[: stop - len(rest) + asked.start()]
        return [command, read_review(before, asked["verb"], rest[asked.end() :])]
    return [command or _read_remark(comment, mention, lead, said)]


def _later_request(rest: Text) -> re.Match[str] | None:
    """As in "All fixed. Please take another look", unless it is said to someone else."""
    for clause in _NEXT_CLAUSE.finditer(rest.until(MENTION).own):
        if asked := _REQUEST.match(rest.own, clause.end()):
            return None if MENTION.search(rest[asked.end() :].until(SENTENCE_END).own) else asked
    return None


def _read_remark(comment: Text, mention: re.Match[str], lead: str, said: Text) -> Command | None:
    """Anything else said to Ally is a question, unless it only thanks, agrees or declines."""
    is_courtesy = _THANKS.search(lead) or _NEEDS_NO_ANSWER.match(said.visible)
    if is_courtesy and not _WANTS_ANSWER.search(lead + said.own):
        return Command(action="help") if comment.visible == mention[0] else None
    if not lead.strip() and _ONE_WORD.fullmatch(said.visible):
        word = re.sub(r"^\W+|\W+$", "", said.visible).lower()
        return _unknown(word, said[:0], cutoff=0.6) if word else Command(action="help")
    words = comment.source[: mention.start()] + comment.source[mention.end() :].lstrip(" ,:")
    return Command(action="question", text=words.replace(HIDDEN, "").strip())


def _read_mistyped(rest: Text) -> Command | None:
    """`/ally reveiw please` is neither carried out, nor worth a model call."""
    first = _FIRST_WORD.match(rest.own)
    if first is None or first["word"].lower() in (*VERBS, *_SYNONYMS) or _is_question(rest):
        return None
    command = _unknown(first["word"].lower(), rest[first.end() :], cutoff=0.8)
    return command if command.suggested else None


def _unknown(word: str, arguments: Text, cutoff: float) -> Command:
    """`cutoff` is how like a verb the word must be, from 0 to 1, for that verb to be suggested."""
    close = get_close_matches(_OTHER_TOOLS_VERBS.get(word, word), VERBS, n=1, cutoff=cutoff)
    nearest = read_arguments(close[0], arguments) if close else None
    return Command(action="unknown", text=word, suggested=nearest)


def _read_verb(rest: Text) -> Command | None:
    """A verb alone is carried out, unless it is for maintainers. Otherwise it is a hint."""
    first = _FIRST_WORD.match(rest.own)
    if first is None:
        return None
    word, arguments = first["word"].lower(), rest[first.end() :]
    verbs = VERBS.keys() - _REVIEW_VERBS
    if not (close := get_close_matches(_SYNONYMS.get(word, word), verbs, n=1, cutoff=0.85)):
        return None
    verb = close[0]
    command = read_arguments(verb, arguments)
    is_alone = not re.search(r"\w", re.sub(r"(?i)please", "", arguments.until(SENTENCE_END).source))
    if is_alone and verb not in FOR_MAINTAINERS:
        return command
    if is_alone or command.target:
        return hint(command)
    # "track down the leak", "forget it" and "remember when this failed?" are not commands.
    lacks_object = verb in ("track", "forget") and not command.text
    is_talk = lacks_object or (_is_question(arguments) and not first["polite"])
    return None if is_talk or VERBS[verb].read_only else hint(command)


def _is_question(text: Text) -> bool:
    return text.until(SENTENCE_END).own.rstrip().endswith(("?", "？"))
