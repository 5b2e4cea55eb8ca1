"""A case as two commits in a scratch repository. The user's clones are only read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.quality.cases import Case, Unavailable, find_clone, git
from bench.quality.datasets import annotations
from bench.quality.history import changed_lines, commits, is_source, merged

_merged = cache(merged)


@dataclass(frozen=True)
class Rebuilt:
    folder: Path
    base: str
    head: str
    title: str
    messages: list[str]
    known: list[str]
    """Each known defect, in words or as the patch that fixes it. Only the judge sees these."""

    @property
    def diff(self) -> str:
        return _diff(self.folder, self.base, self.head)


@contextmanager
def rebuild(case: Case, clones: Path) -> Iterator[Rebuilt]:
    clone = find_clone(clones, case.repository)
    with TemporaryDirectory(prefix="ally-quality-") as name:
        folder = Path(name)
        git(folder, "init", "--quiet", "--template=", "--initial-branch=change")
        objects = git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        (folder / ".git" / "objects" / "info" / "alternates").write_text(f"{objects}\n")
        base, head = (_commit(folder, rev) for rev in (case.base, case.head))
        if case.undo:
            base, head = _undone(folder, base, head, case.undo)
        base = git(folder, "merge-base", base, head)
        if not changed_lines(folder, base, head):
            raise Unavailable("it changes nothing")
        # Guidelines and settings come from the default branch, which must not show the future.
        git(folder, "update-ref", "refs/heads/main", base)
        git(folder, "update-ref", "refs/heads/change", head)
        messages = [commit.message for commit in commits(folder, "--reverse", f"{base}..{head}")]
        pull = _merged(clone).get(case.number)
        title = pull.title if pull else messages[0].partition("\n")[0]
        yield Rebuilt(folder, base, head, title, messages, _known(case, clones, folder, base, head))


def _commit(folder: Path, rev: str) -> str:
    try:
        return git(folder, "rev-parse", "--verify", "--end-of-options", f"{rev}^{{commit}}")
    except Unavailable:
        raise Unavailable(f"the clone lacks commit {rev[:12]}") from None


def _undone(folder: Path, fixed: str, buggy: str, paths: tuple[str, ...]) -> tuple[str, str]:
    """The fix taken back, without the test and the message that would give the defect away."""
    git(folder, "read-tree", buggy)
    git(folder, "reset", "--quiet", fixed, "--", *paths)
    commit = ("commit-tree", "--no-gpg-sign", "-m")
    base = git(folder, *commit, "Base", git(folder, "write-tree"))
    return base, git(folder, *commit, "Change", "-p", base, f"{buggy}^{{tree}}")


def _known(case: Case, clones: Path, folder: Path, base: str, head: str) -> list[str]:
    match case.kind:
        case "annotated":
            return annotations(clones, case)
        case "reverted":
            return [_diff(folder, head, base)]
        case "regression":
            (fix,) = commits(folder, "-1", _commit(folder, case.fix))
            sources = filter(is_source, changed_lines(folder, fix.parents[0], fix.sha))
            return [f"{fix.message}\n\n{_diff(folder, fix.parents[0], fix.sha, *sources)}"]
    return []


def _diff(folder: Path, old: str, new: str, *paths: str) -> str:
    return git(folder, "diff-tree", "-p", "-M", "-U8", "--no-ext-diff", old, new, "--", *paths)
