"""From the code that GitHub sends back to a running App."""

import asyncio
import logging
import secrets
from dataclasses import replace
from urllib.parse import quote

from pydantic import BaseModel, ValidationError
from sqlalchemy.exc import SQLAlchemyError

from app.credentials import Credentials, check_key, set_aside_credentials, store_credentials
from app.github.client import DEFAULT_LIMITS, Client
from app.github.errors import GitHubError
from app.jobs import listing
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


class _OddReplyError(GitHubError):
    def __str__(self) -> str:
        return f"GitHub's reply {self.message}."


class _Answer(BaseModel):
    id: int
    pem: str
    html_url: str
    name: str | None = None
    owner: dict[str, object] | None = None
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
        admin_token=None if runtime.settings.admin_token else secrets.token_hex(24),
    )
    created = CreatedApp(
        name=answer.name or choices.name,
        url=answer.html_url,
        owner=str((answer.owner or {}).get("login") or choices.organisation),
        home=choices.home,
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


async def undo(runtime: Runtime) -> str | None:
    """Lets go of an App that is installed nowhere, or else names the refusal."""
    assert runtime.app and runtime.credentials
    if runtime.settings.app_id:
        return "app_from_environment"
    try:
        if await runtime.app.as_app.get("/app/installations", {"per_page": 1}):
            return "installed"
    except GitHubError as error:
        if error.status != 404:  # The App has been deleted.
            log.warning("could not list the App's installations: %s", error)
            return "installations_unknown"
    # They would go on as the old App, and take the new one's installations for removed.
    own = 1 if runtime.worker and runtime.worker.capacity else 0
    if (await runtime.database.read(listing.fleet)).workers > own:
        return "other_processes"
    await asyncio.to_thread(set_aside_credentials, runtime.settings, runtime.credentials)
    log.info("set-up was started again", extra={"app": runtime.credentials.app_id})
    await runtime.disconnect()
    return None


def _read(answer: object) -> _Answer:
    """The errors quote nothing, since the answer may hold the key."""
    try:
        read = _Answer.model_validate(answer)
        check_key(read.pem)
    except (ValidationError, SettingsError):
        raise _OddReplyError(201, "lacks the App's ID, address or a usable key") from None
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
        "ALLY_ADMIN_TOKEN": credentials.admin_token,
        "ALLY_POLL": "true" if credentials.poll else None,
        "ALLY_GITHUB_API_URL": None if credentials.api_url == GITHUB_API else credentials.api_url,
        "ALLY_PRIVATE_KEY": "\\n".join(credentials.private_key.splitlines()),
    }
    return {name: value for name, value in every.items() if value}
