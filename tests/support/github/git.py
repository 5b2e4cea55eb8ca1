"""The bare git repository behind a repository and its forks."""

import functools
import itertools
import math
import os
import subprocess
import threading
import time
from dataclasses import dataclass

from .diff import parse_diff

ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "LC_ALL": "C",
}
CONFIG = """\
[core]
repositoryformatversion = 0
bare = true
fsync = none
[fastimport]
unpackLimit = 0
[uploadpack]
allowFilter = true
allowAnySHA1InWant = true
hideRefs = refs/namespaces
"""
OPEN_READERS = 16
_serial = itertools.count(1)


@dataclass(frozen=True)
class Symlink:
    """A value in `files` that makes a symbolic link."""

    target: str


@dataclass(frozen=True)
class Submodule:
    """A value in `files` that points to another repository's commit."""

    commit: str


@dataclass(frozen=True)
class Commit:
    sha: str
    tree: str
    parents: list
    author: str
    time: int
    message: str


class Readers:
    """A few long-lived `git cat-file` processes, shared by all repositories."""

    def __init__(self):
        self._lock = threading.Lock()
        self._open = {}

    def read(self, folder, name):
        """(id, type, content) of an object, or None."""
        if "\n" in name:
            return None
        with self._lock:
            process = self._open[folder] = self._open.pop(folder, None) or self._start(folder)
            process.stdin.write(name.encode() + b"\n")
            process.stdin.flush()
            header = process.stdout.readline().decode().split()
            if not header[-1].isdigit():
                return None
            return header[0], header[1], process.stdout.read(int(header[2]) + 1)[:-1]

    def _start(self, folder):
        if len(self._open) >= OPEN_READERS:
            self._open.pop(next(iter(self._open))).communicate()
        command = ["git", "--git-dir", folder, "cat-file", "--batch"]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ENV)

    def close(self):
        with self._lock:
            while self._open:
                self._open.popitem()[1].communicate()


class GitStore:
    def __init__(self, folder, readers, source=None):
        self.folder = folder
        self.writing = threading.RLock()
        self._readers = readers
        self.diff = functools.lru_cache(256)(self._diff)
        self.log = functools.lru_cache(256)(self._log)
        if source:
            clone = ["git", "clone", "--quiet", "--bare", "--template=", source, folder]
            subprocess.run(clone, check=True, env=ENV)
        else:
            (folder / "objects").mkdir(parents=True)
            (folder / "refs").mkdir()
        (folder / "config").write_text(CONFIG)

    def run(self, *args, stdin=b"", ok=(0,)):
        command = ["git", "--git-dir", self.folder, *args]
        done = subprocess.run(command, input=stdin, capture_output=True, env=ENV)
        if done.returncode not in ok:
            raise RuntimeError(f"git {' '.join(args)}: {done.stderr.decode()}")
        return done.stdout.decode(errors="replace")

    def size_kb(self):
        return math.ceil(sum(f.stat().st_size for f in self.folder.glob("objects/*/*")) / 1024)

    def set_ref(self, name, value):
        path, draft = self.folder / name, self.folder / f"ref-{next(_serial)}"
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(value + "\n")
        draft.replace(path)

    def read(self, name):
        return self._readers.read(self.folder, name)

    def entries(self, tree):
        """(mode, name, id) of each entry in a tree."""
        data, start = self.read(tree)[2], 0
        while start < len(data):
            end = data.index(b"\0", start)
            mode, name = data[start:end].decode(errors="replace").split(" ", 1)
            start = end + 21
            yield mode, name, data[end + 1 : start].hex()

    def commit(self, parents, files, message, author, tree=None):
        """Write one commit, on no branch. Its committer's address makes each one unique."""
        when = f"{int(time.time())} +0000"
        lines = [
            b"commit refs/scratch\nmark :1",
            f"author {author} <{author}@example.test> {when}".encode(),
            f"committer {author} <commit-{next(_serial)}@example.test> {when}".encode(),
            _data(message),
            *(f"{'merge' if n else 'from'} {sha}".encode() for n, sha in enumerate(parents)),
            *([f'M 040000 {tree} ""'.encode()] if tree else []),
            *(_file_command(path, content) for path, content in files.items()),
            b"\nget-mark :1\nreset refs/scratch\n",
        ]
        return self.run("fast-import", "--quiet", stdin=b"\n".join(lines)).strip()

    def merged_tree(self, ours, theirs, resolved=()):
        output = self.run(
            "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs,
            ok=(0, 1),
        )  # fmt: skip
        tree, *conflicts = output.rstrip("\0").split("\0")
        if unresolved := set(conflicts) - set(resolved):
            raise ValueError(f"conflicts: pass the resolved content of {sorted(unresolved)}")
        return tree

    def merge_base(self, one, other):
        return self.run("merge-base", one, other).strip()

    def contains(self, tip, commit):
        is_parent = f"\nparent {commit}\n".encode() in self.read(tip)[2]
        return is_parent or not self.run("rev-list", "-1", f"{tip}..{commit}")

    def show(self, sha):
        headers, _, message = self.read(sha)[2].decode(errors="replace").partition("\n\n")
        fields = [line.partition(" ")[::2] for line in headers.split("\n")]
        named = dict(fields)
        return Commit(
            sha=sha,
            tree=named["tree"],
            parents=[value for name, value in fields if name == "parent"],
            author=named["author"].partition(" <")[0],
            time=int(named["committer"].split()[-2]),
            message=message.rstrip("\n"),
        )

    def _diff(self, base, head):
        if base == head:
            return []
        options = ["--raw", "--patch", "-z", "--no-abbrev", "--find-renames"]
        return parse_diff(self.run("diff", *options, f"{base}...{head}"))

    def _log(self, base, head):
        return self.run("rev-list", "--reverse", "--topo-order", f"{base}..{head}").split()


def _data(content):
    content = content.encode() if isinstance(content, str) else content
    return b"data %d\n%s" % (len(content), content)


def _file_command(path, content):
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    name = os.fsencode(f'"{escaped}"')
    if content is None:
        return b"D " + name
    if isinstance(content, Symlink):
        return b"M 120000 inline %s\n%s" % (name, _data(content.target))
    if isinstance(content, Submodule):
        return b"M 160000 %s %s" % (content.commit.encode(), name)
    return b"M 100644 inline %s\n%s" % (name, _data(content))
