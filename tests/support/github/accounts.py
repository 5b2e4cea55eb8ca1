"""Who is calling: people, the App, its installations and their tokens."""

import functools
import math
import secrets
import time
from dataclasses import dataclass, field
from pathlib import Path

import jwt
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from .refusal import Refusal

MANIFEST = Path(__file__).parents[3] / "app.yml"
LEVELS = {None: 0, "read": 1, "write": 2}


@functools.cache
def rsa_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


@functools.cache
def manifest():
    return yaml.safe_load(MANIFEST.read_text())


@dataclass(eq=False)
class User:
    id: int
    login: str
    type: str
    app: "App | None" = field(default=None, repr=False)


@dataclass(eq=False)
class App:
    id: int
    slug: str
    bot: User
    owner: User
    permissions: dict = field(default_factory=lambda: dict(manifest()["default_permissions"]))
    events: list = field(default_factory=lambda: list(manifest()["default_events"]))
    webhook_secret: str = field(default_factory=lambda: secrets.token_hex(20))
    setup_url: str | None = None
    created_at: float = field(default_factory=time.time)

    def __post_init__(self):
        self.bot.app = self

    @property
    def client_id(self):
        return f"Iv23li{self.id:014d}"

    @property
    def private_key(self):
        pem = rsa_key().private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        return pem.decode()

    def jwt(self):
        now = int(time.time())
        return jwt.encode(
            {"iat": now - 60, "exp": now + 540, "iss": str(self.id)}, rsa_key(), "RS256"
        )

    def verify(self, token):
        try:
            claims = jwt.decode(
                token, rsa_key().public_key(), ["RS256"], options={"require": ["iat", "exp", "iss"]}
            )
        except jwt.InvalidTokenError as error:
            raise Refusal(401, "A JSON web token could not be decoded") from error
        if claims["exp"] > time.time() + 600:
            raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")
        if str(claims["iss"]) not in (str(self.id), self.client_id):
            raise Refusal(404, "Integration not found")


@dataclass(eq=False)
class Installation:
    github: object = field(repr=False)
    id: int
    account: User
    repos: list = field(default_factory=list, repr=False)
    created_at: float = field(default_factory=time.time)
    suspended_at: float | None = None

    def token(self):
        """A token as the App would be given, for a test that calls the API itself."""
        return self.github.issue_token(self).text

    def suspend(self):
        self.suspended_at = time.time()
        self.github.events.installation(self, "suspend")

    def unsuspend(self):
        self.suspended_at = None
        self.github.events.installation(self, "unsuspend")

    def uninstall(self):
        with self.github.lock:
            self.github.events.installation(self, "deleted")
            del self.github.installations[self.id]
            self.github.expire_tokens(self)
            for repo in self.repos:
                repo.installation = None
            self.repos = []


@dataclass(eq=False)
class Token:
    text: str = field(repr=False)
    user: User
    permissions: dict
    installation: Installation | None = None
    repos: list | None = None
    expires_at: float = math.inf

    def covers(self, repo):
        if self.installation and repo.installation is not self.installation:
            return False
        if self.repos is not None:
            return repo in self.repos
        return bool(self.installation) or self.user.login in repo.roles

    def allows(self, name, level):
        return LEVELS[self.permissions.get(name)] >= LEVELS[level]


def token_text(app_id):
    """Long and dotted, as installation tokens now are."""
    parts = (secrets.token_urlsafe(size) for size in (27, 288, 64))
    return f"ghs_{app_id}_" + ".".join(parts)
