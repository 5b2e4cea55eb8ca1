import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from sqlalchemy import select

from app.github.transport import Limits
from app.store import tables
from app.sweep import job as sweep_job
from tests.support.server import until
from tests.support.sweep import BEARER, post_sweep, said, sweep, unannounced, writes
from tests.support.thread import BODY, conclusion, reports, reviewed_head, standing

DESCRIPTION = "Ally description"


def test_one_sweep_brings_the_review_and_a_second_does_nothing(
    github, start_ally, database_env, open_pull
):
    ally = start_ally(**database_env)
    with github.webhooks.dropped():
        pr = open_pull()
    assert sweep(ally) == {"queued": 1, "recovered": 1}
    assert [reviewed_head(it) for it in reports(pr)] == [pr.head]
    assert conclusion(pr, DESCRIPTION) == "success"

    before = len(github.requests)
    assert sweep(ally) == {}
    assert not writes(github, before)

    before = len(github.requests)
    assert sweep(ally) == {}
    assert not [request for request in github.requests[before:] if request.charged]


def test_every_kind_of_missed_change_is_repaired(github, ally, open_pull):
    settings = "review: {exempt: {labels: [skip]}}"
    pushed = open_pull(settings=settings)
    closed, draft, labelled = open_pull(draft=True), open_pull(draft=True), open_pull()
    edited, retargeted = open_pull(body=""), open_pull()
    pushed.repo.commit("release", {"new.py": "other = 1\n", "notes.txt": "x\n"})
    ally.settle()
    assert conclusion(edited, DESCRIPTION) == "failure"
    runs_before = len(retargeted.repo.check_runs[retargeted.head])
    with unannounced(github):
        pushed.push({"new.py": "value = 2\n"})
        closed.close()
        draft.ready()
        labelled.label("skip")
        edited.edit(body=BODY)
        retargeted.retarget("release")

    assert sweep(ally) == {"queued": 3, "refreshed": 3}
    assert reviewed_head(standing(pushed)[-1]) == pushed.head
    assert conclusion(draft) == "neutral"
    assert conclusion(edited, DESCRIPTION) == "success"
    assert len(retargeted.repo.check_runs[retargeted.head]) > runs_before
    assert conclusion(labelled) == "skipped"
    assert conclusion(closed) == "cancelled"


def test_the_longest_wait_goes_first(github, start_ally, open_pull):
    ally = start_ally(ALLY_CONCURRENCY=1)
    with unannounced(github):
        pulls = [open_pull({f"{name}.py": "value = 1\n"}) for name in "abc"]
    pulls[0].repo.installation.created_at -= 3600
    for pr, age in zip(pulls, (10, 300, 100), strict=True):
        pr.created_at = pr.updated_at = time.time() - age
    sweep(ally)
    assert [pr.number for pr in sorted(pulls, key=lambda pr: pr.reviews[0].id)] == [2, 3, 1]


def test_a_check_that_could_not_be_written_is_written(github, ally, open_pull):
    refusal = github.fail("POST", r"/check-runs$", 403, times=None)
    pr = open_pull()
    ally.settle()
    refusal.clear()
    assert pr.check("Ally review") is None
    assert sweep(ally) == {"repaired": 1}
    assert (conclusion(pr), conclusion(pr, DESCRIPTION)) == ("neutral", "success")
    assert len(reports(pr)) == 1


def test_a_check_left_pending_on_an_old_head_is_ended(github, ally, open_pull):
    pr = open_pull(draft=True)
    ally.settle()
    # Only the old head's: the new head's check may be updated too, depending on the order of jobs.
    runs = "|".join(str(pr.check(name).id) for name in ("Ally review", "Ally description"))
    first, refusal = pr.head, github.fail("PATCH", rf"/check-runs/({runs})$", 403, times=None)
    pr.push({"new.py": "value = 2\n"})
    ally.settle()
    refusal.clear()
    assert sweep(ally) == {"repaired": 1}
    assert pr.check("Ally review", first).conclusion == "cancelled"
    assert sweep(ally) == {}


