"""The files that `ally init` puts in a checkout. It never replaces one."""

from collections.abc import Iterator
from pathlib import Path

import templates
from app.config.load import FOLDER, NAMES, load, settings_files
from app.config.write import starter

STARTERS = templates.FOLDER / "starter"
TEMPLATE = "pull_request_template.md"
STRICT = "strict.yml"
WORKFLOW = "ally-workflow.yml"


def scaffold(root: Path, *, template: bool, action: bool) -> Iterator[str]:
    """Yields a line for each thing done or left alone."""
    own_template = _pull_request_template(root)
    # The strict settings name the starter template's sections, and fit no other.
    strict = (STARTERS / STRICT).read_bytes() if template and not own_template else b""
    own_settings = next(iter(settings_files(root)), None)
    chosen = load({STRICT: strict}).settings.model_dump(mode="json", exclude_unset=True)
    yield _write(root, own_settings or root / FOLDER / NAMES[0], starter(chosen).encode())
    if template:
        target = own_template or root / FOLDER / TEMPLATE
        yield _write(root, target, (STARTERS / TEMPLATE).read_bytes())
    if action:
        target = root / FOLDER / "workflows" / NAMES[0]
        yield _write(root, target, (STARTERS / WORKFLOW).read_bytes())
    if strict and own_settings:
        yield templates.phrase("config/init.txt", "add_strict", settings=strict.decode())
    yield templates.phrase("config/init.txt", "next_step")


def _pull_request_template(root: Path) -> Path | None:
    """One that GitHub would use, file or folder, whatever its letter case."""
    names = (path for folder in (FOLDER, "", "docs") for path in (root / folder).glob("*"))
    return next((path for path in names if path.stem.lower() == Path(TEMPLATE).stem), None)


def _write(root: Path, target: Path, content: bytes) -> str:
    name = target.relative_to(root).as_posix()
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with target.open("xb") as file:
            file.write(content)
    except FileExistsError:
        return templates.phrase("config/init.txt", "kept", name=name)
    return templates.phrase("config/init.txt", "wrote", name=name)
