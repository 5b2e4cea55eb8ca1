"""Whose code reaches a model, and what a pull request cannot change."""

import pytest

from tests.support.github import Submodule, Symlink
from tests.support.sweep import sweep
from tests.support.thread import CHECK, conclusion, replies, standing


def test_an_outsiders_pull_request_waits_for_a_maintainer(reviewer, model, open_pull):
    pr = open_pull(fork=True)
    reviewer.settle()
    for asker in ("outsider", "outsider", "passer-by", "helper[bot]"):
        pr.comment("/ally review", by=asker)
    pr.comment("@ally what does this do?", by="outsider")
    reviewer.settle()
    assert (model.requests, pr.reviews, conclusion(pr)) == ([], [], "queued")
    assert "AWAITING_MAINTAINER" in pr.check(CHECK).summary
    assert len(replies(pr)) == 3

    pr.comment("/ally review")
    reviewer.settle()
    assert (len(model.requests), conclusion(pr)) == (1, "success")
    pr.push({"new.py": "value = 2\n"})
    reviewer.settle()
    assert (len(model.requests), conclusion(pr)) == (2, "success")


def test_the_analyzers_read_an_outsiders_pull_request_at_once(reviewer, model, open_pull):
    pr = open_pull({"new.py": "print(missing)\n"}, fork=True)
    reviewer.settle()
    assert (model.requests, conclusion(pr), len(pr.review_comments)) == ([], "failure", 1)
    pr.push({"new.py": "print(1)\n"})
    reviewer.settle()
    assert (model.requests, conclusion(pr)) == ([], "queued")


def test_a_repository_can_trust_every_outsider(reviewer, open_pull):
    pr = open_pull(fork=True, settings="review:\n  outsiders: all\n")
    reviewer.settle()
    assert conclusion(pr) == "success"


def test_a_pull_request_cannot_change_how_it_is_judged(ally, open_pull):
    lenient = "review:\n  block_on: never\n  ignore: ['*.py']\n"
    pr = open_pull({"new.py": "print(missing)\n", ".github/ally.yml": lenient})
    ally.settle()
    assert conclusion(pr) == "failure"


def test_invalid_settings_keep_code_from_the_model_until_repaired(reviewer, model, open_pull):
    pr = open_pull(settings="review:\n  ignor: ['secret/**']\n")
    reviewer.settle()
    assert (model.requests, conclusion(pr)) == ([], "action_required")
    assert ".github/ally.yml:2" in pr.check(CHECK).summary

    repair = open_pull({".github/ally.yml": "review:\n  ignore: ['secret/**']\n"})
    smuggler = open_pull({".github/ally.yml": "review: {}\n", "secret/key.py": "value = 1\n"})
    reviewer.settle()
    assert (conclusion(repair), conclusion(smuggler)) == ("success", "action_required")
    repair.squash_merge()
    pr.edit(title="Any event will do")
    reviewer.settle()
    assert (conclusion(pr), len(standing(pr))) == ("success", 1)


def test_a_model_that_vanishes_is_not_taken_for_a_choice(start_ally, model, open_pull):
    first = start_ally(**model.env)
    pr = open_pull()
    first.settle()
    first.stop()

    second = start_ally()
    pr.push({"new.py": "value = 2\n"})
    second.settle()
    assert conclusion(pr) == "action_required"
    assert "MODEL_VANISHED" in pr.check(CHECK).summary
    second.stop()

    third = start_ally(ALLY_MODEL="none")
    pr.comment("/ally retry")
    third.settle()
    assert conclusion(pr) == "neutral"


def test_a_cap_stops_the_spending_and_names_what_went_unread(start_ally, model, open_pull):
    ally = start_ally(**model.env, ALLY_CAP_PULL_REQUEST_TOKENS=1000)
    pr = open_pull()
    ally.settle()
    assert (model.requests, conclusion(pr)) == ([], "action_required")
    assert "CAP_PULL_REQUEST" in pr.reviews[0].body
    assert "new.py" in pr.reviews[0].body


def test_the_model_hears_of_linked_issues_and_other_reviewers(reviewer, model, open_pull):
    pr = open_pull(draft=True)
    issue = pr.repo.open_issue("Retries", "Each retry must back off.")
    pr.edit(body=f"Fixes #{issue.number}")
    for login, remark in (("maintainer", "Is one right?"), ("author", "Said first, to hide it.")):
        pr.review("See below.", by=login, comments=[{"path": "new.py", "line": 1, "body": remark}])
    pr.ready()
    reviewer.settle()
    (asked,) = model.requests
    assert "Each retry must back off." in asked.prompt
    assert "Is one right?" in asked.prompt
    assert "to hide it" not in asked.prompt


