"""A case as two commits in a scratch repository. The user's checkouts are only read."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench.quality.datasets import Case, Defect

_IDENTITY = ("-c", "user.name=author", "-c", "user.email=author@example.com")
_HUNK = re.compile(r"^@@ \S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class Unavailable(Exception):
    """The checkouts do not hold what the case needs."""


@dataclass(frozen=True)
class Rebuilt:
    base: str
    head: str
    defects: dict[str, tuple[Defect, ...]]
    """Each known defect, with its parts in different files."""


def git(folder: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", folder, *_IDENTITY, *arguments], capture_output=True)
    if done.returncode:
        raise Unavailable(done.stderr.decode(errors="replace").strip().partition("\n")[0])
    return os.fsdecode(done.stdout).strip()


def find_checkout(case: Case, checkouts: Path) -> Path | None:
    names = case.repository, case.repository.partition("/")[2]
    return next((checkouts / name for name in names if (checkouts / name).is_dir()), None)


def rebuild(case: Case, checkout: Path, scratch: Path) -> Rebuilt:
    git(scratch, "init", "--quiet", "--template=", "--initial-branch=main")
    objects = git(checkout, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    (scratch / ".git" / "objects" / "info" / "alternates").write_text(f"{objects}\n")
    base, head = (_commit(scratch, rev) for rev in (case.base, case.head))
    if case.undo:
        return _undone(scratch, base, head, case.undo)
    # Guidelines and settings come from the default branch, which must not show the future.
    git(scratch, "update-ref", "refs/heads/main", base)
    return Rebuilt(base, head, {f"d{n}": (each,) for n, each in enumerate(case.defects, 1)})


def _commit(scratch: Path, rev: str) -> str:
    try:
        return git(scratch, "rev-parse", "--verify", "--end-of-options", f"{rev}^{{commit}}")
    except Unavailable:
        raise Unavailable(f"the checkout lacks commit {rev[:12]}") from None


def _undone(scratch: Path, fixed: str, buggy: str, paths: tuple[str, ...]) -> Rebuilt:
    """The fix taken back, from a base without the test that came with it and gives it away."""
    git(scratch, "read-tree", buggy)
    git(scratch, "reset", "--quiet", fixed, "--", *paths)
    base = git(scratch, "commit-tree", "--no-gpg-sign", "-m", "Base", git(scratch, "write-tree"))
    tree = f"{buggy}^{{tree}}"
    head = git(scratch, "commit-tree", "--no-gpg-sign", "-m", "Change", "-p", base, tree)
    git(scratch, "update-ref", "refs/heads/main", base)
    parts = []
    for path in paths:
        diff = ("diff-tree", "-p", "--no-ext-diff")
        hunks = _HUNK.findall(git(scratch, *diff, "-U0", base, head, "--", path))
        spans = tuple((int(at), int(at) + max(int(count or 1) - 1, 0)) for at, count in hunks)
        if spans:
            parts.append(Defect(path, spans, git(scratch, *diff, head, base, "--", path)))
    if not parts:
        raise Unavailable("the fix changes none of the files in its patch")
    return Rebuilt(base, head, {"d1": tuple(parts)})
