"""Who may set this server up, and how far they have come.

It is kept in the database, since the next request may reach another process. Only digests of its
secrets are stored.
"""

import secrets
import time
from hashlib import sha256

from sqlalchemy import Connection

from app.store import kv
from app.web.setup.choices import Choices
from reviewers.types.values import Value

SECONDS_TO_CREATE = 86_400
_SECONDS_TO_FINISH = 3600
_MAX_TRIES = 10
_KEY = "setup"


class Created(Value):
    name: str
    url: str
    """The App's page on GitHub."""
    secret_unsent: bool = False
    """GitHub does not have the webhook secret that Ally checks."""


class Claim(Value):
    link: str = ""
    """Empty once the link has been opened."""
    browser: str = ""
    """The cookie of whoever opened it."""
    expires_at: float = 0
    sent: dict[str, Choices] = {}
    """By the `state` that went to GitHub with them."""
    created: Created | None = None

    def choices_for(self, state: str) -> Choices | None:
        return self.sent.get(_digest(state))


def new_link(connection: Connection) -> str:
    """Ends every earlier link, and whatever was begun with one."""
    token = secrets.token_urlsafe(24)
    _save(connection, Claim(), link=_digest(token))
    return token


def open_link(connection: Connection, token: str) -> str | None:
    """Trades the link, once, for a cookie."""
    if _load(connection).link != _digest(token):
        return None
    cookie = secrets.token_urlsafe(24)
    _save(connection, Claim(), browser=_digest(cookie), expires_at=time.time() + SECONDS_TO_CREATE)
    return cookie


def held_by(connection: Connection, cookie: str) -> Claim | None:
    claim = _load(connection)
    return claim if claim.browser == _digest(cookie) and time.time() < claim.expires_at else None


def send(connection: Connection, choices: Choices) -> str:
    """The `state` by which GitHub's answer will be known."""
    claim, state = _load(connection), secrets.token_urlsafe(24)
    sent = [*claim.sent.items(), (_digest(state), choices)]
    _save(connection, claim, sent=dict(sent[-_MAX_TRIES:]))
    return state


def finish(connection: Connection, created: Created) -> None:
    expires_at = time.time() + _SECONDS_TO_FINISH
    _save(connection, _load(connection), sent={}, created=created, expires_at=expires_at)


def _load(connection: Connection) -> Claim:
    return Claim.model_validate(kv.recall(connection, _KEY) or {})


def _save(connection: Connection, claim: Claim, **changes: object) -> None:
    kv.remember(connection, _KEY, claim.model_copy(update=changes).model_dump(mode="json"))


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
