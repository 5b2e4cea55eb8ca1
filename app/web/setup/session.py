"""Who may set this server up, and how far they have come.

It is kept in the database, since the next request may reach another process. Only digests of its
secrets are stored.
"""

import secrets
import sys
import time
from hashlib import sha256

from sqlalchemy import Connection

from app.runtime import Runtime
from app.store import kv
from app.web.setup.manifest import Choices
from reviewers.types.values import Value
from templates import render

SECONDS_TO_CREATE = 86_400
_SECONDS_TO_FINISH = 3600
_MAX_TRIES = 10
_KEY = "setup"


class CreatedApp(Value):
    name: str
    url: str
    """The App's page on GitHub."""
    owner: str = ""
    home: str = ""
    """The address at which the browser was signed in."""
    secret_unsent: bool = False
    """GitHub does not have the webhook secret that Ally checks."""


class SetupSession(Value):
    link: str = ""
    """Empty once the link has been opened."""
    browser: str = ""
    """The cookie of whoever opened it."""
    expires_at: float = 0
    answers: dict[str, str] | None = None
    """The form as it was last sent, right or wrong."""
    sent: dict[str, Choices] = {}
    """By the `state` that went to GitHub with them."""
    created: CreatedApp | None = None
    signed_in: bool = False
    """The browser has shown that it got the dashboard's cookie, so it is not given another."""

    def choices_for(self, state: str) -> Choices | None:
        return self.sent.get(_digest(state))


def print_link(runtime: Runtime, port: int) -> None:
    """Printed, not logged: no log level may hide it, and the log masks tokens."""
    settings = runtime.settings
    token = runtime.database.write_now(new_link)
    host = "localhost" if settings.host in ("0.0.0.0", "::") else settings.host
    own = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    link = f"{(settings.public_url or own).rstrip('/')}/setup/start?token={token}"
    text = render("pages/setup/link.txt", link=link, guessed=settings.public_url is None)
    print(f"\n{text}\n", file=sys.stderr, flush=True)


def new_link(connection: Connection) -> str:
    """Ends every earlier link. A browser that may be at GitHub can still bring its App back."""
    token, earlier = secrets.token_urlsafe(24), _load(connection)
    _save(connection, earlier if earlier.sent else SetupSession(), link=_digest(token))
    return token


def open_link(connection: Connection, token: str, held: str) -> str | None:
    """Exchanges the link, once, for a cookie. That ends what any other browser began."""
    if _load(connection).link != _digest(token):
        return None
    return _admit(connection, of_cookie(connection, held) or SetupSession())


def start_again(connection: Connection) -> str:
    """A new cookie, with the earlier answers."""
    return _admit(connection, SetupSession(answers=_load(connection).answers))


def recent_home(connection: Connection) -> str:
    """Empty unless the App was made within the hour."""
    session = _load(connection)
    return session.created.home if session.created and time.time() < session.expires_at else ""


def _admit(connection: Connection, begun: SetupSession) -> str:
    cookie = secrets.token_urlsafe(24)
    expires_at = time.time() + SECONDS_TO_CREATE
    _save(connection, begun, link="", browser=_digest(cookie), expires_at=expires_at)
    return cookie


def of_cookie(connection: Connection, cookie: str) -> SetupSession | None:
    session = _load(connection)
    valid = session.browser == _digest(cookie) and time.time() < session.expires_at
    return session if valid else None


def keep_answers(connection: Connection, answers: dict[str, str]) -> None:
    _save(connection, _load(connection), answers=answers)


def send(connection: Connection, choices: Choices) -> str:
    """The `state` by which GitHub's answer will be known."""
    session, state = _load(connection), secrets.token_urlsafe(24)
    sent = [*session.sent.items(), (_digest(state), choices)]
    _save(connection, session, sent=dict(sent[-_MAX_TRIES:]))
    return state


def finish(connection: Connection, created: CreatedApp) -> None:
    expires_at = time.time() + _SECONDS_TO_FINISH
    _save(connection, _load(connection), link="", sent={}, created=created, expires_at=expires_at)


def note_signed_in(connection: Connection) -> None:
    _save(connection, _load(connection), signed_in=True)


def _load(connection: Connection) -> SetupSession:
    return SetupSession.model_validate(kv.recall(connection, _KEY) or {})


def _save(connection: Connection, session: SetupSession, **changes: object) -> None:
    kv.remember(connection, _KEY, session.model_copy(update=changes).model_dump(mode="json"))


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
