from tests.app.action.pulls import status
from tests.app.features.merge_queue.test_merges import LIBRARY, NEW_PARAMETER, OLD_CALL


def test_the_analyzers_run_on_the_groups_commit(action, repo):
    repo.commit("main", LIBRARY)
    pulls = []
    # The title names the broken file, and GitHub refuses a status with an emoji.
    for files in (NEW_PARAMETER, {"🛒cart.py": OLD_CALL["cart.py"]}):
        pulls.append(repo.open_pull(files))
        assert action().outputs["verdict"] == "clear"
    _, group = (pr.enqueue() for pr in pulls)
    ran = action()
    assert ran.outputs == {"verdict": "blocked", "head": group.head}
    assert "cart.py:3" in ran.summary
    shown = status(pulls[1], sha=group.head)
    assert (shown["state"], shown["description"]) == ("failure", "Merging #2 breaks \ufffdcart.py")
