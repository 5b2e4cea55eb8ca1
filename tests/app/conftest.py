import pytest

from tests.support.thread import BODY


@pytest.fixture
def open_pull(github):
    """Opens a pull request with a fair description, in a repository made on first use."""

    def open_pull(files=None, *, settings=None, base_files=None, **details):
        if "org/widgets" not in github.repos:
            start = {"app.py": "def run():\n    return 1\n"} | (base_files or {})
            github.create_repo(files=start | ({".github/ally.yml": settings} if settings else {}))
        files = files or {"new.py": "value = 1\n"}
        return github.repos["org/widgets"].open_pull(files, **{"body": BODY} | details)

    return open_pull


@pytest.fixture
def reviewer(start_ally, model):
    """A server with the scripted model."""
    return start_ally(**model.env)
