"""Whether a reply in a finding's thread is meant for Ally, though it does not say so. Pure.

An answer costs a model call, so only a question or an objection gets one.
"""

import re
from collections.abc import Sequence

from app.commands.command import MENTION, SENTENCE_END, Command
from app.commands.markdown import CODE, read_markdown
from app.github.markers import is_own_output
from app.github.models import Comment, Identity

_MAX_READ = 4_000
_QUESTION = re.compile(
    r"[?？][!)\s]*$|^\W*(?:why|(?:please )?explain|how (?:so|come|do|does|can|would|should|is))\b",
    re.I,
)
# Asks for work, an opinion or leave, which only a person can give.
_FOR_A_PERSON = re.compile(
    r"(?:\b(?:can|could|will|would|did|have) (?:you|u|someone)|^\W*(?:mind|want to))(?: please)?"
    r" (?:fix|address|handle|take|merg|approv|push|rebas|resolv|updat|dismiss)"
    r"|\b(?:wdyt|thoughts|any (?:updates?|news)|eta|ptal|dismiss (?:this|it))\b"
    r"|(?:^|[,:])\s*(?:ok|okay|sounds? good|better|agreed?|happy|lgtm)(?: now)?\W*$",
    re.I,
)
_OBJECTS = re.compile(
    r"\b(?:false (?:positive|alarm)|disagree|wrong|incorrect|mistaken|misread|impossible"
    r"|unreachable|harmless|guaranteed|never|always|already|by design|on purpose"
    r"|(?<!not )(?<!n['’]t )(?:intended|intentional(?:ly)?|deliberate(?:ly)?))\b"
    r"|^\W*(?:no|nope)[,.:]|(?:\bis|\bare|['’]s) (?:fine|safe|expected)\b"
    r"|\bcan(?:not|['’]?t) (?:\w+ )?(?:be|happen|occur)\b"
    r"|(?:\bnot|n['’]?t)(?: really| actually)? (?:an? (?:real )?(?:bug|issue|problem|concern)"
    r"|true|the case|apply|applicable|agree|happen|occur|possible|right|correct|think|see)\b",
    re.I,
)
# Beside one of these, "wrong" or "never" describes the writer's own mistake, or its fix.
_CONCEDES = re.compile(
    r"(?:\bwill|['’]ll|going to|gonna|let me|please) (?:\w+ )?"
    r"(?:fix|do|address|change|update|handle|push)\b"
    r"|(?:^|[.,!]\s|\b(?:now|already|just|been|i|be) )(?:fixed|fixing|addressed|done|pushed)\b"
    r"|(?:good|nice|great|fair) (?:catch|point|find|spot)|you(?:['’]re| are) right"
    r"|\b(?:agreed|my bad|my mistake|oops|whoops|never mind|already on it)\b"
    r"|\bi (?:always|never) (?:forg[eo]t|notice|knew|thought|saw|reali[sz]e|remember|miss)"
    r"|\bdid(?:n['’]?t| not) (?:think|see)\b|\bthat was wrong\W*$"
    r"|^\W*(?:yes|yep|yeah|true|right|indeed)\b.{0,15}\bwrong\b",
    re.I,
)
# In a reason, "will handle" and "already done" describe the code.
_REASON = re.compile(r"(?:\b(?:because|since)\b|:\s)(?>[^.!\n]|\.\w)*+", re.I)
_CONTRAST = re.compile(r"\b(?:but|however|though)\b", re.I)


def read_reply(comment: Comment) -> Command | None:
    """For a comment that has no command."""
    if comment.in_reply_to_id is None or comment.author.is_bot:
        return None
    text = read_markdown(comment.body)
    own = re.sub(r"[ \t]+", " ", text.own[:_MAX_READ]).strip()
    if MENTION.search(own):
        return None
    if not (any(map(_QUESTION.search, _sentences(own))) or _objects(own)):
        return None
    return Command(action="question", text=text.visible, unaddressed=True)


def _objects(words: str) -> bool:
    """In "good catch, but it cannot happen", the part after "but" counts."""
    parts = _CONTRAST.split(words)
    conceding = (n for n, it in enumerate(parts) if _CONCEDES.search(_REASON.sub("", it)))
    last_concession = max(conceding, default=-1)
    rest = " ".join(parts[last_concession + 1 :])
    return any(map(_OBJECTS.search, _sentences(rest)))


def _sentences(words: str) -> list[str]:
    """Those that say something, and not to a person."""
    said = (it for it in SENTENCE_END.split(words) if re.search(rf"[\w{CODE}]", it))
    return [it for it in said if not _FOR_A_PERSON.search(it)]


def follows_ally(reply: Comment, thread: Sequence[Comment], identity: Identity) -> bool:
    """False once another person has spoken since Ally did, for the reply is then to them."""
    for earlier in sorted((it for it in thread if it.id < reply.id), key=lambda it: -it.id):
        if is_own_output(earlier.author.login, earlier.body, identity):
            return True
        if earlier.author.id != reply.author.id and not earlier.author.is_bot:
            return False
    return False
