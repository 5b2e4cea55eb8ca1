"""Runs the real `ally status`, against the server or against the Action."""

import json
import os
import re
import subprocess
from dataclasses import dataclass

from tests.support.command import run_here
from tests.support.server import ALLY, outside_environment


def environment(github, login="author"):
    return outside_environment() | _signed_in(github, login)


def _signed_in(github, login="author"):
    return {"ALLY_GITHUB_API_URL": github.api_url, "GITHUB_TOKEN": github.user_token(login)}


@dataclass
class Ended:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def step(self):
        """The exit status, who must act, and how."""
        assert self.out, self.err
        return self.code, self.json["next"]["actor"], self.json["next"]["action"]


class Running:
    def __init__(self, arguments, env, cwd=None):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([ALLY, "status", *arguments], env=env, cwd=cwd, **pipes)

    def says(self, words):
        """Reads its progress up to a line with these words."""
        for line in self.process.stderr:
            if words in line:
                return line
        raise AssertionError(f"it never said {words!r}: {self.end()}")

    def end(self):
        out, err = self.process.communicate()
        return Ended(self.process.returncode, out, err)


def waiting(pr, *arguments, timeout=90):
    arguments = (pr.url, "--wait", f"--timeout={timeout}", "--format=json", *arguments)
    return Running(arguments, environment(pr.github))


def look(pr, *arguments, **variables):
    """In this process, whose other variables stay, since a server may be running in it."""
    env = os.environ | {"ALLY_APP": ""} | _signed_in(pr.github) | variables
    return Ended(*run_here(["status", pr.url, "--format=json", *arguments], env))


def waited(pr, timeout=90):
    """For a wait during which the test has nothing to do."""
    return look(pr, "--wait", f"--timeout={timeout}")


def json_in(text):
    """As docs/agents.md tells a script to read it."""
    (found,) = re.findall(r"<!-- ally-status:1 (.*) -->", text)
    return json.loads(found)
