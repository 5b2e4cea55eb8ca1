"""The admin token, which guards POST /sweep, /metrics and the dashboard."""

from hmac import compare_digest

from aiohttp import web

from app.web.guesses import client_of
from app.web.keys import GUESSES, RUNTIME


def is_admin_token(request: web.Request, given: str) -> bool:
    """Over the limit it raises a 429 for the right token too, or guessing could go on."""
    if not (token := request.app[RUNTIME].settings.admin_token):
        return False
    guesses, guess = request.app[GUESSES], given.encode(errors="replace")
    forwarded_for = ",".join(request.headers.getall("X-Forwarded-For", ()))
    client = client_of(request.remote or "", forwarded_for)
    if seconds := guesses.wait(client):
        raise web.HTTPTooManyRequests(
            text=f"Too many wrong tokens. Try again in {seconds} seconds.",
            headers={"Retry-After": str(seconds)},
        )
    right = compare_digest(guess, token.get_secret_value().encode())
    guesses.note(client, guess, right=right)
    return right


def has_bearer(request: web.Request) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    return scheme.lower() == "bearer" and is_admin_token(request, given.strip())


def require_bearer(request: web.Request) -> None:
    if not has_bearer(request):
        raise web.HTTPUnauthorized(
            text="Send ALLY_ADMIN_TOKEN as a bearer token. While it is unset, this is closed.",
            headers={"WWW-Authenticate": "Bearer"},
        )
