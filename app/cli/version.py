"""Ally's own version."""

import tomllib
from importlib import metadata
from pathlib import Path


def version() -> str:
    try:
        return metadata.version("ally-review")
    except metadata.PackageNotFoundError:  # `python -m ally` runs from a bare checkout too.
        project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
        return str(project["project"]["version"])
