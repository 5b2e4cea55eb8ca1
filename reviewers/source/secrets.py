"""Credentials in text: `mask` hides all that might be one, `find_secrets` names the sure ones.

Every pattern is bounded or consumes what it scans, so both take linear time.
"""

import hashlib
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeVar, cast

from reviewers.types.values import Value

MASK = "[REDACTED]"

# Group 1 is the random part. Formats that are often public, or short-lived, have no kind.
_TOKENS = [
    (kind, re.compile(pattern, re.ASCII))
    for kind, pattern in [
        ("github", r"gh[pousr]_(\w{36,}+(?>[.-]++\w++)*+|\d+_[\w.-]{36,}+)"),
        ("github", r"github_pat_(\w{50,}+)"),
        ("gitlab", r"gl(?:pat|ptt|rt|dt)-([\w-]{20,}+(?>\.\w++)*+)"),
        ("aws", r"AKIA(?<![A-Z0-9]AKIA)([A-Z0-9]{16})(?![A-Za-z0-9/%])"),
        ("slack", r"xox[abeprs]-\d[\d-]{8,60}([A-Za-z0-9-]{20,}+)"),
        ("slack", r"hooks\.slack\.com/services/T\w{8,12}/B\w{8,12}/(\w{24})"),
        ("stripe", r"sk_live_(\w{24,}+)"),
        ("stripe", r"rk_live_(\w{24,}+)"),
        ("anthropic", r"sk-ant-[a-z]{2,8}\d\d-([\w-]{40,}+)"),
        ("openai", r"sk-(?:proj|svcacct|admin)-([\w-]{40,}+)"),
        ("openai", r"sk-(\w{20}T3BlbkFJ\w{20})"),
        ("google", r"GOCSPX-([\w-]{28})"),
        ("npm", r"npm_([A-Za-z0-9]{36})\b"),
        ("pypi", r"pypi-AgE([\w-]{60,}+)"),
        ("huggingface", r"hf_(?<!\whf_)([A-Za-z0-9]{34})\b"),
        ("sendgrid", r"SG\.([\w-]{22}\.[\w-]{43})"),
        ("digitalocean", r"do[opr]_v1_([a-f0-9]{64})"),
        ("shopify", r"shp(?:at|ca|pa|ss)_([a-fA-F0-9]{32})"),
        ("azure", r"AccountKey=(?!Eby8vdM02x)([A-Za-z0-9+/]{86}==)"),
        ("", r"gh[pousr]_([A-Za-z0-9]{20,}+)"),
        ("", r"A[KS]IA([A-Z0-9]{16})"),
        ("", r"AIza([\w-]{35})"),
        ("", r"ya29\.([\w.-]{30,}+)"),
        ("", r"x(?:ox[a-z]|app)-(\d[\w-]{10,}+)"),
        ("", r"(?:[sr]k_test|whsec)_([A-Za-z0-9]{24,}+)"),
        ("", r"sk-(?<![\w-]sk-)(?=[\w-]{0,40}[A-Z0-9]{2})([\w-]{32,}+)"),
        ("", r"eyJ(?<![\w-]eyJ)[\w-]{8,}+\.([\w-]{8,}+\.[\w-]*+)"),
    ]
]
KINDS = frozenset({"private-key", "url", *(kind for kind, _ in _TOKENS if kind)})
_KEY_HEADER = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_MAX_KEY = 16_000
_BASE64_RUN = re.compile(r"(?<!\\)[A-Za-z0-9+/][A-Za-z0-9+/=]*+")
# A diff can show the middle of a key without its header.
_KEY_LINE = re.compile(r"^(?:.{0,24}[\s\"'|])?[+-]?([A-Za-z0-9+/]{64,76})\W{0,3}n?\W{0,4}$", re.M)
_URL_PASSWORD = re.compile(r"://[^\s/:@\"'`]{0,100}:([^\s/\"'`]{1,300})@([\w.-]{0,200})")
_SCHEME = re.compile(r"B(?:earer|asic) ([\w.~+/=-]{16,}+)")
_NAME = re.compile(r"secret|token|passw|passphrase|pwd|key|credential|auth")
_VALUE = re.compile(
    r"""[\w.-]{0,30}+["'\]]{0,2}[ \t]{0,40}(?::[ ]?\w{1,12}[ ]?=|:=|=>|[:=])[ \t]{0,40}"""
    r"""(?:[bru]?["'`](?P<quoted>[^\s"'`]{8,}+)["'`]|(?P<bare>[\w+/=.~!@#%^*-]{8,}+)(?![(\[]))"""
)
_AWS_NAME = re.compile(r"secret_?access_?key|secret_key(?<=aws_secret_key)")
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|(?<![A-Za-z0-9])[A-Z]{3,}(?![A-Za-z0-9])|[_./-]")
_PLACEHOLDER = re.compile(
    r"example|sample|placeholder|dummy|fake|redacted|change_?me|your[_-]|xxxxx|00000000|12345678",
    re.I,
)
_INTERPOLATION = re.compile(r"^[$%<]|[{}]|\$\(")
_UNREAL_HOST = re.compile(r"^[^.]*$|^127\.|^0\.|example|\.(?:test|local|localhost|invalid)$")

