from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from app.config.load import load
from app.config.reference import generated_files, json_schema, reference_page
from app.config.shape import settings_shape
from app.config.write import quotable_yaml, starter

ROOT = Path(__file__).parents[3]


def test_the_schema_and_the_reference_are_current():
    for name, content in generated_files().items():
        is_current = (ROOT / name).read_text(encoding="utf-8") == content
        assert is_current, f"{name} is stale. Run `python -m app.config.reference` in {ROOT}."


def test_every_setting_is_explained():
    keys = dict(settings_shape().walk())
    assert "review.paths[].match" in keys
    assert [
        k for k, shape in keys.items() if shape.kind != "section" and not shape.description
    ] == []


@pytest.mark.parametrize(
    ("content", "valid"),
    [
        pytest.param(starter({}), True, id="starter"),
        pytest.param(quotable_yaml(load({})), True, id="defaults"),
        pytest.param(reference_page().split("```")[1].removeprefix("yaml"), True, id="example"),
        ("review: {ignore: docs/, auto: }", True),
        ("review: {blok_on: never}", False),
        ("review: {block_on: sometimes}", False),
        ("review: {paths: [{effort: fast}]}", False),
        ("sweep: {remind_after: 90}", False),
    ],
)
def test_an_editor_and_the_loader_agree(content, valid):
    Draft202012Validator.check_schema(json_schema())
    assert Draft202012Validator(json_schema()).is_valid(yaml.safe_load(content)) is valid
    assert (not load({"ally.yml": content}).mistakes) is valid
