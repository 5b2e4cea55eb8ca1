"""The starter workflow and action.yml, held to the code that they run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from app.cli.init import RELAY, STARTERS, WORKFLOW
from app.registry import ROUTES
from tests.app.action.pulls import FAULT, MENDED, open_pull, status
from tests.support.workflows import Workflows, expand, load

STARTER = load((STARTERS / WORKFLOW).read_text())
RELAYING = load((STARTERS / RELAY).read_text())
ACTION = yaml.safe_load((Path(__file__).parents[3] / "action.yml").read_text())
RELAYED = ["relay", "find", "ally"]


@pytest.fixture
def starter(action, repo):
    repo.private = False
    return Workflows(action, ACTION, STARTER, RELAYING)


def test_the_workflow_hears_every_change_to_a_pull_request_that_the_server_does():
    heard = {f"pull_request.{it}" for it in STARTER["on"]["pull_request"]["types"]}
    assert heard == {route for route in ROUTES if route.startswith("pull_request.")}
    relayed = {f"pull_request.{it}" for it in RELAYING["on"]["pull_request"]["types"]}
    assert relayed == heard - {"pull_request.review_requested"}


def test_the_job_that_holds_secrets_runs_nothing_but_ally():
    job = STARTER["jobs"]["ally"]
    (step,) = job["steps"]
    assert "/ally@" in step["uses"]
    assert set(step["with"]) == set(ACTION["inputs"])
    assert job["concurrency"]["cancel-in-progress"] == "false"
    assert all("${{" not in step.get("run", "") for step in ACTION["runs"]["steps"])


def test_a_public_repositorys_own_pull_request_is_reviewed_at_once(starter, repo):
    pr = open_pull(repo)
    assert (starter(), status(pr)["state"]) == (["ally"], "success")
    pr.comment("Thank you.")
    assert starter() == []
    group = pr.enqueue()
    assert (starter(), status(pr, sha=group.head)["state"]) == (["ally"], "success")


def test_a_fork_is_reviewed_after_the_relay_and_in_turn_with_its_commands(starter, repo, model):
    model.finds(FAULT)
    other = repo.open_pull({"other.py": "LIMIT = 3\n"})
    pr = open_pull(repo, fork=True)
    assert (starter(), status(pr)["state"], model.requests) == (RELAYED, "pending", [])
    pr.review("", event="APPROVE")
    assert (starter(), status(pr)["state"]) == (RELAYED, "failure")
    pr.comment("/ally override Carts are never empty.")
    assert (starter(), status(pr)["state"]) == (["ally"], "success")
    assert starter.groups == {f"ally-{pr.number}"}

    pr.push({"mean.py": MENDED})
    late = repo.last_event
    pr.push({"more.py": "SIZE = 4\n"})
    assert starter(late) == ["relay", "find"]
    assert {head for head, _ in repo.statuses} == {pr.heads[0]}
    assert other.comments == []


def test_dependabot_is_relayed_and_a_push_wakes_an_old_pull_request(starter, repo):
    pr = open_pull(repo, author="dependabot[bot]")
    pr.created_at -= 30 * 86_400
    assert (starter(), status(pr)["state"]) == (RELAYED, "pending")
    pr.push({"mean.py": MENDED})
    assert (starter(), status(pr)["state"]) == (RELAYED, "success")


def test_pull_request_target_works_wherever_github_allows_it(action, repo):
    text = (STARTERS / WORKFLOW).read_text().replace("  pull_request:", "  pull_request_target:")
    workflows = Workflows(action, ACTION, load(text))
    pr = open_pull(repo, fork=True)
    repo.private = False
    assert workflows() == []
    repo.private = True
    assert (workflows(), status(pr)["state"]) == (["ally"], "pending")


def test_a_wrong_pull_request_input_is_named(action, repo):
    open_pull(repo)
    event = "workflow_run", {"repository": repo.last_event[1]["repository"], "workflow_run": {}}
    assert "`pull-request`" in action(event, code=2, ALLY_PULL_REQUEST="[1]").log


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux needs LD_LIBRARY_PATH")
def test_each_step_finds_a_python_that_is_not_where_it_was_built(tmp_path):
    python = tmp_path / "tool cache/x64/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(
        '#!/bin/sh\necho "$LD_LIBRARY_PATH"\n'
        'if [ "$3" = venv ]; then mkdir -p "$5/bin"; ln -s "$0" "$5/bin/python"; fi\n'
    )
    python.chmod(0o755)
    contexts = {"steps": {"python": {"outputs": {"python-path": str(python)}}}}
    seen = []
    for step in ACTION["runs"]["steps"][-2:]:
        env = {key: expand(value, contexts) for key, value in step["env"].items()}
        env["PATH"] = os.environ["PATH"]
        command = ["bash", "-ec", step["run"]]
        seen += subprocess.check_output(command, env=env, cwd=tmp_path, text=True).splitlines()
    assert seen == [str(python.parents[1] / "lib")] * 3
