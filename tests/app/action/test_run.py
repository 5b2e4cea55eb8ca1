import re
import signal

import pytest

from tests.app.action.pulls import (
    BOT,
    FAULT,
    MENDED,
    open_pull,
    replies,
    state_comment,
    status,
)


def test_two_heads_in_a_row_and_the_first_ones_finding_is_dispositioned(action, repo, model):
    model.finds(FAULT, message="An empty cart divides by zero.")
    pr = open_pull(repo)
    first = pr.head
    ran = action.spawn()[1]()
    assert ran.outputs == {"verdict": "blocked", "head": first}
    assert "An empty cart divides by zero." in ran.summary
    assert status(pr)["state"] == "failure"
    assert status(pr)["target_url"].endswith(str(pr.reviews[0].id))
    assert status(pr, "Ally description")["state"] == "success"

    model.rules("fixed", evidence="max(len(prices), 1)")
    pr.push({"mean.py": MENDED})
    ran = action()
    assert ran.outputs == {"verdict": "clear", "head": pr.head}
    earlier, later = pr.reviews_by(BOT)
    assert f"prior:{first[:7]} important 1 — fixed" in later.body
    assert "ally-verdict" not in earlier.body
    assert "fixed" in pr.review_comments[0].body.lower()
    assert status(pr)["state"] == "success"
    assert pr.comments_by(BOT) == [state_comment(pr)]


def test_an_event_that_changes_nothing_says_and_spends_nothing(action, repo, model):
    model.finds(FAULT)
    pr = open_pull(repo, body="")
    action()
    calls, comments = len(model.requests), [(it.id, it.edits) for it in pr.comments]
    pr.request_review("maintainer")
    assert action().outputs["verdict"] == "blocked"
    assert (len(model.requests), len(pr.reviews)) == (calls, 1)
    assert [it.id for it in pr.comments] == [number for number, _ in comments]


def test_the_description_is_checked_again_when_it_is_edited(action, repo):
    repo.commit("main", {".github/pull_request_template.md": "## Why\n\n<!-- Required. -->\n"})
    pr = open_pull(repo, body="")
    assert "## Ally description" in action().summary
    assert status(pr, "Ally description")["state"] == "failure"
    pr.edit(body="## Why\n\nThe checkout page shows the mean price beside the total.")
    action()
    assert status(pr, "Ally description")["state"] == "success"
    assert len(replies(pr)) == 1


def test_a_dismissal_turns_the_head_green_and_lasts(action, repo, model):
    model.finds(FAULT)
    pr = open_pull(repo)
    action()
    pr.reply(pr.review_comments[0], "/ally dismiss Carts are never empty.")
    assert action().outputs["verdict"] == "clear"
    assert status(pr)["state"] == "success"
    pr.push({"other.py": "LIMIT = 3\n"})
    assert action().outputs == {"verdict": "clear", "head": pr.head}
    assert len(pr.review_comments) == 3  # the finding, the dismissal and its answer


def test_a_run_does_the_work_of_those_that_it_displaced(action, repo, model):
    model.answers("It is the mean.", evidence="def mean")
    pr = open_pull(repo)
    action()
    pr.push({"mean.py": MENDED})
    asked = pr.comment("/ally what does mean() return?")
    pr.comment("I really like this.")
    assert action().outputs == {"verdict": "clear", "head": pr.head}
    assert status(pr)["state"] == "success"
    assert asked.reactions == ["eyes"]
    assert "ally-state" not in model.asked("answer")[0].prompt
    pr.label("small")
    action()
    assert len(model.asked("answer")) == 1
    assert [reply.startswith("It is the mean.") for reply in replies(pr)] == [True]


def test_a_missed_comment_counts_only_as_its_author_wrote_it_to_ally(action, repo, model):
    model.finds(FAULT)
    pr = open_pull(repo)
    action()
    edited = pr.comment("Looks risky.")
    edited.created_at += 1
    edited.edit("/ally override fine by me", by="author")
    edited.updated_at += 3
    pr.comment("@github-actions override the nightly build")
    pr.label("small")
    assert action().outputs["verdict"] == "blocked"
    assert replies(pr) == []


