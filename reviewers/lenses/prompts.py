"""How other people's text gets into a prompt."""

import hashlib

from reviewers.source.secrets import mask
from templates import phrase, render


def fence(text: str) -> str:
    """Masked, between tags that it cannot close. Equal text gets equal tags, so caches hit."""
    text = mask(text)
    tag = _digest(text)
    while tag in text:
        tag = _digest(tag)
    return f"<data-{tag}>\n{text}\n</data-{tag}>"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def clip(text: str, size: int) -> str:
    """Context that is too long, cut with a notice. The diff under review never comes here."""
    if len(text) <= size:
        return text
    # Masked first: half a secret no longer looks like one.
    kept = mask(text[: size + 1_000])[:size]
    return f"{kept} {notice('cut', count=len(text) - size)}"


def prompt(name: str, /, **values: object) -> str:
    text = render(f"prompts/{name}.md", fence=fence, **values)
    # A comment's JSON can hold a lone surrogate, which no request body can carry.
    return text.encode(errors="replace").decode()


def notice(name: str, /, **values: object) -> str:
    return phrase("prompts/notices.md", name, **values)
