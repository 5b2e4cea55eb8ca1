"""Every word that a person or a model reads, as Jinja templates."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from templates.filters import FILTERS

FOLDER = Path(__file__).parent


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(FOLDER),
        undefined=StrictUndefined,
        autoescape=select_autoescape(["html", "svg"]),
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(FILTERS)
    return environment


def render(template: str, /, **values: object) -> str:
    return _environment().get_template(template).render(values).strip()


def phrase(template: str, macro: str, /, **values: object) -> str:
    """One short text out of a file that gathers several as macros."""
    return str(getattr(_environment().get_template(template).module, macro)(**values)).strip()
