import hashlib
import os

import pytest

from tests.support.repos import LocalRepo, Symlink

GOOD = "def total(items):\n    return sum(items)\n"
BAD = "def total(items):\n    return sum(itmes)\n"
# Another name, since one that the base already uses undefined does not block.
OLD_BAD = BAD.replace("itmes", "itesm")


def state(local):
    return {path: path.read_bytes() for path in local.git_dir.rglob("*") if path.is_file()}


def test_the_working_tree_is_reviewed_and_nothing_in_the_checkout_is_run_or_written(
    local, ally, tmp_path
):
    base = local.commit({"old.py": OLD_BAD, "pkg/edited.py": GOOD, ".gitignore": "ignored.py\n"})
    local.branch("topic")
    local.commit({"committed.py": BAD + "\n"})
    ran = tmp_path / "ran"
    shadow = f"open({str(ran)!r}, 'w')\n"
    local.write(dict.fromkeys(["app/__init__.py", "templates/__init__.py"], shadow))
    local.write({"pkg/edited.py": BAD, "new.py": BAD, "ignored.py": BAD, "mine.py": BAD})
    local.write({".git/info/exclude": "mine.py\n", "global.py": BAD})
    local.write({"../home/.config/git/ignore": "global.py\n"})
    local.write({".git/hooks/post-index-change": f"#!/bin/sh\ntouch {ran}\n"})
    (local.git_dir / "hooks/post-index-change").chmod(0o755)
    local.git("config", "core.fsmonitor", f"touch {ran}")
    before = state(local)

    result = ally.spawn("--format=json", cwd=local.path / "pkg", PYTHONPATH=f".:{local.path}")

    assert result.places == ["committed.py:2", "new.py:2", "pkg/edited.py:2"]
    assert (result.status, result.json["verdict"], result.json["base"]) == (1, "blocked", base)
    assert {"id", "severity", "lens", "path", "line", "message"} <= set(result.json["findings"][0])
    assert (state(local), ran.exists(), result.err) == (before, False, "")


def test_files_as_people_save_them(local, ally):
    long = "".join(f"value{number} = {number}\n" for number in range(30))
    local.commit({"moved.py": long + OLD_BAD, "gone.py": GOOD, "dir/a.py": GOOD, "file": "x\n"})
    module = LocalRepo(local.path / "module")
    module.commit({"inner.py": BAD})
    local.git("add", "module")
    LocalRepo(local.path / "stray").commit({"inner.py": BAD})
    local.write({"moved.py": None, "gone.py": None, "dir/a.py": None, "file": None})
    (local.path / "dir").rmdir()
    local.write(
        {
            "renamed.py": long + OLD_BAD,
            "dir": Symlink("stray"),
            "file/crlf.py": BAD.replace("\n", "\r\n"),
            "bom.py": "\ufeff" + BAD,
            "latin.py": b"# coding: latin-1\n# caf\xe9\n" + BAD.encode(),
            '-odd "name"\n.py': BAD,
            b"caf\xe9.py": BAD,
            "logo.png": b"\x89PNG\0\0",
            "weights.bin": b"\0",
            ".gitattributes": "*.py -diff export-ignore linguist-generated filter=unknown\n",
        }
    )
    os.truncate(local.path / "weights.bin", 2**30)

    result = ally.json()

    assert result.places == [
        '-odd "name"\n.py:2',
        "bom.py:2",
        "caf\\xe9.py:2",
        "file/crlf.py:2",
        "latin.py:4",
    ]
    assert {file["path"]: file["reason"] for file in result.json["skipped"]} == {
        "logo.png": "binary",
        "weights.bin": "binary",
    }


def test_staged_changes_as_a_commit_hook(local, ally):
    local.commit({"a.py": GOOD, "b.py": GOOD})
    local.branch("topic")
    local.commit({"earlier.py": OLD_BAD})
    local.write({".git/hooks/pre-commit": f"#!/bin/sh\nexec {ally.command[0]} review --staged\n"})
    (local.git_dir / "hooks/pre-commit").chmod(0o755)
    local.write({"a.py": BAD, "b.py": GOOD + "x = 1\n"})

    with pytest.raises(AssertionError, match=r"a\.py:2"):
        local.git("commit", "--all", "--message", "Both")
    local.git("commit", "--message", "Only the good one", "b.py")


def test_a_repository_with_no_commits(local, ally):
    local.write({"a.py": BAD})
    assert ally.json().places == ["a.py:2"]


