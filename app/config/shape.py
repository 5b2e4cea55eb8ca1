"""The settings model as a plain tree. The loader, the reference and `ally init` all walk it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from app.config.model import DURATION_PATTERN, RepositorySettings

Schema = dict[str, Any]
_KINDS = {"array": "list", "object": "map", "string": "text"}


@dataclass(frozen=True)
class Shape:
    kind: str
    """`section`, `list`, `map`, `choice`, `duration`, `boolean`, `integer` or `text`."""
    description: str = ""
    default: Any = None
    nullable: bool = False
    required: bool = False
    choices: tuple[str, ...] = ()
    fields: Mapping[str, "Shape"] = field(default_factory=dict)
    item: "Shape | None" = None
    """What a list or a map holds."""

    def at(self, path: Iterable[str | int]) -> "Shape":
        shape = self
        for key in path:
            shape = shape.item or shape.fields[str(key)]
        return shape

    def walk(self, prefix: str = "") -> Iterator[tuple[str, "Shape"]]:
        """Every key beneath this one by its dotted name, `review.paths[].match` among them."""
        for key, shape in self.fields.items():
            yield prefix + key, shape
            yield from shape.walk(f"{prefix}{key}.")
            if shape.item:
                yield from shape.item.walk(f"{prefix}{key}[].")


@cache
def settings_shape() -> Shape:
    schema = RepositorySettings.model_json_schema()
    return _shape(schema, schema["$defs"])


def _shape(schema: Schema, definitions: Schema) -> Shape:
    options = schema.get("anyOf", [schema])
    core = options[0]
    if "$ref" in core:
        core = definitions[core["$ref"].rpartition("/")[2]]
    item = core.get("items") or core.get("additionalProperties")
    return Shape(
        kind=_kind(core),
        description=" ".join(schema.get("description", "").split()),
        default=schema.get("default"),
        nullable={"type": "null"} in options,
        choices=tuple(core.get("enum", ())),
        fields={
            key: replace(_shape(value, definitions), required=key in core.get("required", ()))
            for key, value in core.get("properties", {}).items()
        },
        item=_shape(item, definitions) if item else None,
    )


def _kind(schema: Schema) -> str:
    if "properties" in schema:
        return "section"
    if "enum" in schema:
        return "choice"
    if schema.get("pattern") == DURATION_PATTERN:
        return "duration"
    return _KINDS.get(schema["type"], str(schema["type"]))
