"""Pull requests of real code: the base lacks parts of each file, and a change puts them back."""

import ast
import random
import re
import subprocess
import warnings
from dataclasses import dataclass
from pathlib import Path

from tests.support.github.git import ENV

_NOT_SOURCE = {"site-packages", "test", "tests", "idle_test", "node_modules"}
# A bot may rightly leave these unread.
_GENERATED = re.compile(r"generated|do not edit", re.IGNORECASE)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(frozen=True)
class Edit:
    path: str
    before: str
    after: str
    sign: str
    """An added line. A prompt that holds it has this file's change."""


class Code:
    """The Python files of `source`, as one packed commit in the git repository `folder`."""

    def __init__(self, source: Path, folder: Path) -> None:
        self.folder = folder
        self.edits: list[Edit] = []
        self.files = self.characters = 0
        for path, text in _sources(source):
            if edit := _edit(path, text):
                self.edits.append(edit)
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(edit.before if edit else text)
            self.files += 1
            self.characters += len(text)
        git = ["git", "-c", "user.name=maintainer", "-c", "user.email=maintainer@example.test"]
        for command in ("init -qb main", "add --force .", "commit -qm Start", "repack -adbq"):
            subprocess.run([*git, *command.split()], cwd=folder, env=ENV, check=True)

    def choose(self, count: int, seed: str) -> list[Edit]:
        return random.Random(seed).sample(self.edits, count)


def one_line_more(edit: Edit) -> Edit:
    sign = "REVISION = 2"
    return Edit(edit.path, edit.after, f"{edit.after.rstrip()}\n{sign}\n", sign)


def _sources(source: Path):
    for file in sorted(source.rglob("*.py")):
        path = file.relative_to(source)
        if not any(part in _NOT_SOURCE or part.startswith(".") for part in path.parts):
            yield path.as_posix(), file.read_text(errors="replace")


def _edit(path: str, text: str) -> Edit | None:
    """Every change adds a statement. Half also rename a local, and a third add a function."""
    if _GENERATED.search(text[:1000]) or (tree := _parsed(text)) is None:
        return None
    chance, lines = random.Random(path), text.split("\n")
    functions = [node for node in ast.walk(tree) if isinstance(node, _FUNCTIONS)]
    statements = [it for function in functions for it in function.body[1:] if _fits(it, 2, 12)]
    if not statements:
        return None
    added = _rows(chance.choice(statements))
    sign = max((lines[row].strip() for row in added), key=len)
    if chance.random() < 1 / 2:
        _rename_a_local(chance.choice(functions), lines, chance)
    short = [it for it in functions if _fits(it, 3, 25) and not it.decorator_list]
    if short and chance.random() < 1 / 3:
        added |= _rows(chance.choice(short))
    before = "\n".join(line for row, line in enumerate(lines) if row not in added)
    return Edit(path, before, text, sign) if _parsed(before) and sign not in before else None


def _rename_a_local(function: ast.AST, lines: list[str], chance: random.Random) -> None:
    names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
    arguments = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
    if assigned := sorted({it.id for it in names if isinstance(it.ctx, ast.Store)} - arguments):
        chosen = chance.choice(assigned)
        uses = sorted((it.lineno - 1, it.col_offset) for it in names if it.id == chosen)
        for row, column in reversed(uses):
            lines[row] = f"{lines[row][:column]}the_{lines[row][column:]}"


def _rows(node: ast.stmt) -> set[int]:
    return set(range(node.lineno - 1, node.end_lineno))


def _fits(node: ast.stmt, least: int, most: int) -> bool:
    return least <= node.end_lineno - node.lineno + 1 <= most


def _parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return None
