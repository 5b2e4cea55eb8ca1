from tests.support.thread import BODY

FILE = ".github/ally.yml"


def test_advisory_mode_passes_the_statuses_and_the_job(github, repo, action):
    repo.commit("main", {FILE: "review: {mode: advisory}"})
    pr = repo.open_pull({"new.py": "value = missing\n"}, body=BODY)
    assert action().outputs["verdict"] == "blocked"
    set_ = [it.body for it in github.requests if "/statuses/" in it.path]
    assert {(it["state"], it["description"][:9]) for it in set_} == {("success", "Advisory:")}
    assert action(ALLY_SIGNING_SECRET="").outputs["verdict"] == "blocked"
    github.fail("GET", r"/reviews$", 403)
    assert action().outputs["verdict"] == "incomplete"
    pr.enqueue()
    assert action().outputs["verdict"] == "blocked"