def test_repaired_settings_bring_the_review(reviewer, open_pull):
    pr = open_pull(settings="review: {auto: maybe}")
    reviewer.settle()
    assert sweep(reviewer) == {}
    assert "CONFIG_INVALID" in pr.check("Ally review").summary
    pr.repo.commit("main", {".github/ally.yml": "review: {auto: true}"})
    assert sweep(reviewer) == {"queued": 1}
    assert (conclusion(pr), conclusion(pr, DESCRIPTION)) == ("success", "success")


def test_changed_settings_reach_open_pull_requests(ally, open_pull):
    pr = open_pull(settings="review: {auto: false}")
    ally.settle()
    assert sweep(ally) == {}
    pr.repo.commit("main", {".github/ally.yml": None})
    assert sweep(ally) == {"queued": 1}
    assert conclusion(pr) == "neutral"


def test_a_restored_model_brings_the_review(start_ally, model, open_pull):
    first = start_ally(**model.env)
    pr = open_pull()
    first.settle()
    first.stop()
    without = start_ally()
    pr.push({"new.py": "value = 2\n"})
    without.settle()
    assert sweep(without) == {}
    assert "MODEL_VANISHED" in pr.check("Ally review").summary
    without.stop()
    assert sweep(start_ally(**model.env)) == {"retried": 1}
    assert conclusion(pr) == "success"


def test_a_capped_review_resumes_the_next_day(start_ally, model, open_pull):
    ally = start_ally(**model.env, ALLY_CAP_INSTALLATION_TOKENS=1_000_000)
    installation = open_pull(draft=True).repo.installation
    spent = {"installation_id": installation.id, "repository_id": 1, "number": 1, "purpose": ""}
    spent |= {"at": time.time(), "tokens": 1_000_000, "dollars": 0}
    ally.database.write_now(lambda c: c.execute(tables.spend.insert(), spent).close())
    pr = open_pull({"other.py": "value = 1\n"})
    ally.settle()
    assert sweep(ally) == {}
    assert "CAP_INSTALLATION" in pr.check("Ally review").summary

    def pass_a_day(connection):
        for column in (tables.spend.c.at, tables.reviews.c.finished_at):
            connection.execute(column.table.update().values({column: column - 86_400}))

    ally.database.write_now(pass_a_day)
    assert sweep(ally) == {"retried": 1}
    assert conclusion(pr) == "success"


def test_a_stale_listing_never_replaces_a_newer_record(github, ally, open_pull):
    pr = open_pull()
    ally.settle()
    listing = github.gate("GET", r"/pulls$", after_write=True)
    with ThreadPoolExecutor() as pool:
        sweeping = pool.submit(post_sweep, ally)
        assert listing.reached.wait(30)
        pr.push({"new.py": "value = 2\n"})
        later = open_pull({"later.py": "value = 1\n"})
        until(lambda: later.check("Ally review") and pr.check("Ally review"))
        listing.release()
        counts = sweeping.result()
    ally.settle()
    assert (counts["queued"], counts["refreshed"]) == (0, 0)
    heads = ally.database.read_now(lambda c: c.scalars(select(tables.pulls.c.head)).all())
    assert set(heads) == {pr.head, later.head}


def test_a_missed_comment_is_answered_once(github, ally, open_pull):
    pr = open_pull()
    ally.settle()
    with github.webhooks.dropped():
        ask = pr.comment("/ally pause")
    assert sweep(ally) == {"recovered": 1}
    assert ask.reactions == ["eyes"]
    github.webhooks.redeliver(next(it for it in github.webhooks.deliveries if it.status == 0))
    assert sweep(ally) == {}
    assert len(said(pr, "/ally resume")) == 1


def test_a_recovered_pause_does_not_undo_a_later_resume(github, ally, open_pull):
    pr = open_pull()
    with github.webhooks.dropped():
        pr.comment("/ally pause")
    time.sleep(1 - time.time() % 1)  # GitHub's times are whole seconds.
    pr.comment("/ally resume")
    ally.settle()
    sweep(ally)
    pr.push({"new.py": "value = 2\n"})
    ally.settle()
    assert conclusion(pr) == "neutral"


