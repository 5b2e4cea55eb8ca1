"""Ally as users install it: from a wheel, away from this checkout."""

import json
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

from tests.support.repos import LocalRepo
from tests.support.server import ProcessServer, outside_environment
from tests.support.thread import conclusion

ROOT = Path(__file__).parents[1]
TRAP = "raise SystemExit('the code under review was run')\n"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def install(folder):
    """Dependencies are borrowed from the test environment, so nothing is downloaded."""
    run(
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "-t",
        "wheel",
        "-d",
        folder,
        cwd=ROOT,
        check=True,
    )
    (wheel,) = folder.glob("*.whl")
    venv.create(folder / "venv")
    pip = (sys.executable, "-m", "pip", "--python", folder / "venv/bin/python")
    run(*pip, "install", "--no-deps", "--no-index", "--no-compile", wheel, check=True)
    (packages,) = folder.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    for tool in ("ruff", "ty"):
        (folder / "venv/bin" / tool).symlink_to(Path(sys.executable).with_name(tool))
    return wheel, str(folder / "venv/bin/ally")


def test_the_wheel_works_beside_a_projects_own_app_folder(tmp_path, github):
    wheel, ally = install(tmp_path / "install")
    with zipfile.ZipFile(wheel) as archive:
        tops = {name.split("/")[0] for name in archive.namelist() if "dist-info" not in name}
    assert tops == {"ally"}

    project = tmp_path / "project"
    LocalRepo(project).commit(
        {f"{package}/__init__.py": TRAP for package in ("app", "reviewers", "templates")}
    )
    (project / "app/views.py").write_text("print(missing)\n")
    env = outside_environment() | {"PYTHONPATH": "."}
    reviewed = run(ally, "review", "--format", "json", cwd=project, env=env)
    assert reviewed.returncode == 1, reviewed.stderr
    assert [it["path"] for it in json.loads(reviewed.stdout)["findings"]] == ["app/views.py"]

    variables = {"PYTHONPATH": "."}
    with ProcessServer(github, tmp_path / "data", variables, program=ally, cwd=project) as server:
        pr = github.create_repo().open_pull({"app/views.py": "print(missing)\n"})
        server.settle()
    assert conclusion(pr) == "failure"


def test_heroku_runs_the_python_that_the_image_does():
    version = (ROOT / ".python-version").read_text().strip()
    assert f"FROM python:{version}-" in (ROOT / "Dockerfile").read_text()
