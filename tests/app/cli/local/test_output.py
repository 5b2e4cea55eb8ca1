import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest

from tests.support.model import StubModel

BAD = "def total(items):\n    return sum(itmes)\n"


@pytest.fixture
def model():
    with StubModel() as stub:
        yield stub


@pytest.fixture(autouse=True)
def history(local):
    local.commit({"README.md": "Hello\n"})


def test_piped_text_shows_the_code_without_secrets_or_control_characters(local, ally):
    secret = "ghp_" + "a8Kq2LmZ9xW4vB7nC1dF5gH3jT6yU0pRsE2i"
    local.write({"a\x1b[2J.py": f"# \x1b]0;title\x07 \u202e\n{BAD}TOKEN = '{secret}'\n"})

    result = ally()

    assert "a\\x1b[2J.py:3 [ruff/F821]" in result.out
    assert "  > 3 |     return sum(itmes)\n" in result.out
    assert "    1 | # \\x1b]0;title\\x07 \\u202e\n" in result.out
    assert "set ALLY_MODEL" in result.out
    assert result.out.replace("\n", "").isprintable()
    assert secret not in result.out


def test_a_terminal_gets_progress_and_colour(local, ally):
    local.write({"a.py": BAD})
    screen, device = pty.openpty()
    env = ally.env | {"TERM": "xterm"}
    with subprocess.Popen(ally.command, cwd=local.path, env=env, stdout=device, stderr=device):
        os.close(device)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 65536):
                shown += chunk
    os.close(screen)

    assert b"analyzers" in shown.partition(b"Ally: the working tree")[0]
    assert b"\x1b[31m\x1b[1mBlocked: 1 blocking finding." in shown


def test_sarif(local, ally):
    local.write({"my dir/é.py": BAD})

    log = ally("--format", "sarif").json

    [run] = log["runs"]
    [result] = run["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (log["version"], result["level"]) == ("2.1.0", "error")
    assert result["ruleId"] == run["tool"]["driver"]["rules"][0]["id"] == "ruff/F821"
    assert place["artifactLocation"]["uri"] == "my%20dir/%C3%A9.py"
    assert place["region"] == {"startLine": 2, "endLine": 2}


def test_markdown_is_the_report_that_a_pull_request_gets(local, ally):
    local.branch("topic")
    head = local.commit({"a.py": BAD})
    assert f"Reviewed head: {head}\n" in ally("--format", "markdown").out


def test_no_change_is_no_failure(ally):
    result = ally()
    assert (result.status, result.out.splitlines()[-1]) == (
        0,
        "Nothing to review: nothing has changed.",
    )


def test_a_model_reads_the_change_and_the_focus(local, ally, model):
    local.write({"a.py": "def mean(items):\n    return sum(items) / len(items)\n"})
    model.finds("len(items)", message="An empty list divides by zero.", remedy="Check for it.")
    model.answers("It is not.", evidence="len(items)", question="Is it safe?")
    env = model.env | {"ALLY_MODEL": "none"}

    result = ally("--model", model.env["ALLY_MODEL"], "--focus", "Is it safe?", **env)

    assert result.status == 1
    assert "Is it safe?" in model.requests[0].prompt
    for expected in ("A: It is not. (a.py:2)", "divides by zero", "Fix: Check for it."):
        assert expected in result.out


def test_every_place_and_the_reason_to_block_are_shown(local, ally, model):
    local.write({"a.py": "first = 1\n", "b.py": "second = 2\n"})
    model.finds("first", also_at=[{"path": "b.py", "line": 1, "quote": "second = 2"}])
    model.judges(why_blocking="Nobody can sign in.")

    assert "  Also at b.py:1\n  Why it blocks: Nobody can sign in.\n" in ally(**model.env).out
    [found] = ally.json(**model.env).json["findings"]
    assert found["also_at"] == [{"path": "b.py", "line": 1}]
    assert found["why_blocking"] == "Nobody can sign in."
    sarif = json.loads(ally("--format", "sarif", **model.env).out)
    assert len(sarif["runs"][0]["results"][0]["locations"]) == 2


def test_a_model_that_refuses_leaves_the_review_incomplete(local, ally, model):
    local.write({"a.py": "x = 1\n"})
    model.fail(401)

    result = ally(**model.env)

    assert result.status == 2
    assert "(MODEL_REFUSED)" in result.out
    assert "  - a.py\n" in result.out


def test_an_estimate_calls_no_model(local, ally, model):
    local.write({"a.py": BAD})

    result = ally.json("--estimate", **model.env)

    assert (result.status, model.requests) == (0, [])
    assert result.json["input_tokens"] > 100


@pytest.mark.parametrize("arguments", [["review"], ["check", "--body", "README.md"]])
def test_output_that_cannot_be_written_is_an_error_unless_its_reader_left(local, ally, arguments):
    def run(stdout):
        command = [ally.command[0], *arguments]
        return subprocess.run(
            command, cwd=local.path, env=ally.env, stdout=stdout, stderr=subprocess.PIPE
        )

    local.write({"README.md": "Explains how to install it, since nobody could find that out.\n"})
    with (local.path / "README.md").open("rb") as read_only:
        done = run(read_only)
    assert done.returncode == 2 and b"cannot be written" in done.stderr
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed_pipe:
        done = run(closed_pipe)
    assert (done.returncode, done.stderr) == (0, b"")
