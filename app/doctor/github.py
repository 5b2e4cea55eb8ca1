"""The App as GitHub has it: credentials, permissions, events, installations and webhook."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import aiohttp

from app.credentials import Credentials
from app.days import DAY
from app.doctor.results import Result, Results, note, ok, one_line, problem
from app.github.addresses import site_of
from app.github.app import GitHubApp
from app.github.client import Client
from app.github.errors import GitHubError
from app.github.models import Json
from app.github.registration import requested
from app.github.repository import unless
from app.github.transport import Limits
from app.settings import Settings
from app.sweep.failed_deliveries import Attempt

_LIMITS = Limits(attempts=2, timeout=10)
_LEVELS = (None, "read", "write", "admin")
_TEAMS = "members"


async def app(settings: Settings, credentials: Credentials) -> Results:
    async with aiohttp.ClientSession() as session:
        api_url, app_id = settings.github_api_url, credentials.app_id
        client = GitHubApp(session, api_url, app_id, credentials.private_key, _LIMITS).as_app
        try:
            registered = await client.get("/app")
        except GitHubError as error:
            name = "no_github" if error.transient else "rejected_app"
            found = problem(name, cause=one_line(error), api_url=api_url, app_id=app_id)
            yield replace(found, app_gone=error.status == 404)
            return
        yield ok("app", slug=registered["slug"], id=registered["id"])
        page = _settings_page(api_url, registered)
        needed = requested()
        events = [] if settings.poll else needed["default_events"]
        if lacking := _missing(registered, _without_teams(needed["default_permissions"]), events):
            yield problem("app_lacks", lacking=lacking, page=page)
        else:
            yield ok("permissions", poll=settings.poll)
        if _TEAMS not in registered["permissions"]:
            yield note("no_teams", page=page)
        installed = [it async for it in client.pages("/app/installations")]
        for result in _installations(installed, registered, events):
            yield result
        if settings.poll:
            yield ok("polling")
        else:
            async for result in _webhook(client, settings, credentials, page):
                yield result


def _settings_page(api_url: str, registered: Json) -> str:
    owner = registered["owner"]
    within = f"/organizations/{owner['login']}" if owner.get("type") == "Organization" else ""
    return f"{site_of(api_url)}{within}/settings/apps/{registered['slug']}"


def _missing(holder: Json, permissions: Mapping[str, str], events: Sequence[str]) -> list[str]:
    return [
        *(
            f"{name}: {level}"
            for name, level in permissions.items()
            if _LEVELS.index(holder["permissions"].get(name)) < _LEVELS.index(level)
        ),
        *(f"the {event} event" for event in events if event not in holder["events"]),
    ]


def _without_teams(permissions: Mapping[str, str]) -> dict[str, str]:
    """Only settings that name a team need it, and a person's account cannot grant it."""
    return {name: level for name, level in permissions.items() if name != _TEAMS}


def _installations(installed: list[Json], registered: Json, events: list[str]) -> Iterator[Result]:
    """Each is compared with what the App requests now, since its owner can accept no more."""
    asked = [event for event in events if event in registered["events"]]
    working = 0
    for it in installed:
        named = {"account": it["account"].get("login") or it["id"], "page": it["html_url"]}
        wanted = registered["permissions"]
        if it.get("target_type") != "Organization":
            wanted = _without_teams(wanted)
        if it.get("suspended_at"):
            yield note("suspended", **named)
        elif lacking := _missing(it, wanted, asked):
            yield problem("not_accepted", lacking=lacking, **named)
        else:
            working += 1
    if working:
        yield ok("installations", count=working)
    elif not installed:
        page, owner = registered["html_url"], registered["owner"].get("login")
        yield replace(problem("not_installed", page=page, owner=owner), install_at=page)


async def _webhook(
    client: Client, settings: Settings, credentials: Credentials, page: str
) -> Results:
    hook = await unless((404,), client.get("/app/hook/config")) or {}
    wanted = settings.public_url and f"{settings.public_url.rstrip('/')}/webhook"
    url = hook.get("url") or ""
    address = url.partition("?")[0]
    if not url:
        yield problem("no_webhook", wanted=wanted, page=page)
    elif wanted and address != wanted:
        yield problem("other_webhook", url=address, wanted=wanted, page=page)
    elif address.endswith("/webhook"):
        yield ok("webhook", url=address)
    else:
        yield note("odd_webhook", url=address, page=page)
    if not credentials.webhook_secret or (url and not hook.get("secret")):
        yield problem("no_secret", here=bool(credentials.webhook_secret), page=page)
    if url:
        listed = await client.get("/app/hook/deliveries", {"per_page": 100})
        yield _deliveries([Attempt.from_api(it) for it in listed], page, time.time())


def _deliveries(newest_first: list[Attempt], page: str, now: float) -> Result:
    """GitHub hides the secret, so only an accepted delivery shows that both sides have the same."""
    if not newest_first:
        return note("no_deliveries", page=page)
    arrived = {it.guid for it in newest_first if it.arrived}
    if not newest_first[0].arrived:
        status = newest_first[0].status_code or 0
        failed = sum(it.guid not in arrived for it in newest_first) or 1
        return problem("failing", status=status, failed=failed, of=len(newest_first), page=page)
    recent = (it for it in newest_first if it.delivered_at.timestamp() > now - DAY)
    # A new App's ping may come before set-up has its secret, and holds nothing to take in.
    if missed := {it.guid for it in recent if it.event != "ping"} - arrived:
        return note("some_failed", count=len(missed))
    return ok("deliveries", count=len(newest_first))
