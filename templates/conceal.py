"""Removes the operator's private details from an error's text before it is published."""

import re

_NAME = r"[a-z0-9][\w-]*(?:\.[\w-]+)*"
_DOMAINS = "internal|intranet|local|localdomain|lan|corp|svc|arpa|com|net|org|io|dev|cloud"
# The placeholder, the text before the detail, and the detail. URLs go first: they contain others.
_PRIVATE = (
    ("URL", r"\b", r"\w+://[^\s'\"]+"),
    ("id", r"\b", r"arn:aws[\w-]*:[^\s'\"]+"),
    ("id", r"\b", r"(?:org|proj|user|acct|wrkspc|team)[-_](?=[a-z]*(?-i:[A-Z\d]))[\w-]{6,}"),
    ("id", r"\b", r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b"),
    ("id", r"(?<![\w.+-])", r"[\w.+-]+@[\w-]+\.[\w.-]*[a-z]"),
    (
        "id",
        r"\b(?:organi[sz]ation|project|account|workspace|tenant)s?(?:[_ ](?:id|number|name))?"
        r"(?:[/=:]|:? [`'\"(]|:? (?=[a-z]*[\d_-]))",
        r"(?!(?:id|URL)\))\w(?:[\w.-]*\w)?",
    ),
    ("path", r"(?<!\w)['\"`]", r"(?:~?/|[a-z]:\\)[^'\"`]+(?=['\"`])"),
    # What follows an HTTP method is a route of GitHub's API.
    (
        "path",
        r"(?:^|[\s'\"`(\[=:,])(?<!GET )(?<!PUT )(?<!POST )(?<!PATCH )",
        r"(?:~?/|[a-z]:\\)[\w.][^\s'\"`:,)\]]*",
    ),
    ("host", r"(?<![\w.-])", r"\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?"),
    ("host", r"(?<![\w:])", r"\[?(?:[\da-f]{0,4}:){2,7}[\da-f]{1,4}(?:\]:\d+|\]|\b)"),
    ("host", r"(?<![\w.-])", rf"(?:{_NAME}\.(?:{_DOMAINS})|localhost)(?![\w-]|\.\w)(?::\d+)?"),
    ("host", r"(?<![\w.:/-])", rf"{_NAME}(?::\d{{2,5}}| port \d+)(?![\w-])"),
    (
        "host",
        r"\b(?:(?:resolve|to|another) (?:host|proxy)[:,]? |host(?:name)?(?:[=:] ?| (?=['\"])))"
        r"['\"]?",
        _NAME,
    ),
)
_PATTERNS = [
    (re.compile(f"({before})(?:{private})", re.IGNORECASE), rf"\1({kind})")
    for kind, before, private in _PRIVATE
]


def concealed(value: object) -> str:
    """Without addresses, hosts, absolute paths, or the ids of accounts and projects."""
    text = str(value)
    for pattern, placeholder in _PATTERNS:
        text = pattern.sub(placeholder, text)
    return text
