"""`ally init --agent`: adds Ally's loop to the files that coding agents read."""

from collections.abc import Iterator
from pathlib import Path

from templates import phrase

_WORDS = "agents.md"
_SHARED = "AGENTS.md"
# Their agents may not read the shared file.
_OWN = ("CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")


def add_instructions(root: Path) -> Iterator[str]:
    """Only appends, and only once. Yields a line of output for each file."""
    for name in (_SHARED, *(it for it in _OWN if (root / it).is_file())):
        yield phrase(_WORDS, _append(root, root / name), name=name)


def _append(root: Path, file: Path) -> str:
    if not file.resolve().is_relative_to(root):
        return "outside"
    before = file.read_bytes() if file.exists() else b""
    if b"ally status" in before or f"@{_SHARED}".encode() in before.split():
        return "has_instructions"
    newline = b"\r\n" if b"\r\n" in before else b"\n"
    gap = b"" if not before else newline if before.endswith(b"\n") else newline * 2
    with file.open("ab") as opened:
        opened.write(gap + f"{phrase(_WORDS, 'instructions')}\n".encode().replace(b"\n", newline))
    return "added"
