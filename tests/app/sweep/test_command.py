import json
import logging
import os
import subprocess
from shutil import which
from unittest import mock

import pytest
import yaml
from typer.testing import CliRunner

from app.cli import cli
from templates import FOLDER
from tests.support.server import ADMIN_TOKEN, outside_environment
from tests.support.sweep import unannounced, writes
from tests.support.thread import conclusion, reports


@pytest.fixture
def run(github, tmp_path):
    """In this process, which saves the imports."""

    def run(*options, **variables):
        env = outside_environment() | github.env | {"ALLY_DATA_DIR": str(tmp_path / "data")}
        with (
            mock.patch.dict(os.environ, env | variables, clear=True),
            mock.patch.object(logging.getLogger(), "handlers", []),
        ):
            return CliRunner().invoke(cli, ["sweep", *options], catch_exceptions=False)

    return run


def test_with_no_server_it_does_the_work_itself(github, run, open_pull, tmp_path):
    pr = open_pull()
    dry = run("--dry-run")
    assert (dry.exit_code, dry.stderr) == (0, "")
    assert "Would queue: 1\n  org/widgets#1" in dry.stdout
    assert not (tmp_path / "data").exists()
    assert not writes(github)

    assert "1 review left in the queue" in run("--no-review").stdout
    assert (conclusion(pr), conclusion(pr, "Ally description")) == ("queued", "success")

    swept = run()
    assert (swept.exit_code, swept.stderr, "left" in swept.stdout) == (0, "", False)
    assert (len(reports(pr)), conclusion(pr)) == (1, "neutral")

    pr.push({"new.py": "value = 2\n"})
    stored, before = (tmp_path / "data" / "ally.db").read_bytes(), len(github.requests)
    assert json.loads(run("--dry-run", "--json").stdout)["queued"] == 1
    assert (tmp_path / "data" / "ally.db").read_bytes() == stored
    assert not writes(github, before)


def test_a_running_server_does_the_sweep(github, ally, open_pull):
    github.create_repo("org/locked")
    github.fail("GET", r"/locked/pulls$", 451, message="Access blocked")
    with unannounced(github):
        pr = open_pull()
    swept = ally.command("sweep")
    ally.settle()
    assert swept.returncode == 1
    assert "Queued: 1" in swept.stdout
    assert "Could not sweep org/locked: GitHub answered 451: Access blocked" in swept.stdout
    assert len(reports(pr)) == 1
    assert len([it for it in github.requests if it.path.endswith("/access_tokens")]) == 1


def test_it_says_when_there_is_no_app(run):
    refused = run(ALLY_APP_ID="", ALLY_PRIVATE_KEY="")
    assert (refused.exit_code, "ALLY_APP_ID" in refused.stderr) == (2, True)


@pytest.mark.skipif(not (which("curl") and which("jq")), reason="needs curl and jq")
def test_the_scheduled_workflow_calls_the_server(ally, tmp_path):
    workflow = (FOLDER / "starter/sweep-workflow.yml").read_text()
    script = yaml.safe_load(workflow)["jobs"]["sweep"]["steps"][0]["run"]

    def call(token):
        env = {"PATH": os.environ["PATH"], "ALLY_URL": f"{ally.url}/", "ALLY_ADMIN_TOKEN": token}
        return subprocess.run(["bash", "-ec", script], env=env, cwd=tmp_path, capture_output=True)

    called = call(ADMIN_TOKEN)
    assert (called.returncode, json.loads(called.stdout)["failed"]) == (0, 0)
    assert call("wrong").returncode != 0
    assert workflow in (FOLDER.parent / "docs/sweep.md").read_text()
