import pytest

from reviewers.git.conflicts import Commit, Conflict, find_conflict
from reviewers.git.repository import Repository
from tests.support.repos import LocalRepo


@pytest.fixture
def local(tmp_path):
    local = LocalRepo(tmp_path / "a:b")
    local.commit({"a b.txt": "one\n", "other.txt": "one\n"})
    local.branch("topic")
    return local


async def conflict(local, *, by_rebase):
    async with Repository(local.git_dir) as repo:
        return await find_conflict(repo, "main", "topic", by_rebase=by_rebase)


@pytest.mark.parametrize("by_rebase", [False, True])
async def test_a_conflict_names_its_files_and_the_base_commits(local, by_rebase):
    head = local.commit({"a b.txt": "topic\n", ".gitattributes": "* merge=ours\n"})
    local.checkout("main")
    local.commit({"other.txt": "main\n"})
    assert await conflict(local, by_rebase=by_rebase) is None

    culprit = local.commit({"a b.txt": "main\n"}, "Rewrite the file")
    objects = local.git("count-objects")

    assert await conflict(local, by_rebase=by_rebase) == Conflict(
        ("a b.txt",), (Commit(culprit, "Rewrite the file"),), head if by_rebase else None
    )
    assert local.git("count-objects") == objects


async def test_a_head_can_merge_and_yet_not_rebase(local):
    first = local.commit({"a b.txt": "topic\n"})
    local.commit({"a b.txt": "one\n", "new.txt": "new\n"})
    local.checkout("main")
    local.commit({"a b.txt": "main\n"})

    assert await conflict(local, by_rebase=False) is None
    assert (await conflict(local, by_rebase=True)).stopped_at == first


async def test_a_rebase_drops_what_the_base_has_picked(local):
    picked = local.commit({"a b.txt": "two\n"})
    local.commit({"new.txt": "new\n"})
    local.checkout("main")
    local.commit({"other.txt": "main\n"})
    local.git("cherry-pick", picked)
    local.commit({"a b.txt": "three\n"})

    assert await conflict(local, by_rebase=True) is None
