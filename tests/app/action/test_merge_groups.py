from tests.app.action.pulls import BODY, FAULT, open_pull, status
from tests.app.features.merge_queue.test_merges import LIBRARY, NEW_PARAMETER, OLD_CALL
from tests.support.github.merge_queue import open_queue_draft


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


def test_a_group_that_has_left_the_queue_does_not_pass_when_run_again(action, repo, model):
    ahead = open_pull(repo)
    model.finds(FAULT)
    assert action().outputs["verdict"] == "blocked"
    behind = repo.open_pull({"other.py": "LIMIT = 3\n"}, body=BODY)
    action()
    first, group = ahead.enqueue(), behind.enqueue()
    event = repo.last_event
    assert action().outputs["verdict"] == "blocked"
    first.dequeue()
    assert "has left the queue" in action(event, code=2).summary
    assert status(behind, sha=group.head)["state"] == "failure"


def test_a_queue_draft_has_its_members_results(action, repo, model):
    model.finds(FAULT)
    clear = repo.open_pull({"other.py": "LIMIT = 3\n"}, body=BODY)
    action()
    blocked = open_pull(repo)
    action()
    paid = len(model.requests)
    alone = open_queue_draft([clear])
    assert action().outputs["verdict"] == "clear"
    for name in ("Ally review", "Ally description"):
        shown = [it["state"] for it in repo.statuses[alone.head, name]]
        assert shown[-1] == "success" and set(shown) <= {"pending", "success"}
    alone.push({"unread.py": "unread = 1\n"})
    assert (action().outputs["verdict"], status(alone)["state"]) == ("blocked", "failure")
    both = open_queue_draft([clear, blocked])
    assert (action().outputs["verdict"], status(both)["state"]) == ("blocked", "failure")
    assert f"#{blocked.number}" in status(both)["description"]
    assert len(model.requests) == paid


def test_an_exemption_does_not_pass_a_head_that_no_run_inspected(action, repo):
    repo.commit("main", {".github/ally.yml": "review:\n  exempt: {labels: [chore]}\n"})
    exempt = open_pull(repo, labels=["chore"])
    assert action().outputs["verdict"] == "exempt"
    exempt.push({".github/ally.yml": "review: 3\n"})
    repo.open_pull(head=exempt.head, branch="copy", draft=True)
    action()
    assert status(exempt)["state"] == "pending"
