"""A case: one pull request to review. A case list holds one on each line, as JSON."""

import subprocess
from pathlib import Path
from typing import Literal

from pydantic import Field

from reviewers.types.values import Value

Kind = Literal["ordinary", "regression", "annotated", "reverted"]
_IDENTITY = ("-c", "user.name=author", "-c", "user.email=author@example.com")


class Unavailable(Exception):
    """A step cannot be done for one case."""


class Case(Value):
    name: str = Field(pattern=r"^\w[\w.-]*$")
    """The project and the pull request's number. It is part of a path and of a URL."""
    repository: str
    """OWNER/NAME on GitHub."""
    kind: Kind
    base: str
    head: str
    fix: str = ""
    """For a regression, the later commit that names it as the cause."""
    undo: tuple[str, ...] = ()
    """For a reverted fix, the files of `base` that the change puts back as `head` has them."""

    @property
    def number(self) -> str:
        return self.name.rpartition("-")[2]


def case_name(repository: str, number: str) -> str:
    return f"{repository.partition('/')[2]}-{number}"


def read_cases(path: Path) -> list[Case]:
    lines = path.read_text("utf-8-sig").splitlines()
    cases = [Case.model_validate_json(line) for line in lines if line.strip()]
    if len({case.name for case in cases}) < len(cases):
        raise ValueError(f"{path} names a case twice")
    return cases


def find_clone(clones: Path, repository: str) -> Path:
    for name in repository, repository.partition("/")[2]:
        if (clones / name).is_dir():
            return clones / name
    raise Unavailable(f"{clones} has no clone of {repository}")


def git(folder: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", folder, *_IDENTITY, *arguments], capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise Unavailable(cause or f"git {arguments[0]} failed")
    return done.stdout.decode(errors="replace").strip()
