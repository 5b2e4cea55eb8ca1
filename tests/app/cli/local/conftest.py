import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.command import run_here
from tests.support.repos import GIT_ENV, LocalRepo

ALLY = Path(sys.executable).with_name("ally")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def places(self):
        return sorted(f"{found['path']}:{found['line']}" for found in self.json["findings"])


class Terminal:
    def __init__(self, folder, home):
        self.folder = folder
        self.command = [ALLY, "review"]
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), **GIT_ENV}

    def __call__(self, *arguments, cwd=None, **env):
        return Result(*run_here(["review", *arguments], self.env | env, cwd or self.folder))

    def spawn(self, *arguments, cwd=None, **env):
        """In a process of its own, for a test of how it starts, or of all that it prints."""
        done = subprocess.run(
            [*self.command, *arguments],
            cwd=cwd or self.folder,
            env=self.env | env,
            capture_output=True,
        )
        return Result(done.returncode, done.stdout.decode(), done.stderr.decode())

    def json(self, *arguments, **options):
        return self(*arguments, "--format", "json", **options)


@pytest.fixture
def local(tmp_path):
    return LocalRepo(tmp_path / "checkout")


@pytest.fixture
def ally(local, tmp_path):
    """Runs the real `ally review`."""
    return Terminal(local.path, tmp_path / "home")
