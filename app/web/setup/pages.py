"""The set-up pages: choose, create on GitHub, install, and what happens next."""

import asyncio
import json
import logging
import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from aiohttp import web

from app.credentials import Credentials
from app.github.addresses import site_of
from app.github.errors import GitHubError
from app.heroku import on_heroku
from app.settings import Settings
from app.web import RUNTIME, browser
from app.web.browser import page, redirect, refusal
from app.web.dashboard.checklist import CHECKLIST
from app.web.dashboard.session import admit, operators_only, signed_in
from app.web.setup import manifest, session
from app.web.setup.conversion import UnsavedError, convert, undo, variables
from app.web.setup.session import CreatedApp, SetupSession

log = logging.getLogger(__name__)

CONVERTING = web.AppKey("converting", asyncio.Lock)
_COOKIE = "ally_setup"

routes = web.RouteTableDef()


async def welcome(request: web.Request) -> web.Response:
    """GET /, while there is no App."""
    if (current := await _session(request)) and not current.created:
        return redirect("/setup")
    return await page("setup/welcome", heroku=on_heroku())


@routes.get("/setup/start", allow_head=False)
async def open_link(request: web.Request) -> web.Response:
    """Redirects at once, so that no page ever has the token in its address."""
    runtime, cookie = request.app[RUNTIME], None
    if runtime.credentials is None:
        token, held = request.query.get("token", ""), request.cookies.get(_COOKIE, "")
        cookie = await runtime.database.write(session.open_link, token, held)
    response = redirect("/setup")
    if cookie:
        log.info("the set-up link was opened", extra={"by": request.remote})
        browser.set_cookie(request, response, _COOKIE, cookie, session.SECONDS_TO_CREATE)
    return response


@routes.get("/setup")
async def choose(request: web.Request) -> web.Response:
    current = await _session(request)
    if refused := await _refuse_others(request, current):
        return refused
    settings, home = request.app[RUNTIME].settings, browser.origin(request)
    answers, mistakes = current.answers if current else None, {}
    if answers is not None:
        try:
            manifest.read_form(answers, settings, home)
        except manifest.FormError as error:
            mistakes = error.mistakes
    fixed = manifest.fixed_api(settings)
    return await page(
        "setup/choose",
        status=422 if mistakes else 200,
        form=manifest.suggest(settings, home) if answers is None else answers,
        mistakes=mistakes,
        fixed_site=fixed and site_of(fixed),
        max_name=manifest.MAX_NAME,
        poll_interval=settings.poll_interval,
    )


@routes.post("/setup")
async def answer(request: web.Request) -> web.Response:
    """Always redirects: a browser cannot go back to a page that answered a POST."""
    if refused := await _refuse_others(request, await _session(request)):
        return refused
    runtime, form = request.app[RUNTIME], await browser.form(request)
    await runtime.database.write(session.keep_answers, form)
    with suppress(manifest.FormError):
        chosen = manifest.read_form(form, runtime.settings, browser.origin(request))
        return redirect(f"/setup/create?state={await runtime.database.write(session.send, chosen)}")
    return redirect("/setup")


@routes.get("/setup/create")
async def send_to_github(request: web.Request) -> web.Response:
    current, state = await _session(request), request.query.get("state", "")
    if refused := await _refuse_others(request, current):
        return refused
    if not (chosen := current and current.choices_for(state)):
        return redirect("/setup")
    made = await asyncio.to_thread(manifest.build, chosen)
    response = await page(
        "setup/create",
        chosen=chosen,
        site=site_of(chosen.api_url),
        action=manifest.creation_url(chosen, state),
        permissions=made["default_permissions"],
        manifest=json.dumps(made),
    )
    # This form goes to GitHub, which may send it on to any identity provider.
    response.headers["Content-Security-Policy"] = browser.POLICY
    response.headers["Referrer-Policy"] = "strict-origin"
    return response


