"""Globs that would fail, or would quietly match nothing."""

import re

from pathspec import GitIgnoreSpec

KEYS = ("review.ignore", "review.paths[].match", "review.exempt.base_branches")

# Each is named after its wording in templates/config/mistakes.md.
HABITS = {
    "glob_braces": re.compile(r"\{[^{},]*,[^{}]*\}"),
    "glob_commas": re.compile(r", |,\*|/,"),
    "glob_backslash": re.compile(r"\\\w|\\\*\*"),
    "glob_relative": re.compile(r"^!?\.\.?/"),
}


def flaw(glob: str) -> str | None:
    for name, habit in HABITS.items():
        if habit.search(glob):
            return name
    try:
        patterns = GitIgnoreSpec.from_lines([glob]).patterns
    except (ValueError, re.error):
        return "glob_invalid"
    return None if any(pattern.include is not None for pattern in patterns) else "glob_invalid"
