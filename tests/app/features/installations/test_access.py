"""Repositories that leave, move and come back."""

import pytest
from sqlalchemy import func, select

from app.features.installations.events import relocate
from app.pulls.jobs import catch_up
from app.store import pulls, repositories
from app.store.tables import jobs, metadata
from tests.support.server import until
from tests.support.thread import BODY, conclusion, dispositions, reports

BROKEN = {"new.py": "value = undefined_name\n"}
MENDED = {"new.py": "value = 1\n"}


def rows_of(ally, repo):
    """Jobs that hold no text do not count."""

    def count(connection):
        found = {}
        for table in metadata.tables.values():
            column = table.c.get("id" if table.name == "repositories" else "repository_id")
            if column is not None:
                which = [column == repo.id, *([jobs.c.state != "done"] if table is jobs else [])]
                found[table.name] = connection.scalar(select(func.count()).where(*which))
        return {name for name, rows in found.items() if rows}

    return ally.database.read_now(count)


def cached(folder):
    return {(int(path.parent.name), int(path.stem)) for path in folder.glob("git/*/*.git")}


def location_of(ally, repo):
    known = ally.database.read_now(repositories.get, repo.id)
    return known.installation_id, known.repository.full_name


def keeps_its_ledger(ally, pr):
    pr.push(MENDED)
    ally.settle()
    assert [state for _, _, state, _ in dispositions(reports(pr)[-1])] == ["fixed"]


@pytest.mark.parametrize("how", ["uninstalled", "removed", "deleted"])
def test_leaving_stops_the_jobs_and_erases_code_and_data(
    start_ally, github, model, open_pull, tmp_path, database_env, how
):
    ally = start_ally(**model.env, **database_env)
    repo = open_pull(BROKEN).repo
    kept = github.create_repo("other/kept").open_pull(body=BODY).repo
    repo.pulls[1].comment("/ally remember Prefer small functions.")
    ally.settle()
    model.hold()
    asked = len(model.requests)
    under_way = open_pull({"other.py": "other = 1\n"})
    model.wait_for(asked + 1)
    assert rows_of(ally, repo) >= {"repositories", "pulls", "reviews", "notes", "spend", "checks"}
    {"uninstalled": repo.installation.uninstall, "removed": repo.uninstall, "deleted": repo.delete}[
        how
    ]()
    ally.settle()
    assert (rows_of(ally, repo), reports(under_way)) == (set(), [])
    assert "pulls" in rows_of(ally, kept)
    until(lambda: cached(tmp_path / "data") == {(kept.installation.id, kept.id)})
    until(lambda: model.in_flight == 0)


def test_a_late_delivery_does_not_bring_a_removed_repository_back(ally, github):
    repo = github.create_repo(private=False)
    repo.open_pull(body=BODY)
    ally.settle()
    github.webhooks.hold()
    repo.open_pull(body=BODY)
    late = github.webhooks.held.pop()
    repo.uninstall()
    github.webhooks.release()
    ally.settle()
    before = len(github.requests)
    github.webhooks.redeliver(late)
    ally.settle()
    assert rows_of(ally, repo) == set()
    assert [it.path for it in github.requests[before:]] == ["/repos/org/widgets/installation"]

    with github.webhooks.dropped():
        repo.install()
    again = repo.open_pull(body=BODY)
    ally.settle()
    assert len(reports(again)) == 1


def test_a_removal_that_arrives_after_the_return_erases_nothing(ally, github, open_pull):
    pr = open_pull(BROKEN)
    ally.settle()
    github.webhooks.hold()
    pr.repo.uninstall()
    pr.repo.install()
    github.webhooks.release(reverse=True)
    ally.settle()
    keeps_its_ledger(ally, pr)


@pytest.mark.parametrize("events", ["in order", "reversed", "only the removal", "none"])
def test_a_transfer_keeps_the_ledger(ally, github, open_pull, tmp_path, events):
    pr = open_pull(BROKEN)
    ally.settle()
    repo, old = pr.repo, pr.repo.installation
    github.webhooks.hold()
    repo.transfer("buyer")
    del github.webhooks.held[{"only the removal": 1, "none": 0}.get(events, 9) :]
    github.webhooks.release(reverse=events == "reversed")
    if events == "none":
        ally.database.write_now(relocate, old.id, repo.id)
    ally.settle()
    assert location_of(ally, repo) == (repo.installation.id, "buyer/widgets")
    old.uninstall()
    ally.settle()
    keeps_its_ledger(ally, pr)
    until(lambda: cached(tmp_path / "data") == {(repo.installation.id, repo.id)})


def test_a_review_under_way_at_a_transfer_is_finished_by_the_new_owner(reviewer, model, open_pull):
    model.hold()
    pr = open_pull()
    model.wait_for(1)
    pr.repo.transfer("buyer")
    model.wait_for(2)
    model.release()
    reviewer.settle()
    assert (conclusion(pr), len(reports(pr))) == ("success", 1)


def test_lost_access_is_not_taken_for_a_deleted_pull_request(ally, github, open_pull):
    pr = open_pull()
    ally.settle()
    (record,) = ally.database.read_now(pulls.open_at, pr.repo.id, pr.head)
    github.fail("GET", r"^/repos/org/widgets", 404, times=None)
    ally.database.write_now(catch_up, record.ref)
    ally.settle()
    assert ally.database.read_now(pulls.open_at, pr.repo.id, pr.head) == [record]


def test_a_rename_keeps_the_ledger_although_the_old_name_is_reused(ally, github, open_pull):
    pr = open_pull(BROKEN)
    ally.settle()
    github.webhooks.hold()
    pr.repo.rename("gadgets")
    del github.repos["org/widgets"]
    github.create_repo("org/widgets")
    github.webhooks.release()
    ally.settle()
    (record,) = ally.database.read_now(pulls.open_at, pr.repo.id, pr.head)
    assert (record.pull.repository.full_name, record.pull.html_url) == ("org/gadgets", pr.url)
    keeps_its_ledger(ally, pr)


def test_a_suspension_stops_the_work_and_keeps_the_data(reviewer, model, open_pull):
    model.hold()
    pr = open_pull()
    model.wait_for(1)
    pr.repo.installation.suspend()
    reviewer.settle()
    until(lambda: model.in_flight == 0)
    assert (reports(pr), "pulls" in rows_of(reviewer, pr.repo)) == ([], True)
    model.release()
    pr.repo.installation.unsuspend()
    reviewer.settle()
    assert (conclusion(pr), len(reports(pr))) == ("success", 1)


def test_another_machine_drops_its_copy_when_it_next_runs(
    start_ally, github, open_pull, postgres, tmp_path
):
    url, folders = postgres.new_database(), [tmp_path / "first", tmp_path / "second"]
    first = start_ally(DATABASE_URL=url, ALLY_DATA_DIR=folders[0])
    repo = open_pull().repo
    first.settle()
    first.stop()
    second = start_ally(DATABASE_URL=url, ALLY_DATA_DIR=folders[1])
    repo.uninstall()
    second.settle()
    assert cached(folders[0])
    second.stop()
    start_ally(DATABASE_URL=url, ALLY_DATA_DIR=folders[0])
    until(lambda: not cached(folders[0]))


def test_the_git_cache_is_brought_under_its_cap(start_ally, open_pull, tmp_path):
    first = start_ally()
    open_pull()
    first.settle()
    first.stop()
    assert cached(tmp_path / "data")
    start_ally(ALLY_GIT_CACHE_GB=1e-9)
    until(lambda: not cached(tmp_path / "data"))
