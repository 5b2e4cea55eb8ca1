"""Commands that count only as a plain order: the verb right after the handle."""

import re
from collections.abc import Callable

from app.commands.command import Action, Command
from app.commands.mentions import Mention
from app.commands.prose import PARAGRAPH_END, SENTENCE_END, Prose, pattern

HELP = Command(action="help")

_PLEASE = pattern(r"(?:(?:please|pls|kindly|just),? )*")
_VERB = pattern(r"(dismiss|override|track|defer|remember(?!,)|forget)(?![\w'’(/-]|\.\w)")
_AS_NOUN = pattern(r" (?:is|isn['’]t|was|wasn['’]t|does|doesn['’]t|did|didn['’]t|has|of|nothing)\b")
_NO_OVERRIDE = pattern(
    r" (?:not (?:needed|required|necessary|yet)|here|method|keyword|failed|worked|seems|looks"
    r"|should|would|will|only if|if|unless|when|once)\b|\W+(?:do not|don['’]t|not yet)\b"
)
_HYPOTHETICAL = pattern(
    r"\b(?:if|unless|when|once|otherwise|can|could|would|should|might|may|maybe|either|or|not"
    r"|never|how|why|try|usage|commands?)\b|n['’]t\b|^to\b"
)
PLACEHOLDER = pattern(r"\w+ (?:<[\w\s-]+>|\[(?:reason|finding|id|sha|text|note)\])")

_CLAUSE_OVER = r"(?: (?:please|pls|now|here|again|thanks))*(?=[^\w\n'’]*(?:$|\n)|[.,;:!]|\s+[—–(-])"
_REVIEWS = r"(?: (?:the |auto(?:matic)?\W)?review(?:s|ing)?)"
_HERE = r"(?:(?: (?:on|for))? this(?: pr| pull request| one)?)?"
_WHY = r" (?:for|until|while|as|since|because|now)\b"
_SHOW = r"(?:(?:show|list|print)(?: me)?(?: the| your)? )?"
_BARE: dict[Action, re.Pattern[str]] = {
    "help": pattern(rf"(?:help|commands|usage){_CLAUSE_OVER}"),
    "config": pattern(rf"{_SHOW}(?:config|configuration|settings){_CLAUSE_OVER}"),
    "notes": pattern(rf"{_SHOW}notes(?!:){_CLAUSE_OVER}"),
    "pause": pattern(rf"(?:pause{_REVIEWS}?|stop{_REVIEWS}?){_HERE}(?:{_CLAUSE_OVER}|{_WHY})"),
    "resume": pattern(rf"(?:resume|unpause){_REVIEWS}?{_HERE}(?:{_CLAUSE_OVER}|{_WHY})"),
}

_FINDING = pattern(
    r"[\s:]*(?:the )?(?:finding )?[`#(]?(?:"
    r"(?P<label>(?:prior:\s*[0-9a-f]{7,40} )?(?:critical|important|suggestion) #?\d{1,4})"
    r"|(?P<id>(?:[a-z][0-9]){2}[a-z])"
    r"|(?P<place>(?:(?<=`)[^`\n]{1,300}|[^\s`]{1,300})(?::|#L)\d{1,9})(?:-L?\d+)?"
    r")(?![\w/-]|\.\w)[`)]?"
)
_THIS = pattern(r" (?:this|it|that)(?: finding| one)?(?=\s*(?:$|[\n.,:;—–-])| (?:as|because)\b)")
_REASON_GAP = pattern(r"(?:\s|[,:;.!](?!\w)|[—–]|-+(?=\s))*(?:(?:because|reason:) )?")
_ISSUE = pattern(
    r"(?: (?:this|it|that)(?: finding| one)?)?[\s,:]*(?:(?:to|in|as|with|under|at) )?(?:issue )?`?"
    r"((?:[\w.-]+/[\w.-]+)?#\d+|https?://\S*\w|(?-i:[A-Z][A-Z0-9_]+-\d+))"
)
_NOTE_ID = pattern(r"[\s:]*(?:note )?[`#]?(\d{1,18}|[0-9a-f]{6,12})`?(?=[^\w\n]*(?:$|\n)|[.,;])")

_GLOB = r"(?:`[^`\s]{1,200}`|[^\s`,:]{1,200})"
_NEXT_GLOB = pattern(rf"(?:,? and |,\s*| )({_GLOB})")
_SCOPE_WORD = pattern(r"(?:for|in|under)\b")
_LAST_SCOPE_WORD = pattern(r".*\b(?=(?:for|in|under) )")
_LOOKS_LIKE_PATH = re.compile(r"\*|/$|^/|/.*/|\w\w\.[a-z]{1,5}$|^(?:src|lib|app|tests?|docs?)/")
_ALSO_REMEMBER = pattern(r"(?:(?<=[.!;\n])\s*|,? and )(?:please |also )*remember\b")


