"""The Action starts each run with nothing but its state comment."""

from reviewers.git import shallow
from reviewers.git.cache import Remote
from tests.app.action.pulls import BODY, open_pull, status
from tests.reviewers.lenses.test_capped import large_change


def files_read(model):
    paths = {row.path for it in model.asked("review") for row in it.rows if row.mark == "+"}
    model.requests.clear()
    return paths


def test_a_retry_after_a_cap_reads_only_the_rest(action, repo, model):
    files = large_change()
    model.finds("accept(everyone)", "suggestion")
    pr = repo.open_pull(files, body=BODY)
    assert action(ALLY_CAP_REVIEW_TOKENS=250_000).outputs["verdict"] == "incomplete"
    first = files_read(model)
    assert "web/login.rb" in first
    pr.comment("/ally retry")
    assert action().outputs["verdict"] == "clear"
    assert files_read(model) == files.keys() - first


def test_a_conflict_resolution_is_shown_after_a_rebase(action, repo, model):
    pr = open_pull(repo)
    pr.push({"cart.py": "def total(prices):\n    return round(sum(prices))\n"})
    action()
    repo.commit("main", {"cart.py": "def total(prices):\n    return sum(prices) + TAX\n"})
    pr.rebase({"cart.py": "def total(prices):\n    return int(sum(prices)) + TAX\n"})
    action()
    prompt = model.asked("review")[-1].prompt
    assert "-     return round(sum(prices))\n- =======\n-     return sum(prices) + TAX\n" in prompt
    assert status(pr)["state"] == "success"


def test_only_the_latest_failed_commit_statuses_are_read(action, repo, model):
    pr = open_pull(repo)
    states = {"ci/build": ("success", "failure"), "ci/flaky": ("failure", "success")}
    for name, history in states.items():
        repo.statuses[pr.head, name] = [
            {"id": number, "context": name, "state": state, "description": f"Run {number}"}
            for number, state in enumerate(history, 1)
        ]
    action()
    prompt = model.asked("review")[0].prompt
    assert "ci/build:\nRun 2" in prompt
    assert "ci/flaky" not in prompt


def test_history_is_fetched_again_only_when_the_base_has_moved(action, repo, model, github):
    def fetches():
        pr.edit(title=f"{pr.title}!")
        before = len(github.git_requests)
        assert action().outputs["verdict"] == "clear"
        return len(github.git_requests) > before

    start = repo.head
    repo.commit("main", {"rates.py": "TAX = 2\n"})
    pr = open_pull(repo)
    assert [fetches(), fetches()] == [True, False]
    repo.commit("main", {"other.py": "LIMIT = 3\n"})
    assert [fetches(), fetches()] == [True, False]
    assert files_read(model) == {"mean.py"}

    repo.set_branch("main", start)
    assert fetches()
    assert "rates.py" in files_read(model)


def test_a_review_fetches_only_as_far_back_as_its_branch(action, repo, model, monkeypatch):
    monkeypatch.setattr(shallow, "_DEPTHS", (2, 8, shallow.WHOLE))
    asked, fetch = [], Remote.fetch

    async def noting_depth(self, git, wants, config, *options):
        asked.extend(options)
        await fetch(self, git, wants, config, *options)

    monkeypatch.setattr(Remote, "fetch", noting_depth)
    for number in range(10):
        repo.commit("main", {"rates.py": f"TAX = {number}\n"})
    pr = open_pull(repo)
    for name in ("one", "two", "three"):
        pr.push({f"{name}.py": "LIMIT = 3\n"})
    assert action().outputs["verdict"] == "clear"
    assert files_read(model) == {"mean.py", "one.py", "two.py", "three.py"}
    assert set(asked) == {"--depth=2", "--depth=8"}