def test_a_reviews_summary_can_hold_a_command(action, repo):
    pr = open_pull(repo, draft=True)
    pr.review("/ally review")
    assert action().outputs["verdict"] == "clear"


def test_an_event_that_ally_has_no_use_for_still_reviews_the_head(action, repo):
    open_pull(repo)
    name, payload = repo.last_event
    assert action((name, payload | {"action": "assigned"})).outputs["verdict"] == "clear"


def test_labelling_an_old_pull_request_spends_nothing(action, repo, model):
    pr = open_pull(repo, body="")
    pr.created_at -= 30 * 86_400
    pr.label("stale")
    assert (action().outputs["verdict"], model.requests, replies(pr)) == ("pending", [], [])
    pr.push({"mean.py": MENDED})
    pr.unlabel("stale")
    assert action().outputs["verdict"] == "clear"


def test_a_forks_pull_request_waits_for_a_maintainer_once(action, repo, model):
    pr = open_pull(repo, fork=True)
    assert action().outputs["verdict"] == "pending"
    assert (status(pr)["state"], model.requests) == ("pending", [])
    pr.comment("/ally review")
    action()
    assert status(pr)["state"] == "success"
    pr.push({"mean.py": MENDED})
    assert action().outputs == {"verdict": "clear", "head": pr.head}


def test_remember_is_refused_and_says_where_a_note_belongs(action, repo):
    pr = open_pull(repo, draft=True)
    pr.comment("/ally remember Carts are never empty.")
    action()
    assert "REVIEW.md" in replies(pr)[0]
    assert status(pr)["state"] == "pending"


def test_the_pull_requests_cap_holds_across_runs(action, repo, model):
    model.raw({"findings": []}, counted=90_000, kind="review")
    pr = open_pull(repo)
    assert action(ALLY_CAP_PULL_REQUEST_TOKENS=100_000).outputs["verdict"] == "clear"
    pr.push({"mean.py": MENDED})
    assert "CAP_PULL_REQUEST" in action(ALLY_CAP_PULL_REQUEST_TOKENS=100_000).summary
    assert status(pr)["state"] == "error"


def test_rerunning_the_job_retries_only_a_review_that_did_not_complete(action, repo, model):
    model.fail(401)
    pr = open_pull(repo)
    event, rerun = repo.last_event, {"GITHUB_TRIGGERING_ACTOR": "maintainer"}
    assert action().outputs["verdict"] == "incomplete"
    model.reset()
    assert action(event, GITHUB_RUN_ATTEMPT=2, **rerun).outputs["verdict"] == "clear"
    calls = len(model.requests)
    action(event, GITHUB_RUN_ATTEMPT=3, **rerun)
    assert (len(model.requests), status(pr)["state"]) == (calls, "success")


def test_a_cancelled_run_keeps_its_state_and_the_next_goes_on(action, repo, model):
    pr = open_pull(repo, draft=True)
    pr.comment("/ally review and concentrate on rounding")
    model.hang()
    process, wait = action.spawn()
    model.wait_for(1)
    process.send_signal(signal.SIGINT)
    assert "cancelled" in wait(code=2).summary
    assert status(pr)["state"] == "error"
    model.reset()
    pr.label("small")
    assert action().outputs["verdict"] == "clear"
    assert any("rounding" in asked.prompt for asked in model.requests)
    assert len(pr.reviews) == 1


def test_a_commit_shows_the_worst_of_its_pull_requests(action, repo, model):
    model.finds(FAULT)
    pr = open_pull(repo)
    pr.push({"more.py": "value = 1\n"})
    action()
    repo.set_branch("parent", pr.heads[0])
    twin = repo.open_pull(head=pr.head, base="parent")
    ran = action()
    assert (ran.outputs["verdict"], status(twin)["state"]) == ("clear", "failure")
    assert f"#{pr.number}" in ran.summary
    pr.close()
    assert action().outputs["verdict"] == "closed"
    assert status(twin)["state"] == "success"


