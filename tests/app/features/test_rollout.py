"""Advisory mode, drafts, and the pull requests that are older than Ally."""

import time
from itertools import pairwise

import pytest
from typer.testing import CliRunner

from app.cli import cli
from app.days import DAY, day_start
from app.features import backfill
from app.sweep import dormant
from reviewers.types.host import Cap
from reviewers.types.report import Usage
from tests.support.server import until
from tests.support.sweep import sweep, unannounced
from tests.support.thread import BODY, CHECK, conclusion, reports

FILE = ".github/ally.yml"
DESCRIPTION = "Ally description"
BROKEN = {"new.py": "value = missing\n"}
ADVISORY = "review: {mode: advisory, event: verdict}"


@pytest.fixture(autouse=True)
def _no_spacing(monkeypatch):
    monkeypatch.setattr(dormant, "SPACING_SECONDS", 0)


def both(pr):
    return conclusion(pr), conclusion(pr, DESCRIPTION)


def shown(check):
    return f"{check.title}\n{check.summary}"


def old_pull(repo, name, **details):
    pr = repo.open_pull({f"{name}.py": f"{name} = 1\n"}, **{"body": BODY} | details)
    pr.created_at = pr.updated_at = time.time() - DAY + pr.number
    return pr


def test_advisory_mode_blocks_nothing_until_it_is_left(github, ally, open_pull):
    blocked = open_pull(BROKEN, settings=ADVISORY, body="")
    repo, draft = blocked.repo, open_pull({"draft.py": "draft = 1\n"}, draft=True)
    repo.set_branch("has-it", blocked.head)
    blocked.push({"more.py": "more = 1\n"})
    ally.settle()
    clean = repo.open_pull(head=blocked.head, base="has-it", body=BODY)
    group = blocked.enqueue()
    ally.settle()
    assert both(blocked) == both(draft) == ("neutral", "neutral")
    assert {it.state for it in reports(blocked)} == {"COMMENTED"}
    assert len(blocked.review_comments) == 1
    for check in (clean.check(CHECK), repo.check(CHECK, group.head)):
        assert check.conclusion == "neutral"
        assert shown(check).startswith("Advisory: ")
        assert "Otherwise it would fail" in shown(check)
    assert "Otherwise it would be pending" in shown(draft.check(CHECK))

    repo.commit("main", {FILE: f"{ADVISORY}\nsweeep:"})
    typo = open_pull({"typo.py": "typo = 1\n"})
    ally.settle()
    assert both(typo) == ("neutral", "neutral")
    assert "Otherwise it would require action" in shown(typo.check(CHECK))

    repo.commit("main", {FILE: "review: {event: verdict}"})
    ally.settle()
    assert (both(blocked), both(draft)) == (("failure", "failure"), ("queued", "queued"))
    assert "Advisory" not in shown(blocked.check(CHECK))


def test_an_owner_rolls_out_and_back(github, ally, open_pull):
    owner = github.create_repo("org/.github", {FILE: "review: {event: verdict}"})
    pr = open_pull(BROKEN)
    idle = github.create_repo("org/idle", installed=False)
    old = old_pull(idle, "old")
    idle.install()
    ally.settle()
    assert (reports(pr)[-1].state, both(old)) == ("CHANGES_REQUESTED", ("queued", "queued"))
    owner.commit("main", {FILE: ADVISORY})
    sweep(ally)
    assert (reports(pr)[-1].state, conclusion(pr)) == ("DISMISSED", "neutral")
    assert both(old) == ("neutral", "neutral")
    with unannounced(github):
        idle.commit("main", {FILE: "review: {mode: blocking}"})
    sweep(ally)
    assert (both(old), conclusion(pr)) == (("queued", "queued"), "neutral")
    owner.commit("main", {FILE: ""})
    ally.settle()
    assert conclusion(pr) == "failure"


def test_an_advisory_check_is_neutral_throughout_an_outage(github, reviewer, model, open_pull):
    model.fail(401, times=None)
    pr = open_pull(settings=ADVISORY)
    reviewer.settle()
    assert "Otherwise it would require action" in shown(pr.check(CHECK))
    writes = [it.body for it in github.requests if "check-runs" in it.path and it.body]
    assert {it.get("conclusion") for it in writes} == {"neutral"}


