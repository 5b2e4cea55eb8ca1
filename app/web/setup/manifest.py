"""The manifest from which GitHub creates the App."""

from pathlib import Path
from typing import Any

import yaml

import app
from app.github.client import site_of
from app.web.setup.choices import Choices

FILE = Path(app.__file__).parent.parent / "app.yml"


def manifest(choices: Choices) -> dict[str, Any]:
    address = choices.public_url or choices.home
    made: dict[str, Any] = yaml.safe_load(FILE.read_bytes()) | {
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
