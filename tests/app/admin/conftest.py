import pytest
from typer.testing import CliRunner

from app.cli import cli


@pytest.fixture
def run(database, database_env, tmp_path):
    """The `ally` command, on the test's database."""
    env = {"ALLY_DATA_DIR": str(tmp_path / "data"), "DATABASE_URL": None, "ALLY_CONCURRENCY": None}
    env["ALLY_NO_ENV_FILE"] = "1"
    return lambda *words: CliRunner().invoke(cli, list(map(str, words)), env=env | database_env)
