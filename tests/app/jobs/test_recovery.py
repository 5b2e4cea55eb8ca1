"""A real process is killed in the middle of a review."""

from dbos import DBOS

from app.jobs import queue
from app.store.tables import jobs
from tests.support.server import until
from tests.support.sweep import sweep
from tests.support.thread import CHECK, conclusion, reports


def test_a_review_killed_between_model_calls_pays_for_none_twice(
    spawn_ally, start_ally, model, open_pull, database_env
):
    first = spawn_ally(**model.env, **database_env, ALLY_LEASE=600)
    model.finds("'planted'")
    model.calls("read_file", {"path": "new.py"}, kind="verify")
    model.hang(times=1, kind="verify")
    pr = open_pull({"new.py": "value = 'planted'\n"})
    until(lambda: len(model.asked("verify")) == 2)
    paid = len(model.asked("review"))
    (killed,) = first.database.read_now(queue.find, jobs.c.queue == "reviews")
    first.kill()

    second = start_ally(**model.env, **database_env, ALLY_LEASE=600)
    second.settle()
    assert (conclusion(pr), len(reports(pr))) == ("failure", 1)
    assert (len(model.asked("review")), len(model.asked("verify"))) == (paid, 3)
    # Only the request that was in flight is sent again, with the tool round before it.
    assert model.asked("verify")[2].body == model.asked("verify")[1].body
    job = second.database.read_now(queue.get, killed.id)
    assert (job.attempt, job.crashes, job.failures) == (2, 1, 0)
    # The same workflow went on, in the second process.
    until(lambda: DBOS.get_workflow_status(killed.workflow_id).status == "SUCCESS")
    assert DBOS.get_workflow_status(killed.workflow_id).executor_id == second.runtime.worker.id


def test_a_review_that_lost_three_workers_is_run_again_by_the_sweep(
    spawn_ally, start_ally, model, open_pull
):
    model.hang()
    server, pr = spawn_ally(**model.env), open_pull()
    for attempt in (1, 2, 3):
        model.wait_for(attempt, timeout=90)
        server.kill()
        if attempt < 3:
            server = spawn_ally(**model.env)
    model.reset()
    ally = start_ally(**model.env)
    ally.settle()
    assert "WORKER_LOST" in pr.check(CHECK).title
    assert sweep(ally)["retried"] == 1
    assert (conclusion(pr), len(reports(pr))) == ("success", 1)
