import pytest

from tests.support.sweep import said, sweep
from tests.support.thread import replies

OURS, THEIRS = ({"app.py": f"def run():\n    return {n}\n"} for n in (2, 3))


def test_a_conflict_is_told_once_and_cleared(ally, open_pull):
    pr, unrelated = open_pull(OURS), open_pull()
    ally.settle()
    assert sweep(ally) == {}
    culprit = pr.repo.commit("main", THEIRS, "Return three, @maintainer")
    innocent = pr.repo.commit("main", {"notes.txt": "x\n"})
    assert sweep(ally) == {"conflicts": 1}
    pr.repo.commit("main", {"notes.txt": "y\n"})
    assert sweep(ally) == {}
    (told,) = replies(pr)
    assert "`app.py`" in told.body
    assert f"{culprit[:7]} `Return three, @maintainer`" in told.body
    assert (innocent[:7] in told.body, told.edits, replies(unrelated)) == (False, 0, [])

    pr.merge_base_in(OURS)
    ally.settle()
    assert sweep(ally) == {"resolved": 1}
    assert replies(pr) == [told]
    assert "Resolved" in told.body


@pytest.mark.parametrize("graphql", ["up", "down"])
def test_a_rebase_only_repository_is_tried_that_way(github, ally, open_pull, graphql):
    if graphql == "down":
        github.fail("POST", "/graphql", 403, times=None)
    pr = open_pull(OURS)
    detour = pr.head
    pr.push({"app.py": "def run():\n    return 1\n", "new.py": "value = 1\n"})
    ally.settle()
    pr.repo.commit("main", THEIRS)
    assert sweep(ally) == {}
    pr.repo.merge_methods = {"rebase"}
    pr.repo.commit("main", {"notes.txt": "x\n"})
    assert sweep(ally) == {"conflicts": 1}
    assert said(pr, f"The rebase stops at `{detour[:7]}`")


def test_a_blocked_pull_request_or_a_setting_keeps_ally_quiet(reviewer, model, open_pull):
    model.finds("return 2")
    blocked = open_pull(OURS)
    reviewer.settle()
    blocked.repo.commit("main", THEIRS)
    assert sweep(reviewer) == {}
    open_pull({"app.py": "def run():\n    return 4\n"})
    reviewer.settle()
    quiet = {".github/ally.yml": "sweep: {conflicts: false}"}
    blocked.repo.commit("main", {"app.py": "def run():\n    return 5\n"} | quiet)
    assert sweep(reviewer) == {}
