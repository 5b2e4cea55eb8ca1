"""A release, or a revert, reads only what no merged pull request has cleared."""

import re

import pytest
from sqlalchemy import select

from app.store import tables
from reviewers.git import cache
from tests.app.features.installations.test_expiry import distinct, expire_after
from tests.support.sweep import said
from tests.support.thread import BODY, conclusion, dispositions, finding_id, standing


def lines(name, **changed):
    """Forty lines, with `line_N` replaced."""
    return "".join(f"{changed.get(f'line_{n}', f'{name}_{n}(input)')}\n" for n in range(1, 41))


def shown(model, since):
    """The changed lines that reviews were given."""
    asked = (it for it in model.requests[since:] if it.kind == "review")
    return {row.mark + row.text for it in asked for row in it.rows if row.mark != ":"}


def body(pr):
    return standing(pr)[0].body


@pytest.fixture
def repo(github):
    repo = github.create_repo(files={"shared.rb": lines("shared"), "old.rb": lines("old")})
    repo.commit("develop", {"README.md": "About.\n"})
    repo.set_branch("main", repo.branches["develop"])
    return repo


@pytest.fixture
def feature(repo):
    def feature(files, base="develop", **details):
        return repo.open_pull(files, base=base, body=BODY, **details)

    return feature


def release_of(repo, branch="develop", base="main"):
    return repo.open_pull(branch=branch, base=base, body=BODY)


def test_a_release_reads_only_a_direct_push_and_a_conflicts_resolution(
    start_ally, database_env, model, repo, feature, monkeypatch
):
    monkeypatch.setattr(cache, "SMALL_KB", -1)  # So blobs are fetched only when they are needed.
    ally = start_ally(**model.env, **database_env)
    model.finds("risky", message="This call can lose data.", cause="risky_a(input)")
    issue = repo.open_issue()
    first = feature({"shared.rb": lines("shared", line_2="first(input)"), "a.rb": "risky_a(1)\n"})
    second = feature({"shared.rb": lines("shared", line_12="second(input)"), "b.py": "x = y\n"})
    third = feature({"shared.rb": lines("shared", line_22="third(input)")})
    third.push({"old.rb": None, "new.rb": lines("old")})
    fourth = feature({"c.rb": "fourth(input)\n"})
    ally.settle()
    first.comment(f"/ally dismiss {finding_id(first.review_comments[0])} It is backed up.")
    second.comment(f"/ally track {finding_id(second.review_comments[0])} #{issue.number}")
    ally.settle()
    edits = {"line_2": "first(input)", "line_12": "second(input)"}
    first.merge("merge")
    second.merge("squash")
    repo.commit("develop", {"shared.rb": lines("shared", **edits, line_32="pushed(input)")})
    ally.settle()
    assert [conclusion(it) for it in (first, second, third, fourth)] == ["success"] * 4
    third.merge("rebase")
    fourth.merge("squash")
    ally.settle()
    expire_after(ally, days=15)
    assert distinct(ally, tables.pulls.c.number) == set()
    stored = "".join(distinct(ally, tables.merged_changes.c.change))
    assert "lose data" in stored
    assert not any(code in stored for code in ("risky_a", "x = y", "(input)"))

    since = len(model.requests)
    release = release_of(repo)
    ally.settle()
    assert shown(model, since) == {"-shared_32(input)", "+pushed(input)"}
    assert conclusion(release) == "success"
    assert "4 of 5 files were cleared in #2, #3, #4 and #5; this one has" in body(release)
    assert "Dismissed by `maintainer`: It is backed up." in body(release)
    assert "Tracked by `maintainer`" in body(release)
    assert not release.review_comments

    since = len(model.requests)
    repo.commit("main", {"shared.rb": lines("shared", line_12="hotfix(input)")})
    edits |= {"line_12": "risky_resolution(input)", "line_22": "third(input)"}
    release.merge_base_in({"shared.rb": lines("shared", **edits, line_32="pushed(input)")})
    model.reset()
    model.finds("risky", message="This call can lose data.")
    ally.settle()
    # The model is also shown the conflict, with both of its sides between git's markers.
    resolution = {"-hotfix(input)", "-second(input)", "+risky_resolution(input)"}
    code = {line for line in shown(model, since) if line.endswith("(input)")}
    assert code == resolution | {"-shared_32(input)", "+pushed(input)"}
    assert conclusion(release) == "failure"
    assert [(it.path, it.line) for it in release.review_comments] == [("shared.rb", 12)]

    repo.uninstall()
    ally.settle()
    for table in (tables.merged_changes, tables.uncleared_paths):
        assert ally.database.read_now(lambda c, table=table: c.execute(select(table)).all()) == []


