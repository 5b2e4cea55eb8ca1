"""A stand-in for GitHub's runner."""

import json
import logging
import os
import subprocess
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from unittest import mock

import yaml
from typer.testing import CliRunner

import templates
from app.cli import cli
from tests.support import once
from tests.support.server import ALLY, outside_environment

SECRET = "0123456789abcdef" * 4
_STARTER = Path(templates.__file__).parent / "starter" / "ally-workflow.yml"
_STARTER_JOB = yaml.safe_load(_STARTER.read_bytes())["jobs"]["ally"]


def job_token(repo, job=_STARTER_JOB, read_only=False):
    """A GITHUB_TOKEN with the job's `permissions`, and no others."""
    token = repo.github.actions_token(repo)
    repo.github.tokens[token].permissions = {"metadata": "read"} | {
        name.replace("-", "_"): "read" if read_only else level
        for name, level in job["permissions"].items()
    }
    return token


@dataclass
class Ran:
    code: int
    log: str
    summary: str
    outputs: dict


class Runner:
    """Runs `ally action` on a repository's last event, as a job that has secrets would.

    `tests.support.workflows` decides which jobs run, and what they are given.
    """

    def __init__(self, repo, model, folder):
        self.repo, self.model, self.folder = repo, model, folder
        self._runs = count(1)

    def __call__(self, event=None, *, code=0, **variables):
        """In this process, which saves the imports."""
        env, root = self.environment(event, **variables), logging.getLogger()
        with (
            mock.patch.dict(os.environ, env, clear=True),
            mock.patch.object(root, "handlers", []),
            mock.patch("app.action.run.Runtime", once.migrated_runtime),
        ):
            result = CliRunner().invoke(cli, ["action"], catch_exceptions=False)
        return self._ran(env, result.exit_code, result.output, code)

    def spawn(self, event=None, **variables):
        """The real command. Gives the process, and a function that waits for it."""
        env = self.environment(event, **variables)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = subprocess.Popen([ALLY, "action"], env=env, **pipes)

        def wait(code=0):
            log = process.communicate(timeout=60)[0]
            return self._ran(env, process.returncode, log, code)

        return process, wait

    def environment(self, event=None, **variables):
        name, payload = event or self.repo.last_event
        run_id, github = next(self._runs), self.repo.github
        folder = self.folder / f"run-{run_id}"
        folder.mkdir()
        (folder / "event.json").write_text(json.dumps(payload))
        for file in ("summary", "outputs"):
            (folder / file).touch()
        given = {
            "GITHUB_EVENT_NAME": "pull_request_target" if name == "pull_request" else name,
            "GITHUB_EVENT_PATH": folder / "event.json",
            "GITHUB_STEP_SUMMARY": folder / "summary",
            "GITHUB_OUTPUT": folder / "outputs",
            "GITHUB_API_URL": github.api_url,
            "GITHUB_TOKEN": job_token(self.repo),
            "GITHUB_RUN_ID": run_id,
            "RUNNER_TEMP": folder,
            "ALLY_SIGNING_SECRET": SECRET,
            "ALLY_RETRY_DELAY": 0.01,
        }
        merged = given | self.model.env | variables
        return outside_environment() | {name: str(value) for name, value in merged.items()}

    def _ran(self, env, code, log, expected):
        assert code == expected and "Traceback" not in log, log
        assert os.path.getsize(env["GITHUB_STEP_SUMMARY"]) <= 1024**2, "GitHub drops the summary"
        with open(env["GITHUB_STEP_SUMMARY"]) as summary, open(env["GITHUB_OUTPUT"]) as outputs:
            pairs = (line.split("=", 1) for line in outputs.read().splitlines())
            return Ran(code, log, summary.read(), dict(pairs))
