"""The admin token, which guards POST /sweep, /metrics and the dashboard."""

from hmac import compare_digest

from aiohttp import web

from app.web.keys import RUNTIME


def is_admin_token(request: web.Request, given: str) -> bool:
    token = request.app[RUNTIME].settings.admin_token
    expected = token.get_secret_value().encode() if token else None
    return expected is not None and compare_digest(given.encode(errors="replace"), expected)


def has_bearer(request: web.Request) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    return scheme.lower() == "bearer" and is_admin_token(request, given.strip())


def require_bearer(request: web.Request) -> None:
    if not has_bearer(request):
        raise web.HTTPUnauthorized(
            text="Send ALLY_ADMIN_TOKEN as a bearer token. While it is unset, this is closed.",
            headers={"WWW-Authenticate": "Bearer"},
        )