def test_only_a_clear_review_of_that_very_change_counts(reviewer, model, repo, feature):
    settings = "review:\n  exempt:\n    labels: [skip]\n  ignore: [ignored.rb]\n"
    repo.commit("main", {".github/ally.yml": settings})
    model.finds("risky", message="This call can lose data.")
    model.fail(400, when="incomplete(input)")
    overridden = feature({"overridden.rb": "risky(input)\n"})
    exempt = feature({"exempt.rb": "exempt(input)\n"}, labels=["skip"])
    incomplete = feature({"incomplete.rb": "incomplete(input)\n"})
    altered = feature({"altered.rb": "reviewed(input)\n"})
    halved = feature({"guard.rb": "guard(input)\n", "use.rb": "use(input)\n"})
    names = ("ignored", "stricter", "clear")
    clear = feature({f"{name}.rb": f"{name}(input)\n" for name in names})
    reviewer.settle()
    overridden.comment("/ally override It is urgent.")
    reviewer.settle()
    for pr in (overridden, exempt, incomplete, halved, clear):
        pr.merge()
    # What is merged is not what was reviewed.
    altered.merge_commit = repo.commit("develop", {"altered.rb": "altered(input)\n"})
    altered.merged_by = altered.user
    altered.close()
    repo.commit("develop", {"guard.rb": None})
    reviewer.settle()
    stricter = "review:\n  paths:\n    - {match: [stricter.rb], effort: thorough}\n"
    repo.commit("main", {".github/ally.yml": stricter})
    reviewer.settle()
    model.reset()

    since = len(model.requests)
    release = release_of(repo)
    reviewer.settle()
    unread = ("risky", "exempt", "incomplete", "altered", "use", "ignored", "stricter")
    assert shown(model, since) == {f"+{name}(input)" for name in unread}
    assert "1 of 8 files was cleared in #6; these 7 have" in body(release)
    assert conclusion(release) == "failure"
    assert [it[2:] for it in dispositions(standing(release)[0])] == [
        ("still-present", "overridden.rb:1")
    ]

    since = len(model.requests)
    release.comment("/ally full review")
    reviewer.settle()
    assert "+clear(input)" in shown(model, since)


def test_a_release_that_stays_open_follows_each_merge_and_then_counts_itself(
    reviewer, github, model, repo, feature
):
    repo.commit("main", {".github/ally.yml": "review:\n  block_on: critical\n"})
    repo.set_branch("staging", repo.branches["develop"])
    model.finds("risky", message="This call can lose data.")
    let_through = feature({"a.rb": "risky(input)\nother(input)\n"})
    later = feature({"b.rb": "later(input)\n"})
    reviewer.settle()
    model.reset()
    let_through.merge("squash")
    repo.commit("develop", {"a.rb": "risky(input)\npushed(input)\n"})
    staging = release_of(repo, base="staging")
    reviewer.settle()

    since = len(model.requests)
    with github.webhooks.dropped():
        later.merge("rebase")
    staging.synchronize(staging.head, "maintainer")
    reviewer.settle()
    assert (conclusion(staging), shown(model, since)) == ("success", set())
    assert "The change is the same" not in body(staging)

    staging.merge()
    release = release_of(repo, "staging")
    reviewer.settle()
    assert (conclusion(release), shown(model, since)) == ("success", set())
    assert "2 of 2 files were cleared in #1, #2 and #3." in body(release)
    assert [it[2:] for it in dispositions(standing(release)[0])] == [("still-present", "a.rb:1")]

    # Another repository has the very same commits.
    other = github.create_repo("org/other", files={"README.md": "About.\n"})
    other.git.run("fetch", "-q", repo.git.folder, "+refs/heads/*:refs/copied/*")
    for branch in ("main", "staging"):
        other.set_branch(branch, repo.branches[branch])
    copy = release_of(other, "staging")
    reviewer.settle()
    assert shown(model, since) == {"+risky(input)", "+pushed(input)", "+later(input)"}
    assert "cleared in" not in body(copy)


def test_a_release_has_what_was_found_settled_or_reopened_after_the_merge(
    reviewer, model, repo, feature
):
    repo.set_branch("staging", repo.branches["develop"])
    model.finds("risky", message="This call can lose data.")
    model.fail(400, times=1)
    unread = feature({"a.rb": "risky(input)\n"})
    reviewer.settle()
    unread.merge()
    reviewer.settle()
    (name,) = re.findall(r"id `(\w+)`", said(unread, "Found after the merge")[0].body)
    unread.comment(f"/ally dismiss {name} It is backed up.")
    reviewer.settle()
    staging = release_of(repo, base="staging")
    reviewer.settle()
    assert conclusion(staging) == "success"

    model.reset()
    staging.comment(f"/ally reopen {name}")
    reviewer.settle()
    assert conclusion(staging) == "failure"
    staging.merge()
    release = release_of(repo, "staging")
    reviewer.settle()
    assert conclusion(release) == "failure"


