"""Real git repositories for tests, independent of the user's git configuration."""

import os
import subprocess
from pathlib import Path

GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "author",
    "GIT_AUTHOR_EMAIL": "author@example.com",
    "GIT_COMMITTER_NAME": "author",
    "GIT_COMMITTER_EMAIL": "author@example.com",
}


class Symlink(str):
    """As a file's content: a symbolic link to this target."""


def lfs_pointer(size):
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{size:064x}\nsize {size}\n"


class LocalRepo:
    """A checkout on `main`. Files map a path to text, bytes, a Symlink, or None to delete."""

    def __init__(self, path, branch="main"):
        self.path = Path(path)
        self.git_dir = self.path / ".git"
        self.path.mkdir(parents=True, exist_ok=True)
        if not self.git_dir.exists():
            self.git("init", "--quiet", "--template=", f"--initial-branch={branch}")

    def git(self, *arguments, stdin=None):
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
        done = subprocess.run(
            ["git", "-c", "maintenance.auto=false", "-c", "core.fsync=none", *arguments],
            cwd=self.path,
            env=inherited | GIT_ENV,
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
        )
        assert done.returncode == 0, (done.stderr or done.stdout).decode(errors="replace")
        return os.fsdecode(done.stdout).removesuffix("\n")

    def write(self, files):
        for name, content in files.items():
            path = self.path / os.fsdecode(name)
            if content is None or path.is_symlink() or isinstance(content, Symlink):
                path.unlink(missing_ok=content is not None)
            if content is None:
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Symlink):
                path.symlink_to(content)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files=None, message="Change"):
        """Write the files, commit everything in the checkout, and return the SHA."""
        self.write(files or {})
        self.git("add", "--all", "--force")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.head

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")

    def branch(self, name, start=None):
        """Make a branch and switch to it."""
        self.git("checkout", "--quiet", "-b", name, *([start] if start else []))

    def checkout(self, rev):
        self.git("checkout", "--quiet", rev)
