import os
import socket
import time
from itertools import pairwise
from unittest import mock

import pytest
from typer.testing import CliRunner

from app.admin.operations import set_limit
from app.cli import cli
from app.doctor.database import slots_needed
from app.jobs import queue
from app.jobs.listing import Timing
from app.store.records import PullRef
from reviewers.git import process
from tests.support.github import shapes
from tests.support.server import outside_environment


def doctor(env, *, code, **variables):
    with mock.patch.dict(os.environ, env | {k: str(v) for k, v in variables.items()}, clear=True):
        result = CliRunner().invoke(cli, ["doctor"], catch_exceptions=False)
    assert result.exit_code == code and "did not finish" not in result.output, result.output
    lines = result.output.splitlines()
    for line, following in pairwise(lines):
        assert not line.startswith("PROBLEM") or following.strip().startswith("Fix: ")
    return result.output


def problems(output):
    return [line.split(maxsplit=1)[1] for line in output.splitlines() if line.startswith("PROBLEM")]


@pytest.fixture
def bare(tmp_path):
    return outside_environment() | {"ALLY_DATA_DIR": str(tmp_path / "new")}


@pytest.fixture
def deployed(ally, open_pull):
    open_pull()
    ally.settle()
    return ally


@pytest.fixture
def silent_port():
    """Ours, and nothing listens on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_a_sound_deployment_has_no_problems(deployed, model):
    output = doctor(deployed.env | model.env, code=0)
    assert all(line.startswith("ok") for line in output.splitlines()[:-2])
    for sign in ("openai-chat:stub answered", "the secret matches", "1 live worker", "ruff 0."):
        assert sign in output
    assert len(model.requests) == 1


def test_with_nothing_set_up_it_says_how_to_start_and_makes_nothing(bare, tmp_path):
    output = doctor(bare, code=1)
    assert problems(output) == ["App: none is set up"]
    assert "Set ALLY_MODEL" in output
    assert not (tmp_path / "new").exists()


def test_wrong_settings_are_named_and_the_rest_is_still_checked(bare, github):
    wrong = {"ALLY_CONCURRENCY": 0, "ALLY_GITHUB_API_URL": "github", "DATABASE_URL": "mysql://x"}
    output = doctor(bare | github.env, code=1, **wrong)
    assert {line.split()[1] for line in problems(output)} == set(wrong)
    assert "App: not checked until ALLY_GITHUB_API_URL is valid" in output
    assert "ok       Git" in output


def test_no_secret_is_printed_wherever_it_was_pasted(bare, github, model, silent_port):
    model.fail(401, message="Wrong key: stub-model-key")
    output = doctor(
        bare | github.env | model.env,
        code=1,
        DATABASE_URL=f"postgres://ally:a-database-password@127.0.0.1:{silent_port}/ally",
        ALLY_APP_ID=github.app.private_key,
        ALLY_FALLBACK_MODEL="a-key-in-the-wrong-variable",
    )
    assert "PostgreSQL is unusable" in output
    assert "the account's credit" in output
    key_line = github.app.private_key.splitlines()[1]
    for secret in ("stub-model-key", "a-database-password", "a-key-in-the-wrong", key_line):
        assert secret not in output


def test_credentials_that_github_does_not_take(bare, github, silent_port):
    assert "one of its keys" in doctor(bare | github.env, code=1, ALLY_APP_ID=7)
    assert "cut short" in doctor(bare | github.env, code=1, ALLY_PRIVATE_KEY="-----BEGIN")
    elsewhere = f"http://127.0.0.1:{silent_port}/api/v3"
    assert "this machine reaches" in doctor(
        bare | github.env, code=1, ALLY_GITHUB_API_URL=elsewhere
    )


def test_what_the_app_lacks_and_what_an_installation_has_not_accepted(deployed, github):
    before = {"permissions": dict(github.app.permissions), "events": list(github.app.events)}
    github.app.permissions |= {"checks": "read", "contents": "write"}
    github.app.events.remove("merge_group")
    shape = shapes.installation
    with mock.patch.object(shapes, "installation", lambda it: shape(it) | before):
        assert problems(doctor(deployed.env, code=1)) == [
            "App: it lacks checks: write, the merge_group event",
            "App: the installation on org has not accepted contents: write",
        ]


def test_an_app_that_polls_needs_no_webhook_or_events(deployed, github):
    github.webhook_url, github.app.events = None, []
    assert "App: it has no webhook" in problems(doctor(deployed.env, code=1))
    assert "needs no webhook" in doctor(deployed.env, code=0, ALLY_POLL="true")


def test_failed_deliveries_get_the_fix_for_their_cause(deployed, github, open_pull):
    secret, github.app.webhook_secret = github.app.webhook_secret, "another"
    open_pull()
    deployed.settle()
    assert "The secrets differ" in doctor(deployed.env, code=1)
    github.app.webhook_secret = secret
    open_pull()
    deployed.settle()
    assert "2 failed in the last day" in doctor(deployed.env, code=0)
    (moved,) = problems(doctor(deployed.env, code=1, ALLY_PUBLIC_URL="https://ally.example"))
    assert "not under ALLY_PUBLIC_URL" in moved


def test_a_limit_that_the_workers_cannot_reach_and_no_workers(deployed):
    deployed.database.write_now(set_limit, 100)
    assert "ALLY_WORKER_CAPACITY adds up to 64" in doctor(deployed.env, code=1)
    env = deployed.env
    deployed.stop()
    assert problems(doctor(env, code=1)) == ["Queue: no worker is alive, so no review can start"]


def burst(count, seconds, slots):
    """Reviews that all came at once, an hour ago."""
    came = time.time() - 3600
    starts = (came + index // slots * seconds for index in range(count))
    return [Timing(came, start, start + seconds) for start in starts]


def test_a_limit_that_made_reviews_wait_gets_the_one_that_would_have_fitted(deployed):
    def record(connection):
        for passage in burst(20, seconds=100, slots=2):
            job_id = queue.enqueue(connection, "review", PullRef(77), queue="reviews")
            queue.update(connection, job_id, state="done", **passage._asdict())

    deployed.database.write_now(record)
    assert "`ally concurrency 9 --installation 77`" in doctor(deployed.env, code=1)
    deployed.database.write_now(set_limit, 9, 77)
    assert "its limit of 9 is enough" in doctor(deployed.env, code=0)


@pytest.mark.parametrize(("count", "seconds", "needed"), [(10, 1, 1), (10, 500, 9), (100, 60, 30)])
def test_the_lowest_limit_that_fits(count, seconds, needed):
    assert slots_needed(burst(count, seconds, slots=1)) == needed


def test_a_git_that_is_old_or_lacks_its_helpers(bare, tmp_path):
    assert "cannot fetch over HTTPS" in doctor(bare, code=1, GIT_EXEC_PATH=tmp_path)
    (old := tmp_path / "git").write_text("#!/bin/sh\necho git version 2.34.1\n")
    old.chmod(0o755)
    with mock.patch.object(process, "_program", lambda: str(old)):
        assert "Git: 2.34.1 is too old" in problems(doctor(bare, code=1))


def test_storage_that_cannot_be_used(bare, tmp_path):
    (tmp_path / "ally.db").write_text("not a database, " * 100)
    assert "SQLite is unusable" in doctor(bare, code=1, ALLY_DATA_DIR=tmp_path)
    assert "cannot be written" in doctor(bare, code=1, ALLY_DATA_DIR=tmp_path / "ally.db" / "data")
    assert "heroku addons:create" in doctor(bare, code=1, DYNO="run.1")


def test_a_model_without_its_key_and_an_agent_that_is_not_there(bare, tmp_path):
    variables = {"ALLY_MODEL": "anthropic:a-model", "ALLY_NATIVE_LENS": "codex", "PATH": tmp_path}
    output = doctor(bare, code=1, **variables)
    assert "ANTHROPIC_API_KEY" in output
    assert "Native lens: codex is not on the PATH" in problems(output)


def test_an_app_that_cannot_see_teams_works_and_is_told_so(deployed, github):
    del github.app.permissions["members"]
    assert "lacks the organisation permission members: read" in doctor(deployed.env, code=0)