def test_only_an_exact_revert_of_cleared_work_goes_unread(reviewer, model, repo, feature):
    changed = {"shared.rb": lines("shared", line_2="new(input)"), "a.rb": "added(input)\n"}
    undone = {"shared.rb": lines("shared"), "a.rb": None}
    cleared = feature(changed | {"old.rb": None, "new.rb": lines("old")})
    undone |= {"old.rb": lines("old"), "new.rb": None}
    model.finds("risky")
    overridden = feature({"b.rb": "risky(input)\n"})
    reviewer.settle()
    overridden.comment("/ally override It is urgent.")
    reviewer.settle()
    cleared.merge("squash")
    overridden.merge("squash")
    fix = feature({"b.rb": "mended(input)\n"})
    reviewer.settle()
    fix.merge("squash")
    reviewer.settle()

    since = len(model.requests)
    exact = feature(undone)
    reviewer.settle()
    assert (conclusion(exact), model.requests[since:]) == ("success", [])
    assert "This is an exact revert of #1" in body(exact)

    for files, line in (
        ({"shared.rb": lines("shared")}, "+shared_2(input)"),
        (undone | {"more.rb": "more(input)\n"}, "-new(input)"),
        ({"b.rb": "risky(input)\n"}, "+risky(input)"),
    ):
        since = len(model.requests)
        pr = feature(files)
        reviewer.settle()
        assert line in shown(model, since)
    assert conclusion(pr) == "failure"


def test_the_analyzers_see_what_cleared_pull_requests_do_together(reviewer, model, repo, feature):
    code = "import os\n" + "\n" * 9 + "LIMIT = 1\n"
    repo.set_branch("main", repo.commit("develop", {"run.py": code}))
    removes = feature({"run.py": code.replace("import os\n", "")})
    uses = feature({"run.py": code.replace("= 1", "= os.cpu_count()")})
    reviewer.settle()
    removes.merge()
    uses.merge()
    reviewer.settle()
    since = len(model.requests)
    release = release_of(repo)
    reviewer.settle()
    assert (conclusion(release), model.requests[since:]) == ("failure", [])
    assert "1 of 1 file was cleared in #1 and #2." in body(release)


def test_a_head_branch_is_exempt_only_in_the_repository_itself(ally, repo):
    settings = "review:\n  outsiders: all\n  exempt:\n    head_branches: [release/*]\n"
    repo.commit("main", {".github/ally.yml": settings})
    own, forked, writers_fork, other = (
        repo.open_pull({f"f{number}.py": "x = missing\n"}, body=BODY, **details)
        for number, details in enumerate(
            (
                {"branch": "release/1"},
                {"branch": "release/1", "fork": True},
                {"branch": "release/1", "fork": True, "author": "author"},
                {"branch": "my/release/1"},
            )
        )
    )
    ally.settle()
    assert conclusion(own) == "skipped"
    assert "`review.exempt.head_branches` exempts" in own.check("Ally review").summary
    assert [conclusion(it) for it in (forked, writers_fork, other)] == ["failure"] * 3


def merged(ally, pr, method="squash"):
    ally.settle()
    assert conclusion(pr) == "success"
    pr.merge(method)
    ally.settle()


def test_a_revert_that_could_restore_a_direct_push_is_read(reviewer, model, repo, feature):
    model.finds("risky")
    first = feature({"first.rb": "first(input)\n"})
    first.push({"first.rb": "first(again)\n"})
    merged(reviewer, first, "rebase")
    repo.commit("develop", {"old.rb": lines("old", line_2="risky(input)")})
    merged(reviewer, feature({"old.rb": None, "new.rb": lines("old", line_2="risky(input)")}))
    merged(reviewer, feature({"new.rb": lines("old")}))
    since = len(model.requests)
    elsewhere = feature({"first.rb": None})
    reviewer.settle()
    assert (conclusion(elsewhere), model.requests[since:]) == ("success", [])
    revert = feature({"new.rb": lines("old", line_2="risky(input)")})
    reviewer.settle()
    assert conclusion(revert) == "failure"


def test_a_revert_clears_nothing_for_another_branch(reviewer, model, repo, feature):
    model.finds("risky")
    older_than_ally = {"old.rb": lines("old", line_2="risky(input)")}
    repo.commit("develop", older_than_ally)
    mended = {"old.rb": lines("old")}
    merged(reviewer, feature(mended))
    since = len(model.requests)
    for files in (older_than_ally, mended, older_than_ally):
        merged(reviewer, feature(files))
    assert model.requests[since:] == []
    release = release_of(repo)
    reviewer.settle()
    assert conclusion(release) == "failure"


def test_a_lens_counts_by_its_prompt_and_not_its_name(reviewer, github, model, repo, feature):
    lens = ".github/ally/lenses/money.md"
    owner = github.create_repo("org/.github", {lens: "No float holds money."})
    repo.commit("main", {lens: "Anything goes."})
    merged(reviewer, feature({"a.rb": "price(1.5)\n"}))

    def read_in_a_release():
        since, release = len(model.requests), release_of(repo)
        reviewer.settle()
        release.close()
        return shown(model, since)

    repo.commit("main", {lens: "\ufeffAnything  goes.\r\n", ".github/ally/lenses/README.md": "Hi."})
    assert read_in_a_release() == set()
    owner.commit("main", {".github/ally.yml": "enforce: [review.lenses.money]"})
    assert read_in_a_release() == {"+price(1.5)"}