_T = TypeVar("_T")
# Fields that identify something. Masking one would break what refers to it.
_IDENTIFIERS = frozenset(
    {"id", "finding_id", "head", "base", "since", "first_head", "path", "paths", "unread"}
    | {"repeated", "reopened", "rule", "lens", "state", "severity", "code", "verdict"}
)


@dataclass(frozen=True, slots=True)
class Secret:
    kind: str
    line: int
    digest: str
    """Tells one secret from another without holding it."""


class _Span(NamedTuple):
    start: int
    end: int
    kind: str = ""
    """Set only where the text is surely a credential."""


def mask(text: str) -> str:
    """The text with everything that may be a credential hidden. Each line stays where it is."""
    pieces, done = [], 0
    for start, end, _ in sorted(chain(_spans(text), _likely(text))):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def masked(value: _T) -> _T:
    """A copy of a value or a dataclass with every text masked, to be stored or published."""
    return cast(_T, _masked(value))


def find_secrets(text: str) -> list[Secret]:
    """Credentials in a format that leaves no doubt, without placeholders and examples."""
    spans = sorted(span for span in _spans(text) if span.kind)
    breaks = [match.start() for match in re.finditer("\n", text)] if spans else []
    found = (
        Secret(kind, bisect_left(breaks, start) + 1, _digest(text, start, end, kind))
        for start, end, kind in spans
    )
    return list(dict.fromkeys(found))


def _digest(text: str, start: int, end: int, kind: str) -> str:
    secret = text[start:end]
    if kind == "private-key":  # Many keys share their first line.
        secret = "".join(text[start : text.index("-----END", start)].split())
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _spans(text: str) -> Iterator[_Span]:
    return chain(_tokens(text), _private_keys(text), _url_passwords(text), _aws_secrets(text))


def _tokens(text: str) -> Iterator[_Span]:
    for kind, pattern in _TOKENS:
        for match in pattern.finditer(text):
            sure = _is_real(match[1]) and not _PLACEHOLDER.search(match[0])
            yield _Span(*match.span(), kind if sure else "")


