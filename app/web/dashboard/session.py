"""Signing in with the admin token."""

import hmac
import logging
import secrets
import time

import jwt
from aiohttp import web

from app.store import kv, locks
from app.web import RUNTIME, browser
from app.web.auth import has_bearer, is_admin_token
from app.web.browser import Handler, page, redirect

log = logging.getLogger(__name__)

COOKIE = "ally_session"
SECONDS = 12 * 3600

routes = web.RouteTableDef()


async def signed_in(request: web.Request) -> bool:
    session, database = _session(request), request.app[RUNTIME].database
    is_open = await database.read(kv.was_seen, session) if session else False
    return is_open or has_bearer(request)


def operators_only(handler: Handler) -> Handler:
    async def guarded(request: web.Request) -> web.StreamResponse:
        if await signed_in(request):
            return await handler(request)
        return await _form(request, 401, then=request.raw_path if request.method == "GET" else "/")

    return guarded


@routes.get("/sign-in")
async def ask(request: web.Request) -> web.Response:
    return await _form(request, 200, then="/")


@routes.post("/sign-in")
async def sign_in(request: web.Request) -> web.Response:
    form = await browser.form(request)
    then = _own_path(form.get("then", ""))
    try:
        right = is_admin_token(request, form.get("token", ""))
    except web.HTTPTooManyRequests as limit:
        return await _form(request, 429, then=then, wait=limit.headers["Retry-After"])
    if not right:
        log.warning("refused a sign-in to the dashboard", extra={"by": request.remote})
        return await _form(request, 401, then=then, wrong=True)
    return await admit(request, redirect(then))


async def admit(request: web.Request, response: web.Response) -> web.Response:
    """Signs in the browser that gets this response."""
    key = _key(request)
    assert key
    session = f"session:{secrets.token_hex(16)}"
    await request.app[RUNTIME].database.write_under(locks.NO_INSTALLATION, kv.mark_seen, session)
    cookie = jwt.encode({"jti": session, "exp": int(time.time()) + SECONDS}, key, "HS256")
    browser.set_cookie(request, response, COOKIE, cookie, SECONDS)
    return response


async def sign_out(request: web.Request) -> web.Response:
    if session := _session(request):
        await request.app[RUNTIME].database.write_under(
            locks.NO_INSTALLATION, kv.forget_seen, session
        )
    response = redirect("/sign-in")
    response.del_cookie(COOKIE)
    return response


def _session(request: web.Request) -> str | None:
    """The one that the cookie names. It lasts only while the database has it too."""
    if (key := _key(request)) is None:
        return None
    cookie = request.cookies.get(COOKIE, "").encode(errors="replace")
    try:
        return str(jwt.decode(cookie, key, ["HS256"], {"require": ["jti"]})["jti"])
    except jwt.InvalidTokenError:
        return None


def _key(request: web.Request) -> bytes | None:
    """It comes from the token, so every process has it, and a new token ends every session."""
    token = request.app[RUNTIME].settings.admin_token
    return hmac.digest(token.get_secret_value().encode(), b"session", "sha256") if token else None


def _own_path(path: str) -> str:
    """Browsers take `//host` and `/\\host` for other sites, and skip tabs while they look."""
    plain = path.isascii() and path.isprintable()
    return path if plain and path.startswith("/") and path[1:2] not in ("/", "\\") else "/"


async def _form(
    request: web.Request, status: int, then: str, wrong: bool = False, wait: str = ""
) -> web.Response:
    closed, credentials = _key(request) is None, request.app[RUNTIME].credentials
    if closed and credentials is None:  # Set-up will make the token.
        return redirect("/")
    made = bool(credentials and credentials.admin_token)
    response = await page(
        "sign-in", status=status, closed=closed, made=made, then=then, wrong=wrong, wait=wait
    )
    if wait:
        response.headers["Retry-After"] = wait
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
