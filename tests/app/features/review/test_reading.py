"""What people and CI have said reaches the model, and forgotten notes do not."""

from pathlib import Path

import pytest

from tests.support.github.checks import CheckRun
from tests.support.thread import conclusion

TOKEN = "ghp_" + "q7Zk2Lm9Xw4Rt6Yb" * 2 + "Hn3v"


def run_check(pr, name, conclusion, **output):
    github = pr.github
    run = CheckRun(github.next_id(), pr.repo, github.actions, pr.head, name)
    run.write({"conclusion": conclusion, "output": {"title": name, "summary": ""} | output})
    pr.repo.check_runs.setdefault(pr.head, []).append(run)
    pr.repo.check_runs_by_id[run.id] = run


def error(path, message):
    place = {"path": path, "start_line": 1, "end_line": 1}
    return place | {"annotation_level": "failure", "message": message}


def test_a_later_review_reads_the_conversation_and_the_failed_checks(
    reviewer, github, model, open_pull
):
    model.finds("value = 1")
    pr = open_pull(settings="review:\n  ignore: [vault/]\n")
    pr.comment("Unwanted, since it is old.").created_at -= 60
    reviewer.settle()
    model.requests.clear()

    with github.webhooks.dropped():
        pr.reply(pr.review_comments[0], f"Fixed with a guard. {TOKEN}", by="author")
        pr.comment("> Unwanted quote\r\n\r\nDoes it survive a restart?")
        pr.review("The guard looks thin.")
        pr.comment("Unwanted coverage figures.", by="coverage[bot]")
    github.webhooks.hold()
    pr.push({"new.py": "value = 2\n"})
    errors = [error("new.py", "expected 3"), error("vault/a.py", "Unwanted")]
    run_check(pr, "unit", "failure", summary="1 test failed", annotations=errors)
    run_check(pr, "lint", "success", summary="Unwanted")
    run_check(pr, "Run Ally", "failure", summary="Unwanted")
    github.webhooks.release()
    reviewer.settle()

    for kind in ("review", "rule"):
        prompt = model.asked(kind)[0].prompt
        assert "author (the author), at new.py:" in prompt
        assert "`value = 1` goes wrong" in prompt.partition("in reply to")[2].partition("\n")[0]
        for said in ("a guard. [REDACTED]", "a restart?", "looks thin", "1 test failed"):
            assert said in prompt
        assert "unit, at new.py:1:\nexpected 3" in prompt
        assert "Unwanted" not in prompt
    assert conclusion(pr) == "failure"


def test_a_secret_at_the_end_of_a_long_failure_is_not_shown_in_part(reviewer, model, open_pull):
    pr = open_pull(draft=True)
    run_check(pr, "unit", "failure", summary="x " * 1_990 + TOKEN)
    pr.ready()
    reviewer.settle()
    assert "x x x [REDACTED]" in model.asked("review")[0].prompt


def test_a_review_goes_on_without_what_github_refuses(reviewer, github, open_pull):
    github.fail("POST", r"/graphql$", 403, times=None)
    pr = open_pull(draft=True)
    pr.comment("A remark.")
    run_check(pr, "unit", "failure", annotations=[error("new.py", "expected 3")])
    github.fail("GET", r"/annotations$", 403)
    pr.ready()
    reviewer.settle()
    assert conclusion(pr) == "success"
    assert [it.status for it in github.requests if it.path.endswith("/annotations")] == [403]


def test_a_forgotten_note_reaches_the_model_by_no_comment(reviewer, model, open_pull):
    pr = open_pull()
    model.answers("A note says that the caller holds the lock.", "value = 1")
    for said in ("/ally remember the caller holds the lock", "/ally notes", "@ally is it safe?"):
        pr.comment(said)
        reviewer.settle()
    assert "holds the lock" in model.asked("answer")[0].prompt
    pr.comment("> note 1: the caller holds the lock\n\nThat is out of date.")
    pr.comment("/ally forget 1")
    reviewer.settle()
    model.reset()
    model.requests.clear()

    pr.comment("@ally what is the value?")
    pr.push({"new.py": "value = 2\n"})
    reviewer.settle()

    assert {it.kind for it in model.requests} == {"answer", "review"}
    for asked in model.requests:
        assert "out of date" in asked.prompt
        assert "holds the lock" not in asked.prompt


@pytest.mark.parametrize("measured", [True, False])
def test_a_repository_that_github_has_not_measured_is_not_cloned_whole(ally, github, measured):
    repo = github.create_repo("org/imported", {"a.py": "A = 1\n"})
    repo.size = 1 if measured else 0
    pr = repo.open_pull({"a.py": "A = 2\n"})
    ally.settle()
    assert pr.check("Ally review").conclusion == "neutral"
    assert any(Path(ally.env["ALLY_DATA_DIR"]).rglob("*.promisor")) != measured