def order(mention: Mention) -> Command | None:
    if not mention.opens_clause or _HYPOTHETICAL.search(mention.lead.own):
        return None
    command = spoken_order(mention.rest)
    if command and command.action in ("dismiss", "override") and not command.text:
        # "False positive, @ally dismiss": the reason came first.
        lead = mention.lead.shown.strip()
        reason = lead[:-1].strip() if lead.endswith((",", ";", ":", "—", "-")) else ""
        return command.model_copy(update={"text": reason})
    return command


def spoken_order(words: Prose) -> Command | None:
    words = words.after(_PLEASE)
    is_question = words.until(SENTENCE_END).own.rstrip().endswith(("?", "？"))
    for action, phrase in _BARE.items():
        if phrase.match(words.own) and not (is_question and action in ("pause", "resume")):
            return Command(action=action)
    verb = _VERB.match(words.own)
    if verb is None or is_question or _AS_NOUN.match(words.own, verb.end()):
        return None
    return _ARGUMENTS[verb[1].lower()](words[verb.end() :])


def _dismiss(words: Prose) -> Command:
    target, words = _finding(words)
    also = _ALSO_REMEMBER.search(words.own)
    reason = _reason(words[: also.start()] if also else words)
    dismissal = Command(action="dismiss", target=target, text=reason)
    return with_note(dismissal, _remember(words[also.end() :])) if also else dismissal


def with_note(dismissal: Command, note: Command) -> Command:
    """A bare `remember` after a dismissal makes its reason the note."""
    text = note.text if note.text.strip(".!").lower() not in ("", "this", "it") else dismissal.text
    return dismissal.model_copy(update={"remember": text, "paths": note.paths})


def _override(words: Prose) -> Command | None:
    if _NO_OVERRIDE.match(words.own):
        return None
    return Command(action="override", text=_reason(words.after(_THIS)))


def _track(words: Prose) -> Command | None:
    target, words = _finding(words)
    if issue := _ISSUE.match(words.with_code):
        return Command(action="track", target=target, text=issue[1])
    return HELP if target or not _reason(words) else None


def _remember(words: Prose) -> Command:
    words = words.after(_REASON_GAP)
    paths, length = _scope(words.with_code)
    if paths:
        words = words[length:]
    elif last := _LAST_SCOPE_WORD.match(words.own):
        trailing = words[last.end() :].with_code.rstrip(". \n")
        paths, length = _scope(trailing)
        words, paths = (words[: last.end()], paths) if length == len(trailing) else (words, ())
    text = re.sub(r"(?i)^that\s+", "", _reason(words))
    return Command(action="remember", text=text, paths=paths)


def _forget(words: Prose) -> Command | None:
    if note := _NOTE_ID.match(words.with_code):
        return Command(action="forget", target=note[1].lower())
    return None if _reason(words.until(PARAGRAPH_END)) else HELP


def _finding(words: Prose) -> tuple[str | None, Prose]:
    found = _FINDING.match(words.with_code)
    if found is None:
        return None, words.after(_THIS)
    if found["place"]:
        return found["place"].replace("#L", ":"), words[found.end() :]
    name = " ".join((found["label"] or found["id"]).lower().replace("#", "").split())
    return name.replace("prior: ", "prior:"), words[found.end() :]


def _reason(words: Prose) -> str:
    # The next command's bullet is not part of this one.
    return re.sub(r"\n\n(?:[-#]|\d+\))$", "", words.after(_REASON_GAP).shown.strip())


def _scope(text: str) -> tuple[tuple[str, ...], int]:
    """The globs of a leading `for a/** and b/`, and how much text they take."""
    opening = _SCOPE_WORD.match(text)
    globs, end = [], opening.end() if opening else 0
    while opening and (found := _NEXT_GLOB.match(text, end)):
        glob = found[1].strip("`")
        if not (_LOOKS_LIKE_PATH.search(glob) or (found[1][0] == "`" and "/" in glob)):
            break
        globs.append(glob)
        end = found.end()
    return tuple(globs), end


_ARGUMENTS: dict[str, Callable[[Prose], Command | None]] = {
    "dismiss": _dismiss,
    "override": _override,
    "track": _track,
    "defer": _track,
    "remember": _remember,
    "forget": _forget,
}
