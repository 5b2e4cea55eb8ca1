"""Claims and opt-in rules, against a real checkout."""

import json

import pytest

from tests.support.repos import LocalRepo

RUST = "fn one() -> u8 {{ {} }}\n#[cfg(test)]\nmod tests {{ {} }}\n"
PYPROJECT = '[project]\nversion = "{}"\ndependencies = [{}]\n'


def package(version="1.0.0", **dependencies):
    return json.dumps({"version": version, "dependencies": dependencies})


@pytest.fixture
def repo(folder):
    repo = LocalRepo(folder)
    repo.commit(
        {
            "src/upload.py": "",
            "src/lib.rs": RUST.format(1, ""),
            "web/app/package.json": package(left="1"),
            "web/yarn.lock": "",
            "tools/Cargo.toml": "",
            "pyproject.toml": PYPROJECT.format(1, '"a", "b"'),
            "uv.lock": "",
        }
    )
    repo.git("switch", "--quiet", "--create", "topic")
    return repo


def kinds(result):
    return [advice["kind"] for advice in result["advice"]]


def test_ticked_claims_are_set_against_the_change(check, repo):
    body = "- [x] I added tests\n- [x] The docs have been updated"
    repo.commit({"src/upload.py": "RETRIES = 1\n"})
    result = check(body)
    assert result["ok"] and kinds(result) == ["tests-claim", "docs-claim"]
    repo.write({"tests/test_upload.py": "", "docs/upload.md": "Retries."})
    assert kinds(check(body)) == []


def test_hedged_or_unticked_boxes_claim_nothing(check, repo):
    repo.commit({"src/upload.py": "RETRIES = 1\n"})
    body = """
- [ ] I added tests
- [x] I added tests where applicable
- [x] ~~I updated the docs~~
- [x] I updated the docs: N/A
- [x] I ran the tests
- [x] I updated any relevant documentation
"""
    assert kinds(check(body)) == []


def test_a_named_head_must_be_the_head(check, repo):
    old = repo.commit({"src/upload.py": "RETRIES = 1\n"})
    body = f"All 30 tests passed on exact head `{old}`. It undoes commit 0123abc."
    assert kinds(check(body)) == []
    new = repo.commit({"src/upload.py": "RETRIES = 2\n"})
    assert check(body)["advice"] == [{"kind": "stale-head", "about": old, "detail": new}]
    assert kinds(check(f"{body}\n\nVerified again at head {new[:8]}.")) == []


def test_a_linked_worktree_has_a_head_too(check, repo, tmp_path, monkeypatch):
    repo.git("worktree", "add", "--quiet", str(tmp_path / "linked"))
    monkeypatch.chdir(tmp_path / "linked")
    assert kinds(check("Verified on exact head 0123abc")) == ["stale-head"]


def test_claims_are_not_checked_outside_a_checkout(check):
    assert kinds(check("- [x] I added tests\n\nVerified on exact head 0123abc")) == []


@pytest.mark.parametrize(
    ("files", "untested"),
    [
        ({"src/upload.py": "A = 1"}, "src/upload.py"),
        ({"src/lib.rs": RUST.format(2, "")}, "src/lib.rs"),
        ({"src/lib.rs": RUST.format(2, "#[test] fn two() {}")}, None),
        ({"src/upload.py": "A = 1", "src/upload_test.py": ""}, None),
        ({"src/upload.py": None, "README.md": "Gone."}, None),
    ],
)
def test_tests_with_source(problems, repo, files, untested):
    repo.commit(files)
    found = problems("Done.", settings={"rules": {"tests_with_source": True}})
    assert found == ([("no-tests", untested)] if untested else [])


@pytest.mark.parametrize(
    ("files", "stale"),
    [
        ({"web/app/package.json": package(left="2")}, "web/yarn.lock"),
        ({"web/app/package.json": package(left="2"), "web/yarn.lock": "2"}, None),
        ({"web/app/package.json": package("1.1.0", left="1")}, None),
        ({"pyproject.toml": PYPROJECT.format(1, '"a"')}, "uv.lock"),
        ({"pyproject.toml": PYPROJECT.format(1, '"b", "a"') + "[tool.ruff]\nfix = true"}, None),
        ({"tools/Cargo.toml": '[dependencies]\nserde = "1"'}, None),
    ],
)
def test_lockfile_with_manifest(check, repo, files, stale):
    repo.commit(files)
    result = check("Done.", settings={"rules": {"lockfile_with_manifest": True}})
    assert [problem["detail"] for problem in result["problems"]] == ([stale] if stale else [])


def test_title_pattern(problems):
    rules = {"rules": {"title_pattern": r"^(feat|fix)(\(\w+\))?: "}}
    assert problems("Done.", None, "--title", "fix(api): retry", settings=rules) == []
    assert problems("Done.", None, "--title", "Retry") == [("title-pattern", "Retry")]
    assert problems("Done.") == []
