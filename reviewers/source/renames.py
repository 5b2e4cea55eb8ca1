"""Renames into an ignored path."""

from dataclasses import replace

from reviewers.source.scope import is_ignored
from reviewers.types.change import FileChange
from reviewers.types.settings import ReviewRules


def split_ignored(file: FileChange, rules: ReviewRules) -> list[FileChange]:
    """Such a file counts as deleted, so that nothing at the ignored path reaches a model."""
    old = file.old_path
    if old == file.path or not is_ignored(rules, file.path) or is_ignored(rules, old):
        return [file]
    file = replace(file, hunks=())
    return [
        replace(file, path=old, status="deleted", new_blob=None, new_size=0, new_link=None),
        replace(file, old_path=file.path, status="added", old_blob=None, old_size=0, old_link=None),
    ]
