"""The operator's settings, read once from the environment. A field's description is its rule."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BeforeValidator, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from reviewers.types.host import REVIEW_CAP, REVIEW_CPU_SECONDS, Cap
from reviewers.types.settings import Models

MAX_CONCURRENCY = 100_000
CONCURRENCY_RULE = f"a whole number from 1 to {MAX_CONCURRENCY:,}"
Slots = Annotated[int, Field(ge=1, le=MAX_CONCURRENCY, description=CONCURRENCY_RULE)]
Tokens = Annotated[int, Field(ge=1, description="a whole number of tokens, 1 or more")]
Dollars = Annotated[float, Field(gt=0, allow_inf_nan=False, description="dollars, more than 0")]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False, description="seconds, more than 0")]
SecondsOrOff = Annotated[float, Field(ge=0, allow_inf_nan=False, description="seconds, 0 or more")]
ModelName = Annotated[
    str | None,
    Field(pattern=r"^((?i:none)|[\w./-]+:\S+)$", description="provider:model, or none"),
]
Lowered = BeforeValidator(str.lower)


class SettingsError(Exception):
    """Names each setting that is wrong, and its rule."""


class _Environment(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ALLY_", env_ignore_empty=True, frozen=True, str_strip_whitespace=True
    )


class ModelSettings(_Environment):
    model: ModelName = None
    fallback_model: ModelName = None
    verifier_model: ModelName = None
    lens_models: Annotated[dict[str, str], NoDecode] = Field(
        default={}, description="lens=provider:model pairs, separated by commas"
    )
    native_lens: Literal["codex", "claude"] | None = Field(None, description="codex or claude")
    cap_review_dollars: Dollars = REVIEW_CAP.dollars
    cap_review_tokens: Tokens = REVIEW_CAP.tokens
    cap_review_cpu_seconds: Seconds = REVIEW_CPU_SECONDS

    @field_validator("lens_models", mode="before")
    @classmethod
    def _split_pairs(cls, pairs: object) -> object:
        if not isinstance(pairs, str):
            return pairs
        return dict(pair.split("=", 1) for pair in re.sub(r"\s", "", pairs).split(",") if pair)

    def models(self, name: str | None = None) -> Models | None:
        default = _named(name or self.model)
        if default is None:
            return None
        return Models(
            default=default,
            fallback=_named(self.fallback_model),
            verifier=_named(self.verifier_model),
            by_lens=self.lens_models,
            native=self.native_lens,
        )

    @property
    def review_cap(self) -> Cap:
        return Cap("CAP_REVIEW", self.cap_review_dollars, self.cap_review_tokens)


def _named(model: str | None) -> str | None:
    return None if model is None or model.lower() == "none" else model


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "ally"


class Settings(ModelSettings):
    port: int = Field(3000, ge=0, le=65535, alias="PORT", description="a port number")
    host: str = "0.0.0.0"
    app_id: str | None = Field(None, pattern=r"^[\w.]+$", description="the App's ID or client ID")
    private_key: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    admin_token: SecretStr | None = None
    github_api_url: str = Field(
        "https://api.github.com",
        pattern=r"^https?://[^\s/@]+(/\S*)?$",
        description="a URL such as https://HOST/api/v3",
    )
    data_dir: Path = Field(default_factory=_default_data_dir)
    database_url: SecretStr | None = Field(
        None, alias="DATABASE_URL", description="a postgresql:// URL"
    )
    git_cache_gb: float = Field(10, gt=0, allow_inf_nan=False, description="more than 0")
    concurrency: Slots = 2
    worker_capacity: Slots = 64
    gate_timeout: SecondsOrOff = 0
    stall_timeout: Seconds = 300
    lease: Seconds = 15
    retry_delay: Seconds = 2
    sweep_interval: SecondsOrOff = 300
    poll: bool = Field(False, description="true or false")
    poll_interval: Seconds = 30
    public_url: str | None = Field(None, pattern=r"^https?://\S+$", description="an http(s) URL")
    retention_days: float = Field(14, ge=7, allow_inf_nan=False, description="7 days or more")
    cap_pull_request_dollars: Dollars = 20
    cap_pull_request_tokens: Tokens = 8_000_000
    cap_installation_dollars: Dollars = 100
    cap_installation_tokens: Tokens = 40_000_000
    log_level: Annotated[Literal["debug", "info", "warning", "error"], Lowered] = Field(
        "info", description="debug, info, warning or error"
    )

    @field_validator("github_api_url")
    @classmethod
    def _drop_slash(cls, url: str) -> str:
        return url.rstrip("/")

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @property
    def sqlite_file(self) -> Path:
        return self.data_dir / "ally.db"

    @field_validator("database_url")
    @classmethod
    def _postgresql_only(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.match(r"postgres(ql)?(\+psycopg)?://", url.get_secret_value()):
            raise ValueError("not PostgreSQL")
        return url

    @property
    def pull_request_cap(self) -> Cap:
        return Cap("CAP_PULL_REQUEST", self.cap_pull_request_dollars, self.cap_pull_request_tokens)

    @property
    def installation_cap(self) -> Cap:
        return Cap("CAP_INSTALLATION", self.cap_installation_dollars, self.cap_installation_tokens)


S = TypeVar("S", bound=_Environment)


def from_environment(kind: type[S]) -> S:
    try:
        return kind()
    except ValidationError as error:
        fields = {field.alias or name: field for name, field in kind.model_fields.items()}
        lines = []
        for mistake in error.errors():
            name = str(mistake["loc"][0])
            field = fields[name]
            secret = "SecretStr" in str(field.annotation)
            given = "" if secret else f", not {mistake['input']!r}"
            variable = field.alias or f"ALLY_{name.upper()}"
            lines.append(f"{variable} must be {field.description}{given}.")
        raise SettingsError("\n".join(lines)) from None
