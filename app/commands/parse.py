"""What a comment asks of Ally."""

from difflib import get_close_matches

from app.commands.command import Command
from app.commands.commits import named_commit
from app.commands.focus import find_focus
from app.commands.mentions import OTHER_MENTION, QUESTION_WORD, Mention, find_mentions
from app.commands.prose import SENTENCE_END, pattern, read_prose
from app.commands.requests import Request, find_request
from app.commands.verbs import HELP, PLACEHOLDER, order, spoken_order, with_note

__all__ = ["Command", "parse", "parse_all"]

_ASKS = pattern(rf"(?:{QUESTION_WORD}(?<!when)|(?:please )?(?:explain|tell me|show me)\b)")
_DECLINES = pattern(
    r"(?:(?:please|pls|just),? )*(?:do not|don['’]?t|never|no need|not? (?:re-?)?review|not now"
    r"|skip|hold off|wait|ignore (?:this|that|my)|forget (?:it|that|about)|nvm|nevermind"
    r"|\w+ (?:is )?not (?:needed|required|necessary|yet)|(?:\S+ ){0,3}\S*(?:not|n['’]t) ready)\b"
)
_ACKNOWLEDGES = pattern(
    r"\W*$|:\w+:|\W*(?:thanks?|thx|ty|cheers|(?:good|nice|great|fair) \w+|nice|great|ok|okay|yes"
    r"|yep|done|(?:all |both )?(?:fixed|addressed|resolved)|updated|pushed|rebased|removed|added"
    r"|changed|renamed|agreed?|lgtm|ack|noted|got it|makes sense|will (?:do|fix)|sounds good"
    r"|(?:you(?:['’]re| are| were) )?right|1)\b"
)
_OBJECTS = pattern(r"\b(?:but|however|though|disagree|false positive)\b")
_THANKS = pattern(r"\b(?:thanks|thank you|thx|cheers)\b")
_ONE_WORD = pattern(r"`?([a-z-]{3,20})`?[\s.!]*$")
_FIRST_WORD = pattern(r"[a-z]{5,10}\b")
_ORDERS = ("dismiss", "override", "remember")


def parse(body: str, slug: str, *, in_thread: bool = False) -> Command | None:
    """The comment's first command. `in_thread`: it is a reply under one of Ally's findings."""
    return next(iter(parse_all(body, slug, in_thread=in_thread)), None)


def parse_all(body: str, slug: str, *, in_thread: bool = False) -> list[Command]:
    """Every order in turn, with at most one review or, failing that, one question."""
    comment = read_prose(body)
    mentions = find_mentions(comment, slug)
    commands: list[Command] = []
    if in_thread:
        opening = spoken_order(comment[: mentions[0].start if mentions else None])
        commands += [opening] if opening and opening.action == "dismiss" else []
    meant = [each for each in mentions if each.is_meant and not PLACEHOLDER.match(each.rest.own)]
    others = []
    for mention in meant:
        if command := order(mention):
            _add(commands, command)
        elif not _asks_review(commands) and (request := find_request(mention)):
            commands.append(_review(request))
        elif mention.is_addressed:
            others.append(mention)
    if _asks_review(commands):
        return commands
    if commands:
        # Beside an order, only an unmistakable question is worth a model's answer.
        questions = (it for it in others if "?" in it.rest.until(OTHER_MENTION).own)
        return commands + next(([_question(it)] for it in questions if _has_words(it)), [])
    return next(([remark] for remark in map(_remark, others) if remark), [])


def _asks_review(commands: list[Command]) -> bool:
    return any(command.action in ("review", "retry") for command in commands)


def _add(commands: list[Command], command: Command) -> None:
    last = commands[-1] if commands else None
    if command.action == "remember" and last and last.action == "dismiss" and not last.remember:
        commands[-1] = with_note(last, command)
    elif command not in commands:
        commands.append(command)


def _review(request: Request) -> Command:
    if request.retry:
        return Command(action="retry", focus=find_focus(request))
    sha = named_commit(request)
    return Command(action="review", sha=sha, focus=find_focus(request), full=request.full)


def _remark(mention: Mention) -> Command | None:
    """Anything else said to Ally wants an answer, unless it only thanks, agrees or declines."""
    said, lead = mention.rest.until(OTHER_MENTION), mention.lead.own
    sentence = mention.comment[mention.sentence_start : mention.stop].until(SENTENCE_END).own
    if "?" in said.own or "？" in said.own or sentence.endswith("?"):
        return _question(mention) if _has_words(mention) else HELP
    if _DECLINES.match(said.own):
        return None
    if _THANKS.search(lead) or _ACKNOWLEDGES.match(said.shown):
        if _OBJECTS.search(lead + said.own) or _ASKS.match(lead):
            return _question(mention)
        return HELP if len(mention.comment.own.strip()) == mention.end - mention.start else None
    return _misspelt(mention) or _question(mention)


def _has_words(mention: Mention) -> bool:
    return any(map(str.isalpha, _without_handle(mention)))


def _misspelt(mention: Mention) -> Command | None:
    """A slip in `review` or `retry` is forgiven. For any other, the list of commands is shown."""
    if word := _ONE_WORD.match(mention.rest.shown):
        if get_close_matches(word[1].lower(), ["review"], cutoff=0.8):
            return Command(action="review")
        if get_close_matches(word[1].lower(), ["retry"], cutoff=0.8):
            return Command(action="retry")
        return None if _ASKS.match(word[1]) else HELP
    first = _FIRST_WORD.match(mention.rest.own)
    near = get_close_matches(first[0].lower(), _ORDERS, cutoff=0.85) if first else []
    return HELP if first and near and not first[0].lower().startswith(near[0]) else None


def _question(mention: Mention) -> Command:
    return Command(action="question", text=_without_handle(mention))


def _without_handle(mention: Mention) -> str:
    before, after = mention.comment.shown[: mention.start], mention.comment.shown[mention.end :]
    return (before + after.lstrip(" ,:")).strip()
