"""What the App asks GitHub for, as `app.yml` states it."""

from copy import deepcopy
from functools import cache
from pathlib import Path

import yaml

import app
from app.github.models import Json

_FILE = Path(app.__file__).parent.parent / "app.yml"


def requested() -> Json:
    """A copy, which the caller may change."""
    return deepcopy(_parsed())


@cache
def _parsed() -> Json:
    manifest: Json = yaml.safe_load(_FILE.read_bytes())
    return manifest
