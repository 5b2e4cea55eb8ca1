"""Real changes from a checkout: the base lacks the latest change to each source file."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

from tests.support.github.git import ENV, Readers

_SOURCE = ("*.py", "*.ts", "*.tsx")
Files = dict[str, bytes]


class Sample:
    """The checkout is only read, and nothing in it is run."""

    def __init__(self, checkout: Path) -> None:
        self.name = checkout.resolve().name.removesuffix(".git")
        self._checkout = checkout
        git_dir = self._git("rev-parse", "--absolute-git-dir").strip()
        with closing(Readers()) as readers:

            def contents(blobs: dict[str, str]) -> Files:
                found = {path: readers.read(git_dir, blob) for path, blob in blobs.items()}
                return {path: blob[2] for path, blob in found.items() if blob}

            tip = self._tip()
            self.head, self.earlier = contents(tip), contents(self._earlier(tip))
        if not self.earlier:
            sys.exit(f"The history of {checkout} changes no Python or TypeScript file.")

    def base(self, count: int) -> Files:
        """The tree without `change(count)`."""
        return self.head | {path: self.earlier[path] for path in self.change(count)}

    def change(self, count: int) -> Files:
        """Files from all over the tree."""
        paths = sorted(self.earlier)
        if count > len(paths):
            sys.exit(f"{self.name} has changed {len(paths)} source files, and {count} are needed.")
        chosen = (paths[step * len(paths) // count] for step in range(count))
        return {path: self.head[path] for path in chosen}

    def description(self, characters: int) -> str:
        """The repository's template, if it has one, and then its latest commit messages."""
        named = (path for path in self.head if path.lower().endswith("pull_request_template.md"))
        template = self.head.get(next(named, ""), b"").decode()
        return f"{template}\n{self._git('log', '-1000', '--format=%B')}"[:characters]

    def _tip(self) -> dict[str, str]:
        records = self._git("ls-tree", "-rz", "--full-tree", "HEAD").split("\0")
        files = (record.split("\t", 1) for record in records if record.startswith("100"))
        return {path: details.split()[2] for details, path in files}

    def _earlier(self, tip: dict[str, str]) -> dict[str, str]:
        """What each file was, before the commit that made it what it is."""
        log = ("log", "--first-parent", "--format=", "--raw", "-z", "--no-abbrev", "--no-renames")
        fields = self._git(*log, "--diff-filter=M", "--", *_SOURCE).split("\0")
        earlier: dict[str, str] = {}
        for details, path in zip(fields[:-1:2], fields[1::2], strict=True):
            old, new = details.split()[2:4]
            if old != new == tip.get(path):
                earlier.setdefault(path, old)
        return earlier

    def _git(self, *arguments: str) -> str:
        command = ["git", "-C", self._checkout, *arguments]
        done = subprocess.run(command, env=ENV, capture_output=True, text=True, errors="replace")
        if done.returncode:
            sys.exit(f"{self._checkout}: {done.stderr.strip()}")
        return done.stdout