def test_a_linked_worktree_of_a_shallow_clone_with_autocrlf(local, ally, tmp_path):
    local.commit({"a.py": GOOD, "b.py": BAD})
    local.git("branch", "--move", "trunk")
    local.commit({"c.py": GOOD})
    clone, linked = tmp_path / "clone", tmp_path / "linked"
    local.git("clone", "--depth=1", "-c", "core.autocrlf=true", local.path.as_uri(), clone)
    local.git("-C", clone, "worktree", "add", "-b", "topic", linked)
    (linked / "a.py").write_text(BAD, newline="\r\n")
    os.utime(linked / "b.py", (0, 0))

    result = ally.json(cwd=linked)

    assert (result.places, result.json["in_scope"]) == (["a.py:2"], 1)


def test_a_blobless_sparse_clone(local, ally, tmp_path):
    local.commit({"in/a.py": GOOD, "out/b.py": GOOD})
    local.commit({"out/b.py": BAD})
    local.git("config", "uploadpack.allowFilter", "true")
    local.git("clone", "--filter=blob:none", "--sparse", local.path.as_uri(), tmp_path / "clone")
    clone = LocalRepo(tmp_path / "clone")
    clone.git("sparse-checkout", "set", "--sparse-index", "in")
    clone.write({"in/a.py": BAD})
    before = state(clone)

    result = ally.json("--base", "HEAD~1", cwd=clone.path)

    assert (result.places, state(clone)) == (["in/a.py:2", "out/b.py:2"], before)


def test_a_filtered_file_is_never_read_unfiltered(local, ally):
    local.git("config", "filter.vault.clean", "tr a-z n-za-m")
    local.git("config", "filter.lfs.clean", "cksum")
    local.commit({".gitattributes": "*.env filter=vault\n*.db filter=lfs\n", "a.env": "one\n"})
    local.write({"a.env": "secret\n", "rows.db": "rows\n"})

    refused = ally()
    local.git("add", "a.env")
    accepted = ally.json()

    assert (refused.status, accepted.status) == (2, 0)
    assert "a.env goes through the git filter vault" in refused.err
    assert accepted.json["skipped"] == [{"path": "rows.db", "reason": "lfs"}]


def test_an_unstaged_git_lfs_file_is_judged_as_its_pointer_would_be(local, ally, tmp_path):
    def pointer(text):
        oid = hashlib.sha256(text.encode()).hexdigest()
        return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(text)}\n"

    stored = {"fetched.py": pointer(GOOD), "unfetched.py": pointer(BAD), "empty.py": ""}
    local.commit({".gitattributes": "*.py filter=lfs\n"} | stored)
    for step in ("clean", "smudge", "process"):
        local.git("config", f"filter.lfs.{step}", f"touch {tmp_path / 'ran'}")
    local.write(stored | {"fetched.py": GOOD, "notes.md": "Notes.\n"})
    touched = ally.json()
    local.write({"fetched.py": BAD})
    edited = ally.json()

    assert (touched.status, touched.json["skipped"]) == (0, [])
    assert (edited.status, edited.json["unread"]) == (2, ["fetched.py"])
    assert not (tmp_path / "ran").exists()


def test_settings_come_from_the_default_branch(local, ally):
    local.commit({".github/ally.yml": "review:\n  ignore: [legacy/]\n"})
    local.branch("topic")
    local.commit({".github/ally.yml": "review:\n  block_on: never\n"})
    head = local.commit({"legacy/a.py": BAD, "b.py": BAD})
    local.checkout("main")

    result = ally.json("--base", "topic~1", "--head", "topic")

    assert (result.status, result.places, result.json["head"]) == (1, ["b.py:2"], head)


def test_invalid_settings_pass_only_their_own_repair(local, ally):
    local.commit({".github/ally.yml": "review:\n  blok_on: never\n"})
    local.write({"a.py": GOOD})
    broken = ally()
    local.write({"a.py": None, ".github/ally.yml": "review:\n  block_on: never\n"})

    assert (broken.status, ally().status) == (2, 0)
    assert ".github/ally.yml:2" in broken.out


def test_the_limit_on_files(local, ally):
    local.commit()
    local.write({f"notes/{number}.md": "A note.\n" for number in range(3000)})
    at_the_limit = ally.json()
    local.write({"one-more.md": "A note.\n"})
    past_it = ally()

    assert (at_the_limit.status, at_the_limit.json["in_scope"]) == (0, 3000)
    assert past_it.status == 2
    assert "3,001 files, and the limit is 3,000" in past_it.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "Name a base with --base"),
        (("--base", "--nope"), "no commit or branch called '--nope'"),
        (("--head", "HEAD", "--staged"), "not both"),
    ],
)
def test_a_mistake_gets_one_line(local, ally, arguments, cause):
    local.commit()
    local.git("branch", "--move", "trunk")
    result = ally.spawn(*arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err


def test_outside_a_checkout(ally, tmp_path):
    (tmp_path / "empty").mkdir()
    result = ally(cwd=tmp_path / "empty", GIT_CEILING_DIRECTORIES=str(tmp_path))
    assert result.status == 2
    assert "inside a git checkout" in result.err
