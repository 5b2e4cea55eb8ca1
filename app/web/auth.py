"""The admin token, which guards POST /sweep, /metrics and the dashboard."""

import hashlib
import math
import time
from hmac import compare_digest
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from aiohttp import web
from cachetools import LRUCache

from app.web import RUNTIME

WINDOW_SECONDS = 60
MAX_PER_CLIENT = 10
MAX_TOTAL = 100


class GuessLimiter:
    """Limits wrong guesses of the token, so that one client cannot lock another out.

    Each process counts in memory, so that an anonymous request causes no write.
    """

    def __init__(self) -> None:
        self._wrong: dict[tuple[str, bytes], float] = {}
        """When each client's guess stops counting. A repeated guess counts once."""
        self._known: LRUCache[str, bool] = LRUCache(256)

    def wait(self, client: str) -> int:
        """Seconds until its next guess may be checked."""
        now = time.monotonic()
        self._wrong = {guess: end for guess, end in self._wrong.items() if end > now}
        own = [end for (by, _), end in self._wrong.items() if by == client]
        if len(own) >= MAX_PER_CLIENT:
            return math.ceil(min(own) - now)
        # Many addresses together must not stop a client that has had the token before.
        if len(self._wrong) >= MAX_TOTAL and client not in self._known:
            return math.ceil(min(self._wrong.values()) - now)
        return 0

    def record(self, client: str, guess: bytes, *, right: bool) -> None:
        if right:
            self._known[client] = True
        else:
            key = client, hashlib.sha256(guess).digest()
            self._wrong.setdefault(key, time.monotonic() + WINDOW_SECONDS)


GUESSES = web.AppKey("guesses", GuessLimiter)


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
    guesses.record(client, guess, right=right)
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


def client_of(peer: str, forwarded_for: str) -> str:
    """A peer on a private network is taken for a proxy, which adds the last forwarded address."""
    address = _address(peer)
    if address is None or not address.is_global:
        address = _address(forwarded_for.rpartition(",")[2]) or address
    if isinstance(address, IPv6Address):  # One subscriber has a whole /64.
        return str(IPv6Network((int(address), 64), strict=False))
    return str(address)


def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.strip())
    except ValueError:
        return None
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address
