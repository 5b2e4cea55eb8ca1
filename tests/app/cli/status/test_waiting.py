"""Finding the pull request, and waiting through GitHub's lag and faults."""

import pytest

from app.github.addresses import repository_in
from app.pulls.jobs import request_sweep
from tests.support.github import FakeGitHub
from tests.support.server import until
from tests.support.status import Running, environment, look, waited, waiting
from tests.support.thread import BODY, CHECK

CLEAN, BROKEN = {"a.py": "A = 1\n"}, {"a.py": "print(missing)\n"}


def test_an_old_pass_is_not_given_while_github_lags_behind_a_push(server, clone, github):
    pr = server.repo.open_pull(CLEAN, body=BODY)
    server.work()
    checkout, env = clone(pr), environment(github)
    pushed = checkout.commit(BROKEN)
    unpushed = Running([], env, checkout.path).end()
    assert unpushed.code == 0 and f"this checkout is at {pushed[:7]}" in unpushed.err

    checkout.push(announce=False)
    script = Running([f"#{pr.number}", "--wait", "--format=json"], env, checkout.path)
    script.says(f"{pushed[:7]}: GitHub does not show the pushed commit")
    # The branch has moved, and the pull request has not. That shows without a checkout too.
    pr.repo.branches[pr.branch] = pushed
    lagging = look(pr)
    assert (lagging.step, lagging.json["head"]) == ((3, "ally", "wait"), pushed)
    pr.repo.set_branch(pr.branch, pushed)
    server.work()
    ended = script.end()
    assert (ended.code, ended.json["head"]) == (1, pushed)


def test_a_wait_is_conditional_and_survives_faults_and_rate_limits(server, github):
    pr = server.repo.open_pull(CLEAN, body=BODY)
    assert waited(pr, timeout=0).step == (3, "ally", "wait")
    script = waiting(pr)
    script.says("has not reported")
    github.requests.clear()
    until(lambda: sum(it.status is not None for it in github.requests) >= 2)
    assert {(it.status, it.charged) for it in github.requests[:2]} == {(304, False)}

    github.fail("GET", r"/pulls/1$", 502)
    github.fail("GET", r"/pulls/1$", 0)
    github.fail("GET", r"/pulls/1$", 403, headers={"Retry-After": "1"}, message="Slow down")
    for words in ("answered 502", "did not answer", "Slow down"):
        script.says(words)
    server.work()
    assert script.end().code == 0

    github.limits.exhaust(seconds=3600)
    limited = waited(pr)
    assert limited.code == 2 and "rate limit" in limited.err


def test_a_forks_branch_is_found_with_the_token_of_gh(server, clone, github, tmp_path):
    pr = server.repo.open_pull(CLEAN, body=BODY, fork=True, branch="main-2")
    pr.repo.grant("outsider", "read")
    server.work()
    checkout, env = clone(pr), environment(github, "outsider")
    checkout.git("remote", "add", "upstream", pr.repo.clone_url)
    (tmp_path / "bin").mkdir()
    gh = tmp_path / "bin/gh"
    gh.write_text(f'#!/bin/sh\n[ "$1 $2" = "auth token" ] && echo {env.pop("GITHUB_TOKEN")}\n')
    gh.chmod(0o755)
    env |= {"PATH": f"{gh.parent}:{env['PATH']}", "GH_TOKEN": ""}

    ended = Running([], env, checkout.path).end()
    assert ended.code == 3 and "Next, a maintainer:" in ended.out, ended.err
    checkout.branch("another")
    assert "another has no open pull request" in Running([], env, checkout.path).end().err


def test_bad_input_is_named_and_the_token_goes_to_no_other_server(github, tmp_path):
    pr, env = github.create_repo().open_pull(), environment(github)
    with FakeGitHub(tmp_path / "other") as other:
        github.fail("GET", "/pulls/7$", 301, headers={"Location": f"{other.api_url}/x"})
        cases = {
            "set ALLY_GITHUB_API_URL": [f"{other.url}/org/widgets/pull/1"],
            "another host": [f"{pr.repo.url}/pull/7"],
            "Give a number": ["main"],
            "with a remote on": ["1"],
            "--timeout takes": [pr.url, "--wait", "--timeout=nan"],
            "GITHUB_TOKEN": [f"{pr.repo.url}/pull/99", "--wait"],
        }
        started = {words: Running(given, env, tmp_path) for words, given in cases.items()}
        for words, script in started.items():
            ended = script.end()
            assert (ended.code, ended.out) == (2, "") and words in ended.err, ended.err
    assert other.requests == []


@pytest.mark.parametrize(
    ("remote", "repository"),
    [
        ("https://github.com/org/widgets.js.git", "org/widgets.js"),
        ("https://me:token@GitHub.com/org/widgets/", "org/widgets"),
        ("git@github.com:org/widgets.git", "org/widgets"),
        ("git@github.com-work:org/widgets", "org/widgets"),
        ("ssh://git@ssh.github.com:443/org/widgets.git", "org/widgets"),
        ("git@gitlab.com:org/widgets.git", None),
        ("https://github.com/org/..", None),
        ("/srv/widgets.git", None),
        ("mirrors/org/widgets", None),
    ],
)
def test_a_remote_names_its_repository(remote, repository):
    assert repository_in(remote, "https://api.github.com") == repository


def test_a_wait_does_not_sit_out_the_sweeps_retries(start_ally, model, open_pull):
    ally = start_ally(**model.env, ALLY_CONCURRENCY=1)
    model.fail(503, retry_after=0)
    pr = open_pull(CLEAN)
    ally.settle()
    model.reset()
    model.hold()
    other = open_pull({"b.py": "B = 1\n"})
    until(lambda: other.check(CHECK) and other.check(CHECK).status == "in_progress")
    ally.database.write_now(request_sweep)
    until(lambda: pr.check(CHECK).title == "Waiting to try again")
    ended = waited(pr)
    model.release()
    assert (ended.step, ended.json["phase"]) == ((2, "author", "retry"), "queued")
