"""The three ways to authenticate: a given token, the App's JWT, an installation's token."""

import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

import jwt
from cachetools import TLRUCache
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from app.github.errors import GitHubError
from app.github.models import Json
from app.github.singleflight import SingleFlight

# A token handed to git has to outlast the fetch.
_TOKEN_MARGIN = 600
_CLOCK_SKEW = 60
_JWT_LIFE = 480
_JWT_REUSE = 360


@dataclass(frozen=True)
class Grant:
    token: str = field(repr=False)
    permissions: Mapping[str, str] = field(default_factory=dict)
    renew_at: float = float("inf")


class Credentials(Protocol):
    async def grant(self) -> Grant: ...

    def discard(self, rejected: Grant) -> bool:
        """Returns whether a new grant can be had."""


class GivenToken:
    def __init__(self, token: str) -> None:
        self._grant = Grant(token.strip())

    async def grant(self) -> Grant:
        return self._grant

    def discard(self, rejected: Grant) -> bool:
        return False


class RenewedToken:
    """Created when first needed, and again before it expires. Callers share one request."""

    def __init__(self, make: Callable[[], Awaitable[Grant]]) -> None:
        self._make = make
        self._cache: TLRUCache[str, Grant] = TLRUCache(1, lambda _, g, __: g.renew_at, time.time)
        self._flights: SingleFlight[Grant] = SingleFlight()

    async def grant(self) -> Grant:
        return self._cache.get("grant") or await self._flights.share("grant", self._renew)

    def discard(self, rejected: Grant) -> bool:
        if self._cache.get("grant") is rejected:
            self._cache.clear()
        return True

    async def _renew(self) -> Grant:
        grant = self._cache["grant"] = await self._make()
        return grant


def app_token(app_id: int | str, private_key: str) -> RenewedToken:
    """Raises ValueError unless the key is an RSA private key in PEM form."""
    key = load_pem_private_key(private_key.encode(), password=None)
    if not isinstance(key, RSAPrivateKey):
        raise ValueError("A GitHub App's private key is an RSA key.")

    async def sign() -> Grant:
        now = int(time.time())
        claims = {"iss": str(app_id), "iat": now - _CLOCK_SKEW, "exp": now + _JWT_LIFE}
        return Grant(jwt.encode(claims, key, algorithm="RS256"), renew_at=now + _JWT_REUSE)

    return RenewedToken(sign)


def installation_token(request_token: Callable[[], Awaitable[Json]]) -> RenewedToken:
    async def create() -> Grant:
        try:
            answer = await request_token()
        except GitHubError as error:
            if error.transient:
                raise
            # Never a 404, which callers would take for "no such file".
            raise GitHubError(401, f"No token for this installation: {error.message}") from None
        now = time.time()
        life = datetime.fromisoformat(answer["expires_at"]).timestamp() - now
        renew_at = now + life - min(_TOKEN_MARGIN, life / 2)
        return Grant(answer["token"], answer.get("permissions", {}), renew_at)

    return RenewedToken(create)
