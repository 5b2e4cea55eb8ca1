"""Renders prompts, and delimits and shortens the untrusted text in them."""

import hashlib

from reviewers.source.secrets import mask
from templates import phrase, render


def fence(text: str) -> str:
    """Mask the text and wrap it in tags that it cannot close. Stable tags keep caches valid."""
    text = mask(text)
    tag = _digest(text)
    while tag in text:
        tag = _digest(tag)
    return f"<data-{tag}>\n{text}\n</data-{tag}>"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def clip(text: str, size: int) -> str:
    """Shorten supporting text, with a notice. Never used on the diff under review."""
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
