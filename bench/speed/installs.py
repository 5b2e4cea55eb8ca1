"""Each bot in a virtual environment of its own, made by the same Python and the same pip."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache" / "speed"
PEER = "pr-agent[github]==0.49.0"


def find_python(named: str | None) -> str:
    recent = "import sys; sys.exit(sys.version_info < (3, 12))"
    for name in [named] if named else [sys.executable, "python3.12", "python3.13", "python3"]:
        path = shutil.which(name)
        if path and not subprocess.run([path, "-c", recent], capture_output=True).returncode:
            return path
    sys.exit("PR-Agent needs Python 3.12 or later. Name one with --python.")


def install_peer(python: str) -> Path:
    return _environment("peer", python, PEER, [PEER])


def install_ally(python: str) -> Path:
    """The pinned dependencies are kept between runs. The wheel is built afresh."""
    pins = ROOT / "requirements.txt"
    home = _environment("ally", python, pins.read_text(), ["--requirement", pins])
    with TemporaryDirectory() as folder:
        build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
        subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
        (wheel,) = Path(folder).glob("*.whl")
        _pip(python, home, "--force-reinstall", "--no-deps", wheel)
    return home


def installed_mib(home: Path) -> float:
    files = (path for path in home.rglob("*") if path.is_file() and not path.is_symlink())
    return sum(path.stat().st_size for path in files) / 1024**2


def _environment(name: str, python: str, contents: str, arguments: list) -> Path:
    home = CACHE / name
    stamp, wanted = home / "stamp", f"{Path(python).resolve()}\n{contents}"
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing in {home} ...", file=sys.stderr)
        subprocess.run([python, "-m", "venv", "--clear", "--without-pip", home], check=True)
        _pip(python, home, *arguments)
        stamp.write_text(wanted)
    return home


def _pip(python: str, home: Path, *arguments: object) -> None:
    """Run from outside, so that pip itself is not counted. It writes bytecode for every module."""
    pip = [python, "-m", "pip", "--python", home / "bin" / "python", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--quiet", *arguments], check=True)
