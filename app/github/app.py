"""The GitHub App, and a client for each of its installations."""

from functools import partial

import aiohttp

from app.github.client import DEFAULT_LIMITS, Client
from app.github.credentials import app_token, installation_token
from app.github.models import Identity
from app.github.singleflight import SingleFlight
from app.github.transport import Limits


class GitHubApp:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        api_url: str,
        app_id: int | str,
        private_key: str,
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        """Raises ValueError unless the key is an RSA private key in PEM form."""
        self._connect = partial(Client, session, api_url, limits=limits)
        self.as_app = self._connect(app_token(app_id, private_key))
        self._installations: dict[int, Client] = {}
        self.known_identity: Identity | None = None
        """Set once `identity` has been read."""
        self._flights: SingleFlight[Identity] = SingleFlight()

    @property
    def rates_remaining(self) -> dict[int, int]:
        """The last seen quota of each installation that has made a call."""
        rates = {key: client.rate_remaining for key, client in self._installations.items()}
        return {key: rate for key, rate in rates.items() if rate is not None}

    def installation(self, installation_id: int) -> Client:
        if installation_id not in self._installations:
            url = f"/app/installations/{installation_id}/access_tokens"
            token = installation_token(partial(self.as_app.post, url, repeatable=True))
            self._installations[installation_id] = self._connect(token)
        return self._installations[installation_id]

    def forget(self, installation_id: int) -> None:
        """Drop an installation's token and all that is cached for it."""
        self._installations.pop(installation_id, None)

    async def identity(self) -> Identity:
        if self.known_identity is None:
            self.known_identity = await self._flights.share("identity", self._read_identity)
        return self.known_identity

    async def _read_identity(self) -> Identity:
        app = await self.as_app.get("/app")
        return Identity(app_id=app["id"], slug=app["slug"], login=f"{app['slug']}[bot]")