@routes.get("/setup/created", allow_head=False)
async def return_from_github(request: web.Request) -> web.Response:
    runtime = request.app[RUNTIME]
    async with request.app[CONVERTING]:
        current = await _session(request)
        if "code" in request.query and not (current or runtime.credentials):
            return await refusal(403, "stranded")
        if current and current.created and not current.signed_in and runtime.credentials:
            # A reload, which threw away the first answer and its cookie.
            return await admit(request, redirect("/setup/install"))
        if refused := await _refuse_others(request, current):
            return refused
        chosen = current and current.choices_for(request.query.get("state", ""))
        if not chosen or not (code := request.query.get("code")):
            return await refusal(400, "wrong_state")
        try:
            await convert(runtime, chosen, code)
        except GitHubError as error:
            cause = str(error).replace(code, "CODE")
            log.warning("set-up could not get the App's credentials: %s", cause)
            return await page("setup/failed", status=502, cause=cause, transient=error.transient)
        except UnsavedError as error:
            return await _install(request, error.credentials, error.created, unsaved=str(error))
        return await admit(request, redirect("/setup/install"))


@routes.get("/setup/install")
async def install(request: web.Request) -> web.Response:
    current, credentials = await _session(request), request.app[RUNTIME].credentials
    # The page may show the key and the admin token, so signing out closes it.
    if not (current and current.created and credentials and await signed_in(request)):
        return redirect("/")
    if not current.signed_in:
        await request.app[RUNTIME].database.write(session.note_signed_in)
    return await _install(request, credentials, current.created)


@routes.get("/setup/done")
async def done(request: web.Request) -> web.Response:
    """GitHub sends whoever installs the App here, so only the operator is told of the settings."""
    runtime = request.app[RUNTIME]
    if runtime.credentials is None:
        return redirect("/")
    settings, operator = runtime.settings, await signed_in(request)
    models, checklist = settings.models(), request.app[CHECKLIST]
    # For anyone, since the operator may come from installing to an address that has no cookie.
    checklist.expire_failures()
    return await page(
        "setup/done",
        checked=await checklist.read(ask_model_again=True) if operator else None,
        model=models.default if models else None,
        poll_interval=settings.poll_interval if settings.poll else None,
        heroku=on_heroku(),
        doctor=_doctor_command(settings),
        # GitHub comes back to the public address, which need not be the one that has the cookie.
        home="" if operator else await runtime.database.read(session.recent_home),
    )


@routes.post("/setup/again")
@operators_only
async def start_again(request: web.Request) -> web.Response:
    runtime = request.app[RUNTIME]
    async with request.app[CONVERTING]:
        if runtime.credentials and (why := await undo(runtime)):
            return await refusal(409, why)
        await request.app[CHECKLIST].forget()
        cookie = await runtime.database.write(session.start_again)
    response = redirect("/setup")
    browser.set_cookie(request, response, _COOKIE, cookie, session.SECONDS_TO_CREATE)
    return response


def _doctor_command(settings: Settings) -> str:
    """By its full path, since a virtual environment is seldom on the PATH."""
    program = Path(sys.executable).with_name("ally")
    command = [str(program)] if program.exists() else [sys.executable, "-m", "ally"]
    doctor = f"ALLY_DATA_DIR={shlex.quote(str(settings.data_dir))} {shlex.join(command)} doctor"
    has_env_file = os.path.isfile(".env")
    return f"cd {shlex.quote(os.getcwd())} && {doctor}" if has_env_file else doctor


async def _session(request: web.Request) -> SetupSession | None:
    cookie = request.cookies.get(_COOKIE)
    return await request.app[RUNTIME].database.read(session.of_cookie, cookie) if cookie else None


async def _refuse_others(request: web.Request, current: SetupSession | None) -> web.Response | None:
    """None for the one browser that may still create the App."""
    if current and current.created:
        return redirect("/setup/install")
    if request.app[RUNTIME].credentials:
        return await refusal(403, "already_set_up")
    return None if current else await refusal(403, "no_link")


async def _install(
    request: web.Request, credentials: Credentials, created: CreatedApp, unsaved: str | None = None
) -> web.Response:
    settings = request.app[RUNTIME].settings
    needed = variables(credentials) if unsaved or settings.database_url or on_heroku() else {}
    return await page(
        "setup/install",
        status=500 if unsaved else 200,
        created=created,
        replaceable=not unsaved,
        token_made=credentials.admin_token is not None,
        unsaved=unsaved,
        heroku=on_heroku(),
        folder=settings.data_dir,
        variables={name: shlex.quote(value) for name, value in needed.items()},
        secret=credentials.webhook_secret if created.secret_unsent else None,
    )
