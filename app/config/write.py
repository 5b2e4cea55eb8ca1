"""Writes settings as YAML for people to read."""

from collections.abc import Iterator, Mapping
from textwrap import wrap
from typing import Any

import yaml

import templates
from app.config.load import RepoConfig
from app.config.shape import Shape, settings_shape

_WIDTH = 96


def quotable_yaml(config: RepoConfig) -> str:
    """The settings in force, without those that a private `.github` repository supplies."""
    values = config.settings.model_dump(mode="json")
    return _dump(_without(values, config.inherited) if config.private_owner else values)


def _without(values: Mapping[str, Any], private: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _without(value, private[key]) if key in private else value
        for key, value in values.items()
        if key not in private or isinstance(value, dict)
    }


def inline(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, width=10_000).strip()[1:-1]


def starter(chosen: Mapping[str, Any]) -> str:
    """Every setting, explained. All but the chosen are comments, so an owner's defaults apply."""
    body = "\n".join(_section(settings_shape(), chosen, ""))
    return templates.render("config/ally.yml", body=body) + "\n"


def _dump(values: Mapping[str, Any]) -> str:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=10_000)


def _section(section: Shape, chosen: Mapping[str, Any], indent: str) -> Iterator[str]:
    for index, (key, shape) in enumerate(section.fields.items()):
        if index:
            yield ""
        about = templates.phrase("config/shapes.md", "comment", shape=shape)
        yield from (f"{indent}# {line}" for line in wrap(about, _WIDTH - len(indent)))
        if shape.kind == "section":
            yield f"{indent}{key}:"
            yield from _section(shape, chosen.get(key, {}), indent + "  ")
        elif key in chosen:
            yield from (indent + line for line in _dump({key: chosen[key]}).splitlines())
        else:
            yield f"{indent}# {key}: {inline(shape.default)}"
