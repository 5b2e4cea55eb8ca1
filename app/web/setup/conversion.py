"""From the code that GitHub sends back to a running App."""

import asyncio
import logging
import secrets
from dataclasses import replace
from urllib.parse import quote

from pydantic import BaseModel, ValidationError
from sqlalchemy.exc import SQLAlchemyError

from app.credentials import Credentials, check_key, store_credentials
from app.github.client import DEFAULT_LIMITS, Client
from app.github.errors import GitHubError
from app.runtime import Runtime
from app.settings import SettingsError
from app.web.setup import session
from app.web.setup.manifest import GITHUB_API, Choices
from app.web.setup.session import CreatedApp

log = logging.getLogger(__name__)

# Someone is waiting, and Heroku's router gives up after 30 seconds.
_LIMITS = replace(DEFAULT_LIMITS, timeout=20)


class UnsavedError(Exception):
    """GitHub gives the key only once, so it must reach the person instead."""

    def __init__(self, credentials: Credentials, created: CreatedApp, cause: str) -> None:
        super().__init__(cause)
        self.credentials, self.created = credentials, created


class _Answer(BaseModel):
    id: int
    pem: str
    html_url: str
    name: str | None = None
    webhook_secret: str | None = None


async def convert(runtime: Runtime, choices: Choices, code: str) -> None:
    """Raises GitHubError while nothing has changed here, or else UnsavedError."""
    client = Client.with_token(runtime.session, choices.api_url, "", _LIMITS)
    answer = _read(await client.post(f"/app-manifests/{quote(code, safe='')}/conversions"))
    theirs, secret = answer.webhook_secret, None
    if choices.public_url:
        # ALLY_WEBHOOK_SECRET comes first at every later start, so GitHub must have that one.
        ours = runtime.settings.webhook_secret
        secret = ours.get_secret_value() if ours else theirs or secrets.token_hex(20)
    credentials = Credentials(
        app_id=str(answer.id),
        private_key=answer.pem,
        webhook_secret=secret,
        poll=choices.public_url is None,
        api_url=choices.api_url,
    )
    created = CreatedApp(
        name=answer.name or choices.name,
        url=answer.html_url,
        secret_unsent=secret not in (None, theirs),
    )
    try:
        await asyncio.to_thread(store_credentials, runtime.settings, credentials)
        await runtime.connect(credentials)
        if created.secret_unsent and await _send_secret(runtime, secret):
            created = created.model_copy(update={"secret_unsent": False})
        await runtime.database.write(session.finish, created)
    except (OSError, SQLAlchemyError) as error:
        cause = str(getattr(error, "orig", error))
        log.error("could not store what set-up made: %s", cause)
        raise UnsavedError(credentials, created, cause) from None
    log.info("set up", extra={"app": credentials.app_id})


def _read(answer: object) -> _Answer:
    """The errors quote nothing, since the answer may hold the key."""
    try:
        read = _Answer.model_validate(answer)
        check_key(read.pem)
    except (ValidationError, SettingsError):
        raise GitHubError(201, "the reply lacks the App's ID, address or a usable key") from None
    return read


async def _send_secret(runtime: Runtime, secret: str | None) -> bool:
    assert runtime.app
    try:
        await runtime.app.as_app.patch("/app/hook/config", {"secret": secret})
    except GitHubError as error:
        log.warning("could not give GitHub the webhook secret: %s", error)
        return False
    return True


def variables(credentials: Credentials) -> dict[str, str]:
    """What another process needs in its environment. Each value fits on one line."""
    every = {
        "ALLY_APP_ID": credentials.app_id,
        "ALLY_WEBHOOK_SECRET": credentials.webhook_secret,
        "ALLY_POLL": "true" if credentials.poll else None,
        "ALLY_GITHUB_API_URL": None if credentials.api_url == GITHUB_API else credentials.api_url,
        "ALLY_PRIVATE_KEY": "\\n".join(credentials.private_key.splitlines()),
    }
    return {name: value for name, value in every.items() if value}
