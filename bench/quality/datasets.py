"""Pull requests with known defects, as two public data sets describe them."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

AACR_DEFECTS = ("Code Defect", "Security Vulnerability")


@dataclass(frozen=True)
class Defect:
    path: str
    spans: tuple[tuple[int, int], ...]
    """Its first and last lines at the head, for each place where it can be pointed out."""
    note: str


@dataclass(frozen=True)
class Case:
    name: str
    repository: str
    """OWNER/NAME on GitHub."""
    base: str
    head: str
    defects: tuple[Defect, ...] = ()
    undo: tuple[str, ...] = ()
    """If given, the change puts just these files of `base` back as `head` has them."""


def load(folder: Path, every_category: bool = False) -> list[Case]:
    if (samples := folder / "dataset" / "positive_samples.json").is_file():
        return list(_aacr(samples, every_category))
    if (folder / "projects").is_dir():
        return list(_bugs_in_py(folder / "projects"))
    raise ValueError(f"{folder} is not a checkout of AACR-Bench or BugsInPy")


def _aacr(samples: Path, every_category: bool) -> Iterator[Case]:
    for sample in json.loads(samples.read_bytes()):
        owner, name, _, number = sample["githubPrUrl"].rstrip("/").split("/")[-4:]
        defects = tuple(
            Defect(comment["path"], (_span(comment),), comment["note"])
            for comment in sample["comments"]
            if comment["side"] == "right"
            and (every_category or comment["category"] in AACR_DEFECTS)
        )
        base, head = sample["source_commit"], sample["target_commit"]
        yield Case(f"{name}#{number}", f"{owner}/{name}", base, head, defects)


def _span(comment: dict) -> tuple[int, int]:
    ends = comment["from_line"], comment["to_line"]
    return min(ends), max(ends)


def _bugs_in_py(projects: Path) -> Iterator[Case]:
    for project in sorted(path.parent for path in projects.glob("*/project.info")):
        url = _variables(project / "project.info")["github_url"]
        repository = "/".join(url.rstrip("/").split("/")[-2:])
        bugs = (path.parent for path in project.glob("bugs/*/bug_patch.txt"))
        for bug in sorted(bugs, key=lambda path: path.name.zfill(9)):
            commits = _variables(bug / "bug.info")
            patch = (bug / "bug_patch.txt").read_text(errors="replace")
            paths = re.findall(r"^diff --git a/(\S+) b/(\S+)", patch, re.MULTILINE)
            if undo := tuple(sorted({path for pair in paths for path in pair})):
                fixed, buggy = commits["fixed_commit_id"], commits["buggy_commit_id"]
                yield Case(f"{project.name}#{bug.name}", repository, fixed, buggy, undo=undo)


def _variables(path: Path) -> dict[str, str]:
    pairs = (line.partition("=") for line in path.read_text(errors="replace").splitlines())
    return {name.strip(): "".join(shlex.split(value)).strip() for name, _, value in pairs}
