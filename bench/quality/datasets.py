"""Cases from two public data sets, each read from its own clone."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from bench.quality.cases import Case, Unavailable, case_name, find_clone, git

_AACR_DEFECTS = ("Code Defect", "Security Vulnerability")


def annotated_cases(clones: Path, repository: str) -> Iterator[Case]:
    for case, sample in _aacr(clones):
        wanted = case.repository == repository and "Security" not in sample["category"]
        if wanted and _defects(sample):
            yield case


def annotations(clones: Path, case: Case) -> list[str]:
    for other, sample in _aacr(clones):
        if (other.name, other.head) == (case.name, case.head):
            return _defects(sample)
    raise Unavailable("AACR-Bench does not have it")


def _aacr(clones: Path) -> Iterator[tuple[Case, dict]]:
    clone = find_clone(clones, "alibaba/aacr-bench")
    for sample in json.loads(git(clone, "show", "HEAD:dataset/positive_samples.json")):
        owner, project, _, number = sample["githubPrUrl"].rstrip("/").split("/")[-4:]
        repository = f"{owner}/{project}"
        name = case_name(repository, number)
        base, head = sample["source_commit"], sample["target_commit"]
        yield Case(name=name, repository=repository, kind="annotated", base=base, head=head), sample


def _defects(sample: dict) -> list[str]:
    return [
        f"{comment['path']}:{comment['from_line']}: {comment['note']}"
        for comment in sample["comments"]
        if comment["side"] == "right" and comment["category"] in _AACR_DEFECTS
    ]


def reverted_cases(clones: Path, repository: str) -> Iterator[Case]:
    for project in sorted(find_clone(clones, "soarsmu/BugsInPy").glob("projects/*/project.info")):
        if not _variables(project)["github_url"].rstrip("/").endswith(f"/{repository}"):
            continue
        for patch in sorted(project.parent.glob("bugs/*/bug_patch.txt")):
            commits = _variables(patch.with_name("bug.info"))
            text = patch.read_text(errors="replace")
            paths = re.findall(r"^diff --git a/(\S+) b/(\S+)", text, re.MULTILINE)
            if paths:
                yield Case(
                    name=case_name(repository, f"r{patch.parent.name}"),
                    repository=repository,
                    kind="reverted",
                    base=commits["fixed_commit_id"],
                    head=commits["buggy_commit_id"],
                    undo=sorted({path for pair in paths for path in pair}),
                )


def _variables(path: Path) -> dict[str, str]:
    pairs = (line.partition("=") for line in path.read_text(errors="replace").splitlines())
    return {name.strip(): "".join(shlex.split(value)).strip() for name, _, value in pairs}
