"""The set-up form's answers, checked, and the App manifest that is built from them."""

import re
import secrets
from collections.abc import Mapping
from ipaddress import ip_address
from typing import Any

from yarl import URL

from app.github.addresses import site_of
from app.github.registration import requested
from app.settings import Settings
from reviewers.types.values import Value

GITHUB_API = "https://api.github.com"
MAX_NAME = 34
_LOGIN = re.compile(r"[A-Za-z0-9][\w-]{0,38}", re.ASCII)
_HOST = re.compile(r"[a-z0-9_.:-]+")
_SCHEMES = ("http", "https")
_EVERY_INTERFACE = ("0.0.0.0", "::")
_PRIVATE_ENDINGS = (".localhost", ".local", ".internal", ".lan", ".home.arpa")

Form = Mapping[str, str]


class Choices(Value):
    name: str
    api_url: str
    organisation: str
    """Empty for a personal account."""
    public_url: str | None
    """None for polling."""
    resolve_threads: bool
    home: str
    """This server, as the browser that sets it up addresses it."""


class FormError(Exception):
    def __init__(self, mistakes: dict[str, str]) -> None:
        super().__init__(mistakes)
        self.mistakes = mistakes
        """For each field, the name of what is wrong with it."""


def fixed_api(settings: Settings) -> str | None:
    """The page offers no other GitHub than the one that the operator's settings name."""
    return settings.github_api_url if "github_api_url" in settings.model_fields_set else None


def suggest(settings: Settings, home: str) -> dict[str, str]:
    address = (settings.public_url or home).rstrip("/")
    # The operator's own address stands: an Enterprise Server may reach a private one.
    reachable = settings.public_url or _reaches(settings.github_api_url, _url(address))
    return {
        "name": f"Ally {secrets.token_hex(3)}",
        "owner": "personal",
        "github": "cloud",
        "news": "webhooks" if reachable and not settings.poll else "polling",
        "public_url": address if reachable else "",
    }


def read_form(form: Form, settings: Settings, home: str) -> Choices:
    """Raises FormError."""
    mistakes = {}
    name = " ".join(form.get("name", "").split())
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        mistakes["name"] = "name"
    organisation = _login(form.get("organisation", "")) if form.get("owner") == "org" else ""
    if form.get("owner") == "org" and not _LOGIN.fullmatch(organisation):
        mistakes["organisation"] = "organisation"
    api_url = fixed_api(settings) or _chosen_api(form)
    if api_url is None:
        mistakes["server"] = "address"
    public = None
    if form.get("news") != "polling":
        public = _url(form.get("public_url", ""))
        if public is None:
            mistakes["public_url"] = "address"
        elif public.path.rstrip("/") not in ("", "/webhook"):
            mistakes["public_url"] = "path"
        elif api_url and not _reaches(api_url, public):
            mistakes["public_url"] = "unreachable"
    if mistakes or api_url is None:
        raise FormError(mistakes)
    return Choices(
        name=name,
        api_url=api_url,
        organisation=organisation,
        public_url=str(public.origin()) if public else None,
        resolve_threads="resolve_threads" in form,
        home=home,
    )


def build(choices: Choices) -> dict[str, Any]:
    address = choices.public_url or choices.home
    made: dict[str, Any] = requested() | {
        "name": choices.name,
        "url": address,
        # Back to where the browser has its cookie, which need not be the public address.
        "redirect_url": f"{choices.home}/setup/created",
        "setup_url": f"{address}/setup/done",
    }
    if choices.resolve_threads:
        made["default_permissions"]["contents"] = "write"
    if choices.public_url:
        made["hook_attributes"] = {"url": f"{choices.public_url}/webhook", "active": True}
    else:
        # GitHub refuses a webhook with no address, and events with no webhook.
        del made["default_events"]
    return made


def creation_url(choices: Choices, state: str) -> str:
    owner = f"/organizations/{choices.organisation}" if choices.organisation else ""
    return f"{site_of(choices.api_url)}{owner}/settings/apps/new?state={state}"


def _chosen_api(form: Form) -> str | None:
    if form.get("github") != "enterprise":
        return GITHUB_API
    if (server := _url(form.get("server", ""))) is None:
        return None
    host = server.host or ""
    if _in_the_cloud(host):
        return f"https://api.{host.removeprefix('api.').removeprefix('www.')}"
    return f"{server.origin()}/api/v3"


def _login(typed: str) -> str:
    """From `acme`, `@acme`, `acme/widgets` or the address of its page."""
    first, _, rest = typed.strip("/").partition("/")
    if rest and not _LOGIN.fullmatch(first.removeprefix("@")):
        parts = url.parts[1:] if (url := _url(typed)) else ()
        return next((part for part in parts if part not in ("orgs", "organizations")), "")
    return "" if rest.startswith("/") else first.removeprefix("@")


def _url(typed: str) -> URL | None:
    try:
        url = URL(typed if "://" in typed else f"https://{typed}")
        usable = (
            url.scheme in _SCHEMES
            and _HOST.fullmatch(url.raw_host or "")
            and url.host not in (*_SCHEMES, *_EVERY_INTERFACE)
            and not url.path.startswith("//")
        )
    except ValueError:
        return None
    return url.with_query(None).with_fragment(None) if usable and not url.user else None


def _reaches(api_url: str, address: URL | None) -> bool:
    """An Enterprise Server may share a private network with Ally. GitHub's cloud cannot."""
    if address is None:
        return False
    github, host = URL(api_url).host or "", address.host or ""
    if _in_the_cloud(github):
        return _is_public(host)
    return _is_loopback(github) or not _is_loopback(host)


def _in_the_cloud(host: str) -> bool:
    return f".{host}".endswith((".github.com", ".ghe.com"))


def _is_public(host: str) -> bool:
    try:
        return ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith(_PRIVATE_ENDINGS)


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return f".{host}".endswith(".localhost")
