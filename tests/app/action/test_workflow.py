"""The starter workflow and action.yml, held to the code that they run."""

from pathlib import Path

import yaml

from app.config.write import STARTERS, WORKFLOW
from app.registry import ROUTES

STARTER = yaml.load((STARTERS / WORKFLOW).read_text(), yaml.BaseLoader)
ACTION = yaml.safe_load((Path(__file__).parents[3] / "action.yml").read_text())


def test_the_workflow_hears_every_change_to_a_pull_request_that_the_server_does():
    heard = {f"pull_request.{it}" for it in STARTER["on"]["pull_request_target"]["types"]}
    assert heard == {route for route in ROUTES if route.startswith("pull_request.")}


def test_the_job_that_holds_secrets_runs_nothing_but_ally():
    (job,) = STARTER["jobs"].values()
    (step,) = job["steps"]
    assert "/ally@" in step["uses"]
    assert set(step["with"]) == set(ACTION["inputs"])
    assert job["concurrency"]["cancel-in-progress"] == "false"
    assert all("${{" not in step.get("run", "") for step in ACTION["runs"]["steps"])
