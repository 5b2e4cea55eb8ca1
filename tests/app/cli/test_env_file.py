import os
import subprocess
from unittest import mock

import pytest
from typer.testing import CliRunner

from app.cli import cli
from tests.support.server import ALLY, outside_environment

OPERATORS = {"serve", "worker", "doctor", "sweep", "backfill", "concurrency", "jobs"}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """What a command says with this `.env`, and the environment in which it then runs."""
    monkeypatch.chdir(tmp_path)

    def load(content, command="serve", **environment):
        (tmp_path / ".env").write_bytes(content if isinstance(content, bytes) else content.encode())
        with mock.patch.dict(os.environ, environment, clear=True):
            return CliRunner().invoke(cli, [command, "--help"]), dict(os.environ)

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_as_editors_save_it(load, encoding, newline):
    text = "export ALLY_A=1 # one\n\n# A key\nB='é\nb'\nC=\"a\\nb\"\nD=a#${B}\nBARE\nE=1\nE=2"
    _, found = load(text.replace("\n", newline).encode(encoding))
    assert found == {"ALLY_A": "1", "B": "é\nb", "C": "a\nb", "D": "a#${B}", "E": "2"}


def test_the_environment_wins_even_when_empty(load):
    ran, found = load("ALLY_A=file\nB=file\nC=same", ALLY_A="shell", B="", C="same")
    assert found == {"ALLY_A": "shell", "B": "", "C": "same"}
    assert "overrides its ALLY_A, B.\n" in ran.stderr


def test_only_an_operators_commands_read_it(load):
    commands = {it.name or it.callback.__name__ for it in cli.registered_commands} | {"jobs"}
    assert commands >= {"review", "check", "status", "mcp", "init", "action"}
    assert {name for name in commands if load("ALLY_A=1", name)[1]} == OPERATORS


def test_another_programs_file_is_left_alone(load):
    ran, found = load(b"DATABASE_URL=postgresql:///shop\nnot a setting \xe9\n")
    assert (ran.exit_code, found, "Ignored" in ran.stderr) == (0, {}, True)


def test_a_file_in_another_encoding_is_told_which_one_to_use(load):
    ran, found = load("ALLY_A=1".encode("utf-16"))
    assert (found, "UTF-8" in ran.stderr) == ({}, True)


def test_it_can_be_turned_off(load):
    assert "ALLY_A" not in load("ALLY_A=1", ALLY_NO_ENV_FILE="1")[1]


def test_a_virtual_environment_of_that_name_is_no_mistake(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").mkdir()
    ran = CliRunner().invoke(cli, ["serve", "--help"], env={"ALLY_NO_ENV_FILE": None})
    assert (ran.exit_code, ran.stderr) == (0, "")


@pytest.mark.parametrize(
    "line", ["ALLY_B='secret", "ALLY_B: secret", "ALLY_B=secret\0", "'B=secret'=1\nALLY_B=1"]
)
def test_a_bad_line_is_named_and_not_quoted(load, line):
    ran, found = load(f"A=1\n\n{line}\n")
    assert (ran.exit_code, found) == (2, {})
    assert "line 3:" in ran.stderr and "secret" not in ran.output


def test_doctor_signs_in_with_a_key_of_several_lines(github, tmp_path):
    settings = github.env | {"ALLY_DATA_DIR": tmp_path / "data"}
    text = "".join(f"export {name}='{value}'\n" for name, value in settings.items())
    (tmp_path / ".env").write_text(text, "utf-8-sig", newline="\r\n")
    env = outside_environment() | {"ALLY_NO_ENV_FILE": ""}
    ran = subprocess.run([ALLY, "doctor"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert "GitHub accepts the key" in ran.stdout, ran
