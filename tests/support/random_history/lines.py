"""The lines in a commit, and those that merging would change."""

import functools
import re
from dataclasses import dataclass

DEFECT = re.compile(r"unsafe_\d+")


@functools.lru_cache(256)
def files_at(git, tree):
    """Each file's lines, by path."""
    files = {}
    for row in git.run("grep", "-z", "-e", "", tree, ok=(0, 1)).splitlines():
        path, text = row.removeprefix(f"{tree}:").split("\0")
        files[path] = (*files.get(path, ()), text)
    return files


def paths_by_line(git, tree):
    return {text: path for path, lines in files_at(git, tree).items() for text in lines}


def defects_in(lines):
    return set(DEFECT.findall("\n".join(lines)))


@dataclass(frozen=True)
class Merge:
    """The path of each line on the base branch, before and after merging."""

    before: dict
    after: dict

    @property
    def added(self):
        return {text: path for text, path in self.after.items() if text not in self.before}

    @property
    def removed(self):
        return {text: path for text, path in self.before.items() if text not in self.after}


def merge_of(pull, head=None):
    """None if it conflicts, since GitHub would then not merge it."""
    return _merge(pull.repo.git, pull.repo.branches[pull.base], head or pull.head)


@functools.lru_cache(256)
def _merge(git, tip, head):
    tree, *conflicts = git.run("merge-tree", "--write-tree", tip, head, ok=(0, 1)).splitlines()
    return None if conflicts else Merge(paths_by_line(git, tip), paths_by_line(git, tree))