def test_a_comment_outlasts_a_long_outage(github, start_ally, open_pull):
    ally = start_ally(ALLY_RETRY_DELAY=0.0001)
    pr = open_pull()
    ally.settle()
    outage = github.fail("GET", r"/permission$", 408, times=None)
    with mock.patch.object(Limits, "back_off", mock.AsyncMock()):
        ask = pr.comment("/ally pause")
        ally.settle()
    outage.clear()
    assert not ask.reactions
    assert sweep(ally) == {"retried": 1}
    assert (ask.reactions, sweep(ally)) == (["eyes"], {})


def test_two_sweeps_at_once_act_as_one(github, ally, open_pull):
    with unannounced(github):
        pr = open_pull()
    listing, together = github.gate("GET", r"/pulls$"), threading.Barrier(2)

    def ask():
        together.wait()
        return post_sweep(ally)

    with ThreadPoolExecutor() as pool:
        both = [pool.submit(ask), pool.submit(ask)]
        assert listing.reached.wait(30)
        time.sleep(0.3)
        listing.release()
        first, second = (it.result() for it in both)
    ally.settle()
    assert first == second
    assert first["queued"] == 1
    assert len([it for it in github.requests if it.path.endswith("/pulls")]) == 1
    assert len(reports(pr)) == 1


def test_the_route_needs_the_token(start_ally):
    ally = start_ally()
    assert ally.request("POST", "/sweep", b"")[0] == 401
    assert ally.request("POST", "/sweep", b"", {"Authorization": "Bearer wrong"})[0] == 401
    ally.stop()
    assert start_ally(ALLY_ADMIN_TOKEN=None).request("POST", "/sweep", b"", BEARER)[0] == 401


def test_a_sweep_that_cannot_start_says_why(github, ally):
    github.fail("GET", r"^/app/installations$", 403, message="No access")
    status, text = ally.request("POST", "/sweep", b"", BEARER)
    assert (status, "No access" in text) == (502, True)


def test_a_stuck_repository_holds_up_no_other(github, start_ally, open_pull, caplog):
    ally = start_ally(ALLY_STALL_TIMEOUT=2)
    github.create_repo("org/stuck")
    with unannounced(github):
        pr = open_pull()
    github.gate("GET", r"/stuck/pulls$", times=None)
    assert sweep(ally) == {"queued": 1, "failed": 1, "failures": ["org/stuck: stuck for 2.0s"]}
    assert reports(pr)
    assert sweep(ally)["failed"] == 1
    assert len([it for it in caplog.messages if "org/stuck" in it]) == 1


def test_a_stuck_sweep_is_logged_once(github, start_ally, monkeypatch, caplog):
    monkeypatch.setattr(sweep_job, "_MIN_WARNING_SECONDS", 0)
    gate = github.gate("GET", r"^/app/installations$")
    start_ally(ALLY_SWEEP_INTERVAL=0.1)
    until(lambda: "the sweep is stuck" in caplog.text)
    time.sleep(0.5)
    assert (caplog.text.count("the sweep is stuck"), gate.hits) == (1, 1)
    assert len([it for it in github.requests if it.path == "/app/installations"]) == 1


def test_the_schedule_sweeps_by_itself(github, start_ally, open_pull):
    pr = open_pull()
    start_ally(ALLY_SWEEP_INTERVAL=0.2)
    until(lambda: reports(pr))


def test_an_unsuspended_installation_is_caught_up(github, ally, open_pull):
    pr = open_pull()
    ally.settle()
    pr.repo.installation.suspend()
    pr.push({"new.py": "value = 2\n"})
    assert sweep(ally) == {}
    pr.repo.installation.unsuspend()
    ally.settle()
    assert conclusion(pr) == "neutral"


def test_the_owners_shared_settings_are_followed(github, ally, open_pull):
    shared = github.create_repo("org/.github", {".github/ally.yml": "review: {auto: false}"})
    pr = open_pull()
    ally.settle()
    assert (sweep(ally), conclusion(pr)) == ({}, "queued")
    shared.commit("main", {".github/ally.yml": "review: {auto: true}"})
    assert (sweep(ally), conclusion(pr)) == ({"queued": 1}, "neutral")


def test_a_missed_removal_erases_the_repository(github, ally, open_pull):
    pr = open_pull()
    ally.settle()
    with unannounced(github):
        pr.repo.uninstall()
    sweep(ally)
    assert not ally.database.read_now(lambda c: c.execute(select(tables.pulls)).all())
