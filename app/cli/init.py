"""The files that `ally init` writes: settings, a template, workflows, and agents' instructions."""

from collections.abc import Iterator
from pathlib import Path

import templates
from app.config.load import FOLDER, NAMES, load, settings_files
from app.config.write import starter
from templates import phrase

STARTERS = templates.FOLDER / "starter"
_TEMPLATE = "pull_request_template.md"
_STRICT = "strict.yml"
WORKFLOW = "ally-workflow.yml"
RELAY = "ally-relay.yml"


_WORDS = "agents.md"
_SHARED = "AGENTS.md"
# Their agents may not read the shared file.
_OWN = ("CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")


def scaffold(root: Path, *, template: bool, action: bool) -> Iterator[str]:
    """Create `ally init`'s files, replacing none. Yields a line of output for each."""
    own_template = _pull_request_template(root)
    # The strict settings name the starter template's sections, and fit no other.
    strict = (STARTERS / _STRICT).read_bytes() if template and not own_template else b""
    own_settings = next(iter(settings_files(root)), None)
    chosen = load({_STRICT: strict}).settings.model_dump(mode="json", exclude_unset=True)
    yield _write(root, own_settings or root / FOLDER / NAMES[0], starter(chosen).encode())
    if template:
        target = own_template or root / FOLDER / _TEMPLATE
        yield _write(root, target, (STARTERS / _TEMPLATE).read_bytes())
    if action:
        target = root / FOLDER / "workflows" / NAMES[0]
        yield _write(root, target, (STARTERS / WORKFLOW).read_bytes())
        yield _write(root, target.with_name(RELAY), (STARTERS / RELAY).read_bytes())
    if strict and own_settings:
        yield phrase("config/init.txt", "add_strict", settings=strict.decode())
    yield phrase("config/init.txt", "next_step")


def _pull_request_template(root: Path) -> Path | None:
    """One that GitHub would use, file or folder, whatever its letter case."""
    names = (path for folder in (FOLDER, "", "docs") for path in (root / folder).glob("*"))
    return next((path for path in names if path.stem.lower() == Path(_TEMPLATE).stem), None)


def _write(root: Path, target: Path, content: bytes) -> str:
    name = target.relative_to(root).as_posix()
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with target.open("xb") as file:
            file.write(content)
    except FileExistsError:
        return phrase("config/init.txt", "kept", name=name)
    return phrase("config/init.txt", "wrote", name=name)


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
