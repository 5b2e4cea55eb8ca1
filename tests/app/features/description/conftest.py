import json

import pytest
from typer.testing import CliRunner

from app.cli import cli


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory of `ally check`."""
    path = tmp_path / "checkout"
    path.mkdir()
    monkeypatch.chdir(path)
    return path


@pytest.fixture
def run_check(folder):
    return lambda *arguments, body="": CliRunner().invoke(
        cli, ["check", "--body", "-", *arguments], input=body
    )


@pytest.fixture
def check(run_check, folder, tmp_path):
    """`ally check --format json`. `settings` is the `description:` part of ally.yml."""

    def run(body, template=None, *arguments, settings=None):
        if template is not None:
            (tmp_path / "template.md").write_bytes(template.encode())
            arguments += ("--template", str(tmp_path / "template.md"))
        if settings is not None:
            (folder / ".github").mkdir(exist_ok=True)
            (folder / ".github/ally.yml").write_text(json.dumps({"description": settings}))
        done = run_check("--format", "json", *arguments, body=body.encode())
        assert done.exit_code in (0, 1) and done.stdout, (done.output, done.exception)
        result = json.loads(done.stdout)
        assert done.exit_code == (0 if result["ok"] else 1)
        return result

    return run


@pytest.fixture
def problems(check):
    return lambda *arguments, **options: [
        (found["kind"], found["about"]) for found in check(*arguments, **options)["problems"]
    ]