def test_no_token_reaches_the_disk(reviewer, github, open_pull):
    open_pull()
    reviewer.settle()
    stored = b"".join(f.read_bytes() for f in reviewer.settings.data_dir.rglob("*") if f.is_file())
    assert github.tokens
    assert not any(token.encode() in stored for token in github.tokens)


def test_a_rerun_on_a_shared_head_unlocks_no_outsider(reviewer, model, open_pull):
    ours = open_pull()
    theirs = ours.repo.open_pull(head=ours.head, fork=True, body="The same commit.")
    reviewer.settle()
    assert f"#{ours.number} and #{theirs.number}" in ours.check(CHECK).summary
    ours.rerun_check(CHECK)
    theirs.push({"theirs.py": "spend = 1\n"})
    reviewer.settle()
    assert not any("spend = 1" in asked.prompt for asked in model.requests)


def test_a_maintainers_pause_ends_an_outsiders_spending(reviewer, model, open_pull):
    pr = open_pull(fork=True)
    pr.comment("/ally review")
    reviewer.settle()
    pr.comment("/ally pause")
    for command in ("resume", "full review"):
        pr.comment(f"/ally {command}", by="outsider")
    reviewer.settle()
    assert len(model.requests) == 1


def test_a_skipped_head_is_read_once_it_is_no_longer_ignored(reviewer, open_pull):
    pr = open_pull(settings="review:\n  ignore: [new.py]\n")
    reviewer.settle()
    assert conclusion(pr) == "skipped"
    pr.repo.commit("main", {".github/ally.yml": None})
    pr.edit(title="Any event will do")
    reviewer.settle()
    assert conclusion(pr) == "success"


def test_a_stranger_who_proposes_an_existing_branch_spends_nothing(reviewer, model, open_pull):
    pr = open_pull(author="stranger")
    for _ in range(3):
        pr.comment("/ally full review", by="stranger")
    pr.comment("@ally what does this do?", by="stranger")
    reviewer.settle()
    assert (model.requests, conclusion(pr)) == ([], "queued")
    bots = open_pull({"bumped.py": "value = 2\n"}, author="renovate[bot]")
    reviewer.settle()
    assert conclusion(bots) == "success"


@pytest.mark.parametrize("with_model", [True, False])
def test_an_outsider_waits_even_with_no_file_in_scope(start_ally, model, open_pull, with_model):
    ally = start_ally(**(model.env if with_model else {}))
    pr = open_pull({"yarn.lock": "left-pad@1:\n  version 1\n"}, fork=True)
    ally.settle()
    assert (conclusion(pr), pr.reviews) == ("queued", [])
    pr.comment("/ally review")
    ally.settle()
    assert conclusion(pr) == "skipped"


def test_a_fork_cannot_pass_by_what_it_touches(reviewer, model, open_pull):
    def lock(url):
        return {"yarn.lock": f'left-pad@1:\n  version "1"\n  resolved "{url}"\n'}

    changes = [
        lock("https://npm.example/other/-/other-1.tgz"),
        {"library": Submodule("2" * 40)},
        {"vendor/lib/a.py": "value = 1\n"},
        {"api_pb2.py": "# Generated by protoc. DO NOT EDIT!\nvalue = 1\n"},
        {"run.py": Symlink("app.py")},
        {"logo.svg": '<svg onload="alert(1)"/>\n'},
    ]
    base = lock("https://npm.example/left-pad/-/left-pad-1.tgz") | {"library": Submodule("1" * 40)}
    prs = [open_pull(files, base_files=base, fork=True) for files in changes]
    other_host = open_pull(lock("https://evil.example/left-pad/-/left-pad-1.tgz"), fork=True)
    reviewer.settle()
    assert (model.requests, {conclusion(pr) for pr in prs}) == ([], {"queued"})
    assert conclusion(other_host) == "failure"


def test_an_exempt_label_does_not_pass_a_blocked_head(ally, open_pull):
    settings = "review:\n  exempt: {labels: [skip]}\n"
    pr = open_pull({"new.py": "print(missing)\n"}, settings=settings)
    ally.settle()
    pr.label("skip", by="author")
    ally.settle()
    assert conclusion(pr) == "failure"
    assert "/ally override" in pr.check(CHECK).summary
    pr.push({"other.py": "value = 1\n"})
    ally.settle()
    assert sweep(ally) == {}
    assert conclusion(pr) == "failure"
    pr.close()
    again = pr.repo.open_pull(head=pr.head, body="Once more.", labels=["skip"])
    ally.settle()
    assert conclusion(again) == "failure"
    again.comment("/ally override the name is injected")
    ally.settle()
    assert conclusion(again) == "neutral"
