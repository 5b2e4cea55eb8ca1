"""The App's credentials: from the environment, or from the file that set-up wrote."""

import os
import re
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import Field, SecretStr, ValidationError

from app.settings import Settings, SettingsError
from reviewers.types.values import Value

_PEM = re.compile(r"(-----BEGIN [A-Z ]+-----)(.+?)(-----END [A-Z ]+-----)", re.DOTALL)
_KEY_RULE = "ALLY_PRIVATE_KEY must be the App's RSA private key as PEM text, or its file's path"


class Credentials(Value):
    app_id: str
    private_key: str = Field(repr=False)
    webhook_secret: str | None = Field(None, repr=False)
    poll: bool = False
    """The App was set up with no public address."""
    api_url: str | None = None
    """The GitHub on which set-up made it."""
    admin_token: str | None = Field(None, repr=False)
    """Made by set-up, unless ALLY_ADMIN_TOKEN was set."""

    def applied_to(self, settings: Settings) -> Settings:
        """The settings, with what was chosen at set-up. The environment still comes first."""
        chosen: dict[str, object] = {"poll": settings.poll or self.poll}
        if self.api_url and "github_api_url" not in settings.model_fields_set:
            chosen["github_api_url"] = self.api_url
        if self.admin_token and not settings.admin_token:
            chosen["admin_token"] = SecretStr(self.admin_token)
        return settings.model_copy(update=chosen)


def find_credentials(settings: Settings) -> Credentials | None:
    """None means that no App has been set up."""
    secret = settings.webhook_secret.get_secret_value() if settings.webhook_secret else None
    if settings.app_id and settings.private_key:
        key = _read_key(settings.private_key.get_secret_value())
        return Credentials(app_id=settings.app_id, private_key=key, webhook_secret=secret)
    if settings.app_id or settings.private_key:
        missing = "ALLY_PRIVATE_KEY" if settings.app_id else "ALLY_APP_ID"
        raise SettingsError(f"{missing} must be set: the App's ID and its key go together.")
    try:
        stored = Credentials.model_validate_json(credentials_file(settings).read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        file = credentials_file(settings)
        raise SettingsError(f"{file} cannot be read as the App's credentials.") from None
    return stored.model_copy(update={"webhook_secret": secret or stored.webhook_secret})


def store_credentials(settings: Settings, credentials: Credentials) -> None:
    draft = credentials_file(settings).with_suffix(".new")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(credentials.model_dump_json())
        file.flush()
        os.fsync(file.fileno())
    draft.replace(credentials_file(settings))


def set_aside_credentials(settings: Settings, credentials: Credentials) -> None:
    """The file is kept under another name, since GitHub gives a key only once."""
    file = credentials_file(settings)
    with suppress(FileNotFoundError):
        file.replace(file.with_suffix(f".{credentials.app_id}.old"))


def credentials_file(settings: Settings) -> Path:
    return settings.data_dir / "credentials.json"


def _read_key(given: str) -> str:
    """Accepts a key as it gets pasted: quoted, on one line, with `\\n` or with CRLF."""
    file = Path(given.strip("\"'"))
    try:
        text = given if "-----" in given else file.expanduser().read_text("utf-8-sig")
    except (OSError, RuntimeError, ValueError):
        raise SettingsError(f"{_KEY_RULE}; it is neither PEM nor a readable file.") from None
    if match := _PEM.search(text):
        body = re.sub(r"\\+[nr]|\s", "", match[2])
        lines = [body[start : start + 64] for start in range(0, len(body), 64)]
        text = "\n".join([match[1], *lines, match[3], ""])
    check_key(text)
    return text


def check_key(text: str) -> None:
    try:
        key = load_pem_private_key(text.encode(), None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError):
        raise SettingsError(f"{_KEY_RULE}; this one is cut short or damaged.") from None
    if not isinstance(key, RSAPrivateKey):
        raise SettingsError(f"{_KEY_RULE}; this is another kind of key.")
