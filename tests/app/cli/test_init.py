import re

import pytest
from typer.testing import CliRunner

from app.cli import cli
from app.cli.init import STARTERS
from app.config.load import load, load_checkout
from app.config.model import RepositorySettings

SETTINGS = ".github/ally.yml"
TEMPLATE = ".github/pull_request_template.md"


@pytest.fixture
def root(tmp_path, monkeypatch):
    for folder in (".git", "src"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "src")
    return tmp_path


def init(*options, status=0):
    result = CliRunner().invoke(cli, ["init", *options])
    assert result.exit_code == status, result.output
    return result.output


def test_writes_every_setting_as_a_comment_that_works_once_uncommented(root):
    assert f"Wrote {SETTINGS}" in init()
    written = (root / SETTINGS).read_text(encoding="utf-8")
    over_owner = load({"owner": "review: {effort: fast}", "own": written})
    assert over_owner.settings.review.effort == "fast"

    uncommented, count = re.subn(r"(?m)^( +)# (\w+: \S+)$", r"\1\2", written)
    loaded = load({SETTINGS: uncommented})
    assert (loaded.mistakes, loaded.settings) == ((), RepositorySettings())
    assert count > 30


def test_the_starter_template_comes_with_its_strict_settings(root):
    init("--template")
    assert (root / TEMPLATE).read_bytes() == (STARTERS / "pull_request_template.md").read_bytes()
    assert "Risks" in load_checkout(root).settings.description.require.sections


def test_writes_the_workflow(root):
    init("--action")
    written = (root / ".github/workflows/ally.yml").read_bytes()
    assert written == (STARTERS / "ally-workflow.yml").read_bytes()
    relay = (root / ".github/workflows/ally-relay.yml").read_bytes()
    assert relay == (STARTERS / "ally-relay.yml").read_bytes()


def test_existing_settings_are_kept_and_the_strict_ones_shown(root):
    (root / ".github").mkdir()
    (root / ".github/ally.yaml").write_text("# mine\n")
    output = init("--template")
    assert "Kept .github/ally.yaml" in output
    assert "- Risks" in output
    assert (root / ".github/ally.yaml").read_text() == "# mine\n"
    assert not (root / SETTINGS).exists()


def test_an_existing_template_is_neither_shadowed_nor_held_to_anothers_sections(root):
    (root / "PULL_REQUEST_TEMPLATE.md").write_text("## Why\n")
    assert "Kept PULL_REQUEST_TEMPLATE.md" in init("--template")
    assert not (root / TEMPLATE).exists()
    assert load_checkout(root).settings == RepositorySettings()


def test_a_folder_that_cannot_be_made_is_named(root):
    (root / ".github").write_text("")
    assert ".github: File exists" in init(status=2)


def test_adds_the_agents_loop_once_and_keeps_what_was_there(root, tmp_path_factory):
    (root / "CLAUDE.md").write_bytes(b"# Ours\r\nBe brief.")
    elsewhere = tmp_path_factory.mktemp("elsewhere") / "notes.md"
    elsewhere.write_text("Private.\n")
    (root / "GEMINI.md").symlink_to(elsewhere)
    assert "Added Ally's instructions to AGENTS.md" in init("--agent")
    shared = (root / "AGENTS.md").read_bytes()
    assert b"ally status --wait" in shared and b"Never dismiss, track or override" in shared

    assert "Added" not in init("--agent")
    own = b"# Ours\r\nBe brief.\r\n\r\n" + shared.replace(b"\n", b"\r\n")
    assert [(root / it).read_bytes() for it in ("AGENTS.md", "CLAUDE.md")] == [shared, own]
    assert elsewhere.read_text() == "Private.\n"