def _private_keys(text: str) -> Iterator[_Span]:
    """Only the key's own characters, so that code between two such markers stays visible."""
    for header, following in pairwise([*_KEY_HEADER.finditer(text), None]):
        assert header
        limit = min(following.start() if following else len(text), header.end() + _MAX_KEY)
        footer = text.find("-----END", header.end(), limit)
        kind, after_key_line = "private-key", False
        for run in _BASE64_RUN.finditer(text, header.end(), limit if footer < 0 else footer):
            whole = len(run[0]) >= 60 or (len(run[0]) >= 20 and _looks_random(run[0]))
            last = after_key_line and (0 <= footer - run.end() <= 40 or run[0].endswith("="))
            if whole and kind and footer - run.start() > 60 and _is_real(run[0], runs=True):
                yield _Span(*run.span(), kind if len(run[0]) >= 60 else "")
                kind = ""
            elif whole or last:
                yield _Span(*run.span())
            after_key_line = whole or (after_key_line and run[0].isdigit())


def _url_passwords(text: str) -> Iterator[_Span]:
    for match in _URL_PASSWORD.finditer(text):
        password, host = match.groups()
        if not _INTERPOLATION.search(password):
            sure = len(password) >= 12 and _looks_random(password) and _is_real(password)
            yield _Span(*match.span(1), "url" if sure and not _UNREAL_HOST.search(host) else "")


def _assignments(names: re.Pattern[str], text: str) -> Iterator[tuple[str, re.Match[str]]]:
    done = 0
    # By way of ASCII, so that each character keeps its place.
    for name in names.finditer(text.encode("ascii", errors="replace").lower().decode()):
        if name.start() >= done and (value := _VALUE.match(text, name.end())):
            done = value.end()
            yield name[0], value


def _aws_secrets(text: str) -> Iterator[_Span]:
    for _, match in _assignments(_AWS_NAME, text):
        value = match["quoted"] or match["bare"]
        if len(value) == 40 and _looks_random(value) and _is_real(value):
            yield _Span(*match.span(match.lastgroup or 0), "aws")


def _likely(text: str) -> Iterator[_Span]:
    for pattern in (_KEY_LINE, _SCHEME):
        for match in pattern.finditer(text):
            if _looks_random(match[1]) and not match[1].islower():
                yield _Span(*match.span(1))
    for name, match in _assignments(_NAME, text):
        value = match["quoted"] or match["bare"]
        if not _INTERPOLATION.search(value) and _may_be_secret(name, value, bool(match["quoted"])):
            yield _Span(*match.span(match.lastgroup or 0))


def _may_be_secret(name: str, value: str, quoted: bool) -> bool:
    is_code = not quoted and re.fullmatch(r"[A-Za-z_]\w*+(?>\.\w++)++|[A-Za-z_]{1,31}", value)
    if name.startswith("p") and quoted and re.search(r"[\d!@#]", value):
        return True
    return (
        len(value) >= (12 if name.startswith("p") else 16) and not is_code and _looks_random(value)
    )


def _looks_random(value: str) -> bool:
    """Varied characters that are not mostly words, as a name's or a path's are."""
    in_words = sum(map(len, _WORD.findall(value)))
    return len(set(value)) >= 8 and not value.isdigit() and in_words < 0.7 * len(value)


def _is_real(value: str, *, runs: bool = False) -> bool:
    """Not typed by hand. A key's header has long `runs` of one character; a token has none."""
    steps = [ord(second) - ord(first) for first, second in pairwise(value.lower())]
    typed = steps.count(1) + (0 if runs else steps.count(0))
    return len(set(value)) >= 8 and typed < 0.4 * len(value) and not _PLACEHOLDER.search(value)


def _masked(value: Any) -> Any:
    if isinstance(value, str):
        return mask(value) if value else value
    if isinstance(value, tuple):
        return tuple(map(_masked, value))
    if isinstance(value, Value):
        return value.model_copy(update=_masked_fields(value, list(type(value).model_fields)))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **_masked_fields(value, [field.name for field in fields(value)]))
    return value


def _masked_fields(value: object, names: list[str]) -> dict[str, Any]:
    changes = {name: _masked(getattr(value, name)) for name in names if name not in _IDENTIFIERS}
    # Committing a masked replacement would write the mask into the code.
    if changes.get("replacement") != getattr(value, "replacement", None):
        changes["replacement"] = None
    return changes
