import os
import shutil


def test_keys_ignored_names_and_a_providers_escapes_go_nowhere(ally, local, model, tmp_path):
    local.commit({".github/ally.yml": "review:\n  ignore: [vault/]\n"})
    local.write({"a.py": "x = 1\n", "vault/plan.py": "x = 1\n"})
    spy, seen = tmp_path / "git", tmp_path / "environments"
    spy.write_text(f'#!/bin/sh\nenv >> "{seen}"\nexec "{shutil.which("git")}" "$@"\n')
    spy.chmod(0o755)
    model.fail(400, message="\x1b[2J")
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    result = ally.spawn(PATH=path, ALLY_PRIVATE_KEY="app-key", **model.env)
    assert (result.status, result.err) == (2, "")
    assert "1 ignored" in result.out
    assert "vault" not in result.out and "\x1b" not in result.out
    assert "app-key" not in seen.read_text() and "stub-model-key" not in seen.read_text()
