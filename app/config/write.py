"""Writes settings as YAML for people to read, and the files that `ally init` creates."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from textwrap import wrap
from typing import Any

import yaml

import templates
from app.config.load import FOLDER, NAMES, RepoConfig, load, settings_files
from app.config.shape import Shape, settings_shape

_WIDTH = 96


STARTERS = templates.FOLDER / "starter"
_TEMPLATE = "pull_request_template.md"
_STRICT = "strict.yml"
WORKFLOW = "ally-workflow.yml"
RELAY = "ally-relay.yml"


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


def scaffold(root: Path, *, template: bool, action: bool) -> Iterator[str]:
    """Create `ally init`'s files, replacing none. Yields a line of output for each."""
    own_template = _pull_request_template(root)
    # The strict settings name the starter template's sections, and fit no other.
    strict = (STARTERS / _STRICT).read_bytes() if template and not own_template else b""
    own_settings = next(iter(settings_files(root)), None)
    chosen = load({_STRICT: strict}).settings.model_dump(mode="json", exclude_unset=True)
    yield _write(root, own_settings or root / FOLDER / NAMES[0], starter(chosen).encode())
    if template:
        target = own_template or root / FOLDER / _TEMPLATE
        yield _write(root, target, (STARTERS / _TEMPLATE).read_bytes())
    if action:
        target = root / FOLDER / "workflows" / NAMES[0]
        yield _write(root, target, (STARTERS / WORKFLOW).read_bytes())
        yield _write(root, target.with_name(RELAY), (STARTERS / RELAY).read_bytes())
    if strict and own_settings:
        yield templates.phrase("config/init.txt", "add_strict", settings=strict.decode())
    yield templates.phrase("config/init.txt", "next_step")


def _pull_request_template(root: Path) -> Path | None:
    """One that GitHub would use, file or folder, whatever its letter case."""
    names = (path for folder in (FOLDER, "", "docs") for path in (root / folder).glob("*"))
    return next((path for path in names if path.stem.lower() == Path(_TEMPLATE).stem), None)


def _write(root: Path, target: Path, content: bytes) -> str:
    name = target.relative_to(root).as_posix()
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with target.open("xb") as file:
            file.write(content)
    except FileExistsError:
        return templates.phrase("config/init.txt", "kept", name=name)
    return templates.phrase("config/init.txt", "wrote", name=name)