def test_drafts_are_reviewed_where_the_settings_say_so(ally, open_pull):
    settings = "review: {drafts: true}\ndescription: {gate_review: true}"
    pr = open_pull(BROKEN, settings=settings, draft=True)
    ally.settle()
    assert both(pr) == ("failure", "success")


def run(*arguments, answer=None):
    result = CliRunner().invoke(cli, ["backfill", *arguments], input=answer, catch_exceptions=False)
    return result.exit_code, result.output


def test_a_backfill_asks_first_and_yields_to_people(github, start_ally, model, monkeypatch):
    monkeypatch.setattr(backfill, "SPACING_SECONDS", 0)
    monkeypatch.setattr("app.logs.configure", lambda level: None)
    ally = start_ally(**model.env, ALLY_CONCURRENCY=1)
    repo = github.create_repo(installed=False)
    older, asked, newest = (old_pull(repo, name) for name in ("older", "asked", "newest"))
    draft, outside = old_pull(repo, "draft", draft=True), old_pull(repo, "outside", fork=True)
    older.body, outside.updated_at = "", older.updated_at - 1
    repo.install()
    ally.settle()
    assert {both(pr) for pr in repo.open_pulls} == {("queued", "queued")}
    assert "comment `/ally review`" in shown(older.check(DESCRIPTION))

    assert run("org/gadgets")[0] == 2
    code, output = run(answer="n\n")
    assert code == 1
    assert output.index("Estimated cost of 4 reviews") < output.index("Queue 4 reviews?")
    assert "until a maintainer asks: 1" in output
    assert "as drafts, which are reviewed once they are ready: 1" in output
    assert run()[0] == 1
    assert run("--dry-run", "--limit", "2")[1].startswith("org/widgets: 2 pull requests")
    ally.settle()
    assert not model.requests

    model.hold()
    repo.open_pull({"busy.py": "busy = 1\n"}, body=BODY)
    model.wait_for()
    assert run("ORG/Widgets", answer="y\n")[0] == 0
    until(lambda: all("position" in shown(pr.check(CHECK)) for pr in (older, asked, newest)))
    fresh = repo.open_pull({"fresh.py": "fresh = 1\n"}, body=BODY)
    request = asked.comment("/ally review")
    until(lambda: fresh.check(CHECK) and request.reactions)
    model.release()
    ally.settle()
    posted = sorted((older, asked, newest, fresh), key=lambda pr: reports(pr)[0].id)
    assert posted[:2] == [asked, fresh]
    assert [conclusion(pr) for pr in (older, draft, outside)] == ["success", "queued", "queued"]
    assert not any("outside = 1" in it.prompt or "draft = 1" in it.prompt for it in model.requests)
    assert (conclusion(older, DESCRIPTION), older.comments) == ("failure", [])
    assert run("--yes")[1].startswith("No pull request")


def test_a_backfill_leaves_room_in_the_limits_and_the_cap():
    cap, now = Cap("CAP_INSTALLATION", dollars=100, tokens=10**9), day_start(time.time()) + 60

    def times(count, dollars, spent=0, earlier=()):
        wanted = [backfill.Planned(None, Usage(input_tokens=1, cost=dollars))] * count
        return [it.at for it in backfill.schedule(wanted, cap, Usage(cost=spent), now, earlier)]

    def days(*arguments, **more):
        return [int((at - day_start(now)) // DAY) for at in times(*arguments, **more)]

    free = times(450, 0)
    assert min(later - at for at, later in pairwise(free)) == 2
    assert min(later - at for at, later in zip(free, free[200:], strict=False)) == 3600
    assert days(5, 20) == [0, 0, 1, 1, 2]
    assert days(3, 20, spent=50) == [0, 1, 1]
    assert days(2, 20, spent=100) == [1, 1]
    assert days(2, 60) == [0, 1]
    assert days(1, 1, earlier=[now + DAY]) == [2]


def test_old_pull_requests_checks_stay_within_githubs_limits():
    assert dormant.room([], 1000) == 40
    assert dormant.room([990] * 30 + [900] * 30, 1000) == 10
    assert dormant.room([0] * 245, 1000) == 5