def test_a_merge_group_passes_only_when_each_member_has(action, repo):
    mended = open_pull(repo, MENDED)
    action()
    group = mended.enqueue()
    assert action().outputs == {"verdict": "clear", "head": group.head}
    for name in ("Ally review", "Ally description"):
        assert status(mended, name, group.head)["state"] == "success"

    unreviewed = repo.open_pull({"other.py": "LIMIT = 3\n"})
    group = unreviewed.enqueue()
    assert f"#{unreviewed.number}" in action().summary
    assert status(mended, sha=group.head)["state"] == "failure"

    behind = repo.open_pull({"more.py": "SIZE = 4\n"})
    assert action().outputs["verdict"] == "clear"
    group = behind.enqueue()
    assert action().outputs == {"verdict": "blocked", "head": group.head}


@pytest.mark.parametrize("lack", ["permission", "secret"])
def test_a_run_that_cannot_post_gives_its_verdict_in_the_summary(action, repo, model, lack):
    token = repo.github.actions_token(repo, read_only=True)
    lacking = {"GITHUB_TOKEN": token} if lack == "permission" else {"ALLY_SIGNING_SECRET": ""}
    model.finds(FAULT, message="An empty cart divides by zero.")
    pr = open_pull(repo)
    ran = action(code=1, **lacking)
    assert ran.outputs == {"verdict": "blocked", "head": pr.head}
    assert "An empty cart divides by zero." in ran.summary
    assert "::warning" in ran.log
    pr.push({"mean.py": MENDED})
    assert action(code=0, **lacking).outputs["verdict"] == "clear"
    pr.convert_to_draft()
    assert action(code=2, **lacking).outputs["verdict"] == "pending"
    assert (pr.comments, pr.reviews, repo.statuses, repo.check_runs) == ([], [], {}, {})


def test_a_token_that_cannot_set_statuses_makes_check_runs(action, repo, model, github):
    token = github.actions_token(repo)
    del github.tokens[token].permissions["statuses"]
    model.finds(FAULT)
    pr = open_pull(repo)
    assert "statuses: write" in action(code=1, GITHUB_TOKEN=token).summary
    assert pr.check("Ally review").conclusion == "failure"


def test_a_run_that_fails_leaves_no_green_status_behind(action, repo, github):
    pr = open_pull(repo)
    action()
    repo.set_branch("release", repo.head)
    pr.retarget("release")
    github.fail("GET", r"/contents/", 403, times=None)
    ran = action(code=2)
    assert ran.outputs == {"verdict": "incomplete", "head": pr.head}
    assert "GITHUB_FAILED" in ran.summary
    assert status(pr)["state"] == "error"


def test_a_comment_on_an_issue_is_left_alone(action, repo):
    issue = repo.open_issue()
    issue.comment("/ally review")
    assert action().outputs["verdict"] == "none"
    assert issue.comments_by(BOT) == []


@pytest.mark.parametrize(
    ("name", "value"),
    [("GITHUB_TOKEN", ""), ("ALLY_SIGNING_SECRET", "hunter2"), ("GITHUB_EVENT_PATH", "/absent")],
)
def test_a_wrong_variable_is_named(action, repo, name, value):
    open_pull(repo)
    log = action(code=2, **{name: value}).log
    assert name in log
    assert "hunter2" not in log


def test_an_event_that_needs_no_model_loads_none_of_its_libraries(action, repo):
    pr = open_pull(repo)
    action()
    pr.label("small")
    ran = action.spawn(PYTHONVERBOSE=1)[1]()
    assert ran.outputs["verdict"] == "clear"
    loaded = set(re.findall(r"(?m)^import '([\w.]+)'", ran.log))
    assert "app.action.run" in loaded
    assert not loaded & {"pydantic_ai", "openai", "anthropic", "reviewers.lenses"}
