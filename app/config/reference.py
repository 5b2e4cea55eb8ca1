"""The JSON Schema and the reference page. `python -m app.config.reference` writes both."""

import json
from pathlib import Path
from typing import Any

import templates
from app.config.document import MAX_BYTES, MAX_VALUES
from app.config.model import RepositorySettings
from app.config.shape import settings_shape
from app.config.write import inline


def json_schema() -> dict[str, Any]:
    schema = RepositorySettings.model_json_schema()
    for section in (schema, *schema["$defs"].values()):
        section["type"] = ["object", "null"]
        section["properties"] = {
            key: _as_loaded(field) for key, field in section["properties"].items()
        }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "Ally"}


def _as_loaded(field: dict[str, Any]) -> dict[str, Any]:
    """Let an editor accept what the loader does: a key with no value, a lone item for a list."""
    notes: dict[str, Any] = {
        name: field.pop(name) for name in ("description", "default") if name in field
    }
    field.pop("title", None)
    if "$ref" in field:
        return field
    lone = [field["items"]] if "items" in field else []
    return {**notes, "anyOf": field.get("anyOf") or [field, *lone, {"type": "null"}]}


def reference_page() -> str:
    sections = {
        name: [
            (key, shape, inline(shape.default))
            for key, shape in section.walk(f"{name}.")
            if shape.kind != "section"
        ]
        for name, section in settings_shape().fields.items()
        if section.kind == "section"
    }
    return templates.render(
        "config/reference.md", sections=sections, kilobytes=MAX_BYTES // 1024, values=MAX_VALUES
    )


def generated_files() -> dict[str, str]:
    return {
        "ally.schema.json": json.dumps(json_schema(), indent=2, ensure_ascii=False) + "\n",
        "docs/repository-settings.md": reference_page() + "\n",
    }


if __name__ == "__main__":
    for name, content in generated_files().items():
        Path(name).write_text(content, encoding="utf-8")
