"""A pull request's diff as GitHub shows it, and the lines that can take a comment."""

import difflib
import functools
import re
from dataclasses import dataclass

STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}
HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


@dataclass
class FileDiff:
    path: str
    previous_path: str
    status: str
    blob: str
    patch: str

    @property
    def additions(self):
        return self.patch.count("\n+")

    @property
    def deletions(self):
        return self.patch.count("\n-")

    @functools.cached_property
    def anchors(self):
        """(side, line) -> (position of its hunk's header, its own position)."""
        anchors = {}
        for position, text in enumerate(self.patch.split("\n")):
            if header := HUNK.match(text):
                hunk, old, new = position, int(header[1]), int(header[2])
            if text.startswith((" ", "-")):
                anchors["LEFT", old] = hunk, position
                old += 1
            if text.startswith((" ", "+")):
                anchors["RIGHT", new] = hunk, position
                new += 1
        return anchors


def parse_diff(output):
    """Read the output of `git diff --raw --patch -z`."""
    raw, _, patches = output.partition("\0\0")
    fields = iter(raw.split("\0") if raw else [])
    sections = iter(patches.split("\ndiff --git "))
    files = []
    for header in fields:
        _, _, old_blob, new_blob, (letter, *_) = header.split()
        previous = next(fields)
        path = next(fields) if letter == "R" else previous
        if letter == "T":  # git shows a change of type as a removal and an addition
            next(sections)
        _, marker, hunks = next(sections).partition("\n@@")
        patch = (marker + hunks).strip("\n")
        blob = old_blob if letter == "D" else new_blob
        files.append(FileDiff(path, previous, STATUSES[letter], blob, patch))
    return files


def follow_line(before, after, line):
    """Where a line went between two versions of a file; None if it was changed."""
    matcher = difflib.SequenceMatcher(None, before.split(b"\n"), after.split(b"\n"))
    for old, new, size in matcher.get_matching_blocks():
        if old < line <= old + size:
            return line - old + new
    return None
