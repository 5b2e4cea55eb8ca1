"""Secrets in the commits of a branch."""

from tests.support.credentials import github_token


def key(seed, comment=""):
    return f"KEY = '{github_token(seed)}'{comment}\n"


def test_a_token_that_a_later_commit_removed_is_found(local, ally):
    local.commit({"app.py": "x = 1\n"})
    local.branch("topic")
    waiver = "  # pragma: allowlist secret"
    local.commit({"a b.py": key(0), "tests/test_a.py": key(1), "c.py": key(2, waiver)})
    local.commit({"a b.py": "KEY = ''\n", "tests/test_a.py": None, "c.py": None, "d.py": key(3)})
    local.commit({"d.py": key(3, waiver)})
    local.checkout("main")
    local.commit({"theirs.py": key(4)})
    local.checkout("topic")
    local.git("merge", "--no-commit", "main")
    local.commit({"merged.py": key(5)})
    local.commit({"merged.py": None, "theirs.py": "KEY = ''\n"})

    found = ally.json("--base", "main").json["findings"]
    assert [(it["path"], it["severity"], bool(it["commit"])) for it in found] == [
        ("a b.py", "critical", True),
        ("merged.py", "critical", True),
        ("d.py", "suggestion", False),
    ]
    shown = ally("--base", "main")
    assert (shown.status, shown.out.count("KEY = '[REDACTED]'")) == (1, 3)
    assert "ghp_" not in shown.out + shown.err


def test_a_history_too_large_to_search_says_so(local, ally):
    local.commit({"app.py": "x = 1\n"})
    local.branch("topic")
    local.commit({f"notes/{number}.txt": str(number) for number in range(1_001)})
    local.git("rm", "-rq", "notes")
    local.commit({"app.py": "x = 2\n"})
    shown = ally("--base", "main")
    assert (shown.status, "only part of it was searched for secrets" in shown.out) == (1, True)


def test_a_removed_token_is_found_whatever_its_file_is_called(local, ally):
    local.commit({"app.py": "x = 1\n"})
    local.branch("topic")
    photo = b"\x89PNG\r\n\x1a\n" + bytes(5 * 1024 * 1024)
    local.commit({"c.png": key(0), "photo.png": photo, "vendor/a.py": key(1) + key(2)})
    # The second token stays in the vendored file, which is not searched at the head.
    local.commit({"c.png": None, "photo.png": None, "vendor/a.py": key(2), "go.mod": "module a\n"})

    report = ally.json("--base", "main").json
    assert report["skipped"] == [{"path": "vendor/a.py", "reason": "vendored"}]
    assert [(it["path"], it["line"], it["severity"]) for it in report["findings"]] == [
        ("c.png", 1, "critical"),
        ("vendor/a.py", 1, "critical"),
    ]
    assert [it["state"] for it in report["lenses"]] == ["ran"]


def test_a_removed_token_is_found_behind_many_commits(local, ally):
    local.commit({"app.py": "x = 1\n"})
    local.branch("topic")
    local.commit({"a.py": key(0)})
    local.commit({"a.py": None, "app.py": "x = 2\n"})
    empty = "commit refs/heads/topic\ncommitter A <a@example.com> 0 +0000\ndata 0\n"
    local.git("fast-import", stdin=f"{empty}from {local.head}\n" + empty * 600)
    assert [it["path"] for it in ally.json("--base", "main").json["findings"]] == ["a.py"]
