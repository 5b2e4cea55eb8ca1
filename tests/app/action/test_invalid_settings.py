from tests.app.action.pulls import open_pull, status

FILE = ".github/ally.yml"


def test_a_mistake_blocks_and_once_merged_lifts_no_limit(action, repo):
    repo.commit("main", {FILE: "commands:\n  overriders: [maintainer]\n"})
    breaking = repo.open_pull({FILE: "review:\n  efort: fast\n"}, body="Makes reviews faster.")
    assert action().outputs["verdict"] == "blocked"
    breaking.squash_merge()

    pr = open_pull(repo)
    action()
    for by, passes in (("author", False), ("maintainer", True)):
        pr.comment("/ally override it is urgent", by=by)
        action()
        assert (status(pr)["state"] == "success") == passes


def test_an_exemption_passes_no_mistake(action, repo):
    repo.commit("main", {FILE: "review:\n  exempt: {labels: [skip]}\n"})
    pr = repo.open_pull({FILE: "review:\n  efort: fast\n"}, labels=["skip"])
    assert (action().outputs["verdict"], status(pr)["state"]) == ("blocked", "failure")
