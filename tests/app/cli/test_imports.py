"""The quick commands stay quick by what they leave unloaded."""

import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.support.repos import LocalRepo
from tests.support.server import outside_environment
from tests.support.status import environment
from tests.support.thread import BODY

SERVER = {"aiohttp", "gidgethub", "prometheus_client", "app.web", "app.jobs", "app.runtime"}
DATABASE = {"sqlalchemy", "dbos", "alembic", "psycopg", "sqlite3", "app.store"}
MODEL = {"pydantic_ai", "openai", "anthropic", "google.genai", "reviewers.llm"}
LISTING_MODULES = """
import atexit, sys, ally
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
ally.main()
"""


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--help"], "Commands:"),
        (["--version"], f"ally {version('ally-review')}\n"),
        (["review", "--help"], "--estimate"),
        (["check", "--body", "-", "--base", "main"], "The description is complete."),
    ],
)
def test_no_server_database_or_model_code_is_loaded(tmp_path, arguments, said):
    checkout = LocalRepo(tmp_path)
    checkout.commit({"a.py": "x = 1\n"})
    checkout.write({"a.py": "x = 2\n"})
    done = subprocess.run(
        [sys.executable, "-c", LISTING_MODULES, *arguments],
        input=BODY,
        cwd=tmp_path,
        env=outside_environment() | {"ALLY_MODEL": "openai-chat:stub"},
        capture_output=True,
        text=True,
    )
    loaded = set(done.stderr.split())
    assert said in done.stdout and "app.cli" in loaded
    assert not loaded & (SERVER | DATABASE | MODEL)


def test_nor_for_a_status(github):
    command = [
        sys.executable,
        "-c",
        LISTING_MODULES,
        "status",
        github.create_repo().open_pull().url,
    ]
    done = subprocess.run(command, env=environment(github), capture_output=True, text=True)
    assert done.returncode == 3
    assert not set(done.stderr.split()) & (SERVER | DATABASE | MODEL | {"cryptography", "mcp"})
