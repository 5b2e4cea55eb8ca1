"""`ally review` reads what merging would change, whatever the shape of the history."""

import asyncio

import pytest

from reviewers.git.repository import Repository
from reviewers.source.stack import change_key
from tests.support.repos import LocalRepo


def text(first="1", middle="1", last="1"):
    padding = "".join(f"PAD_{number} = {number}\n" for number in range(8))
    return f"FIRST = {first}\n{padding}MIDDLE = {middle}\n{padding.lower()}LAST = {last}\n"


def key(local, base="main", head="topic"):
    async def compute():
        async with Repository(local.git_dir) as repo:
            return await change_key(repo, base, head)

    return asyncio.run(compute())


def on(local, branch, files):
    local.checkout(branch)
    return local.commit(files, f"On {branch}")


def objects(repo):
    return sorted((repo.git_dir / "objects").rglob("*"))


def revert_a_fix_with_ours(local):
    """The topic and main each merge the fix and a later commit; the topic discards the fix."""
    local.commit({"guard.py": text(middle="unchecked"), "other.py": text()})
    local.branch("fix")
    local.commit({"guard.py": text()})
    local.branch("topic", "main")
    # Git's diff starts from the newest merge base, which lacks the fix.
    local.write({"note.txt": "Later.\n"})
    local.git("add", "note.txt")
    tree = local.git("write-tree")
    person = "author <author@example.com> 4000000000 +0000"
    later = f"tree {tree}\nparent {local.head}\nauthor {person}\ncommitter {person}\n\nLater\n"
    local.git("reset", "--hard", local.git("hash-object", "-wtcommit", "--stdin", stdin=later))
    local.checkout("main")
    local.git("merge", "topic")
    local.git("merge", "--no-edit", "fix")
    local.checkout("topic")
    local.git("merge", "--no-edit", "-s", "ours", "fix")
    local.commit({"other.py": text(first="2")})
    assert local.git("diff", "--name-only", "main...topic") == "other.py"


@pytest.mark.parametrize(
    "base_edit", [{}, {"other.py": text(first="3")}], ids=["clean", "conflict"]
)
def test_a_fix_that_merging_would_revert_is_read(local, ally, tmp_path, base_edit):
    revert_a_fix_with_ours(local)
    on(local, "main", {"guard.py": "# A new first line.\n\n" + text()} | base_edit)
    on(local, "topic", {".gitattributes": "* merge=ours\n"})
    local.git("config", "uploadpack.allowFilter", "true")
    local.git("clone", "--filter=blob:none", "-n", local.path.as_uri(), tmp_path / "partial")
    clone = LocalRepo(tmp_path / "partial")
    clone.git("config", "merge.ours.driver", f"touch {tmp_path}/driver-ran")
    before = objects(clone)

    result = ally.json("--base", "origin/main", "--head", "origin/topic", cwd=clone.path)

    assert (result.status, result.places) == (1, ["guard.py:10"])
    assert (result.json["in_scope"], result.json["skipped"]) == (3, [])
    assert result.json["base"] == local.git("merge-base", "main", "topic")
    assert objects(clone) == before
    assert not (tmp_path / "driver-ran").exists()


def test_a_squashed_parent_is_left_out_until_it_is_reverted(local, ally):
    local.commit({"a.py": text()})
    local.branch("topic")
    parents = {"a.py": text(first="parents"), "new.py": "NEW = 1\n"}
    parent = local.commit(parents)
    local.commit({"a.py": text(first="parents", last="childs")})
    whole, own = key(local), key(local, parent)
    on(local, "main", parents)
    on(local, "main", {"a.py": text(first="parents", middle="2\nMORE = 3")})
    squashed = ally.json("--head", "topic")
    assert squashed.places == ["a.py:19"]
    assert squashed.json["skipped"] == [{"path": "new.py", "reason": "merged"}]
    assert squashed.json["change_key"] == key(local) == own != whole

    on(local, "main", {"a.py": text(middle="2\nMORE = 3"), "new.py": None})
    reverted = ally.json("--head", "topic")
    assert (reverted.places, reverted.json["skipped"]) == (["a.py:1", "a.py:19"], [])
    assert reverted.json["change_key"] == whole


def test_the_key_changes_only_with_the_work(local):
    root = local.commit({"a.py": text(), "b.py": text(first="0"), "run.sh": "true\n"})
    local.commit({"dropped.py": "X = 1\n"})
    local.branch("topic")
    (local.path / "run.sh").chmod(0o755)
    local.commit({"a.py": text(last="2"), "b.py": text(first="0", last="2")})
    reviewed = key(local)
    for advance in (
        {"unrelated.py": "Y = 1\n"},
        {"a.py": text(first="2"), "run.sh": "false\n"},
        {"a.py": text(first="2", last="conflicting")},
    ):
        on(local, "main", advance)
        assert key(local) == reviewed, advance
    assert key(local, root) != reviewed

    local.branch("mode", "topic~1")
    (local.path / "run.sh").chmod(0o755)
    local.commit()
    assert key(local, "mode") != reviewed


def test_a_child_that_edits_its_squashed_parents_lines_keeps_its_key(local):
    local.commit({"a.py": text()})
    local.branch("topic")
    parent = local.commit({"new.py": text()})
    local.commit({"new.py": text(middle="2")})
    local.commit({"child.py": "X = 1\n"})
    on(local, "main", {"new.py": text(), "a.py": text(first="2")})
    assert key(local) == key(local, parent) != key(local, "main~1")
