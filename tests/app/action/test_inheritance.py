from tests.app.action.pulls import FAULT, open_pull, state_comment


def test_findings_outlive_their_pull_request_and_its_state(action, repo, model):
    model.finds(FAULT)
    first = open_pull(repo)
    assert action().outputs["verdict"] == "blocked"
    model.reset()
    first.close()
    second = repo.open_pull({"more.py": "more = 1\n"}, head=first.head, body=first.body)
    assert action().outputs["verdict"] == "blocked"

    state_comment(first).delete()
    state_comment(second).delete()
    second.push({"more.py": "more = 2\n"})
    assert action().outputs["verdict"] == "blocked"
