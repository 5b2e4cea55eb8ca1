"""The hidden HTML comments by which Ally recognises its own posts."""

from collections.abc import Iterable
from hashlib import sha256
from typing import TypeVar

from app.github.models import Comment, Identity, Review

_OPENING = "<!-- ally-"
_Post = TypeVar("_Post", bound=Comment | Review)


def marker(kind: str, key: str) -> str:
    return f"{_OPENING}{kind}:{key} -->"


def key_in(written: Comment | Review, kind: str, identity: Identity) -> str | None:
    """Anyone can type a marker, so it counts only on text that the App wrote."""
    if written.author.login != identity.login:
        return None
    _, found, rest = written.body.rpartition(f"{_OPENING}{kind}:")
    return rest.partition(" -->")[0] if found else None


def marked(posts: Iterable[_Post], kind: str, identity: Identity) -> list[tuple[str, _Post]]:
    """The App's own posts that have a marker of this kind, each with its key, in order."""
    return [(key, it) for it in posts if (key := key_in(it, kind, identity))]


def is_own_output(author: str, body: str, identity: Identity) -> bool:
    """Agents may post requests through the App's account too. Those carry no marker."""
    return author == identity.login and _OPENING in body


def digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:16]
