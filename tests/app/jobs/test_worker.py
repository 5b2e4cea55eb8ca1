"""Real workers on both databases, with jobs that do only what each test needs."""

import asyncio
import errno
import time
from collections import Counter
from contextlib import AsyncExitStack, nullcontext, suppress
from datetime import timedelta

import pytest
from dbos import DBOS

from app import stall
from app.jobs import attempt, engine, gate, queue, worker
from app.jobs.job import JobType, LeaseLostError, RetryLater
from app.store.records import PullRef
from app.store.tables import jobs, workers
from reviewers.types.problems import ReviewError
from tests.support.postgres import settings_for


class Harness:
    def __init__(self, database, env, folder, stack):
        self.database, self._env, self._folder, self._stack = database, env, folder, stack

    async def start(self, run, *, name="toy", tries=3, changed=None, every=None, **values):
        settings = settings_for(self._folder, self._env, **{"retry_delay": 0.01} | values)
        job_types = {name: JobType(name, run, tries=tries, changed=changed, every=every)}
        started = worker.Worker(self.database, settings, job_types, run)
        await started.start()
        self._stack.push_async_callback(started.stop)
        return started

    def add(self, payload=None, installation=1, job_type="toy", queue_name="reviews"):
        return self.database.write_now(
            queue.enqueue, job_type, PullRef(installation), payload, queue=queue_name
        )

    def job(self, job_id):
        return self.database.read_now(queue.get, job_id)

    async def reaches(self, job_id, state):
        await until(lambda: self.job(job_id).state == state)
        return self.job(job_id)

    def give_to(self, worker_id, job_id, **values):
        held = {"state": "running", "worker_id": worker_id, "attempt": self.job(job_id).attempt + 1}
        return self.database.write_now(queue.update, job_id, **held | values)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


async def succeed(job):
    return job.payload


async def hang(job):
    await asyncio.Event().wait()


@pytest.fixture
async def harness(database, database_env, tmp_path):
    async with AsyncExitStack() as stack:
        yield Harness(database, database_env, tmp_path / "data", stack)


async def test_every_ending_frees_the_slot(harness, caplog):
    # Parallel workers cannot report a log that holds half an emoji.
    caplog.set_level("CRITICAL", "app.jobs")

    async def run(job):
        match job.payload:
            case "transient":
                raise ReviewError("MODEL_UNAVAILABLE")
            case "permanent":
                raise ReviewError("MODEL_REFUSED")
            case "bug":
                raise KeyError
            case "unstorable":
                return {object()}
            case "unstorable error":
                raise ReviewError("MODEL_REFUSED", "half an emoji: \ud83d")
            case "hang":
                await hang(job)
        return job.payload

    endings = ("hang", "transient", "permanent", "bug", "unstorable", "unstorable error", "fine")
    ids = {it: harness.add(it) for it in endings}
    await harness.start(run, concurrency=1)
    await harness.reaches(ids["hang"], "running")
    harness.database.write_now(queue.cancel_job, ids["hang"])
    await until(lambda: not harness.database.read_now(queue.find, queue.UNFINISHED))
    ended = {name: harness.job(job_id) for name, job_id in ids.items()}
    assert {k: (v.state, v.attempt, v.problem and v.problem.code) for k, v in ended.items()} == {
        "hang": ("cancelled", 1, None),
        "transient": ("failed", 3, "MODEL_UNAVAILABLE"),
        "permanent": ("failed", 1, "MODEL_REFUSED"),
        "bug": ("failed", 3, "INTERNAL_ERROR"),
        "unstorable": ("failed", 3, "INTERNAL_ERROR"),
        "unstorable error": ("failed", 3, "INTERNAL_ERROR"),
        "fine": ("done", 1, None),
    }


async def test_a_full_disk_or_a_postponement_costs_no_try(harness):
    causes = [
        OSError(errno.ENOSPC, "No space left on device"),
        ReviewError("GIT_FAILED", "git fetch: write error: No space left on device"),
        RetryLater(),
    ]

    async def run(job):
        if causes:
            raise causes.pop()

    await harness.start(run, tries=1)
    job = await harness.reaches(harness.add(), "done")
    assert (job.attempt, job.failures) == (4, 0)


async def test_a_worker_with_a_full_disk_leaves_reviews_to_others(harness, monkeypatch):
    full = [True]
    monkeypatch.setattr("app.store.data_folder.disk_is_full", lambda folder: full[0])
    review, chore = harness.add(), harness.add(queue_name="chores")
    await harness.start(succeed)
    await harness.reaches(chore, "done")
    assert harness.job(review).attempt == 0
    full[0] = False
    await harness.reaches(review, "done")


async def test_a_stall_is_retried_but_progress_and_a_rate_limit_are_no_stall(harness):
    stalled = harness.add("stalls")

    async def run(job):
        if job.payload == "stalls":
            await hang(job)
        with stall.paused() if job.payload == "waits" else nullcontext():
            while harness.job(stalled).state != "failed":
                if job.payload == "works":
                    stall.progressed()
                await asyncio.sleep(0.02)

    others = [harness.add("works"), harness.add("waits")]
    await harness.start(run, tries=2, stall_timeout=0.7, concurrency=3)
    job = await harness.reaches(stalled, "failed")
    assert (job.attempt, job.problem.code) == (2, "STALLED")
    assert [(await harness.reaches(it, "done")).attempt for it in others] == [1, 1]


async def test_an_attempt_that_ignores_cancellation_loses_its_slot_and_its_lease(
    harness, monkeypatch
):
    monkeypatch.setattr(attempt, "CLEAN_UP_SECONDS", 0.1)
    relent, refused = asyncio.Event(), []

    async def run(job):
        if job.attempt > 1:
            return
        while not relent.is_set():
            with suppress(asyncio.CancelledError):
                await relent.wait()
        try:
            harness.database.read_now(queue.require_lease, job)
        except LeaseLostError:
            refused.append(job.attempt)

    await harness.start(run, stall_timeout=0.2, concurrency=1)
    job = await harness.reaches(harness.add(), "done")
    relent.set()
    await until(lambda: refused)
    assert (job.attempt, job.failures) == (2, 1)


async def test_a_fault_in_one_jobs_hook_does_not_stop_the_queue(harness):
    def changed(connection, job):
        if job.payload == "poison":
            connection.exec_driver_sql("SELECT nothing FROM nowhere")

    ids = [harness.add("poison"), harness.add("fine")]
    await harness.start(succeed, changed=changed)
    assert [(await harness.reaches(it, "done")).result for it in ids] == ["poison", "fine"]


async def test_an_unknown_job_type_waits_for_the_release_that_knows_it(harness):
    new, old = harness.add(job_type="new"), harness.add()
    older = await harness.start(succeed)
    await harness.reaches(old, "done")
    assert harness.job(new).attempt == 0
    await older.stop()
    await harness.start(succeed, name="new")
    await harness.reaches(new, "done")


async def test_a_wait_past_the_gate_timeout_ends_with_its_code(harness):
    first, second = harness.add(), harness.add()
    await harness.start(hang, concurrency=1, gate_timeout=0.1)
    assert (await harness.reaches(second, "failed")).problem.code == "GATE_TIMEOUT"
    assert harness.job(first).state == "running"


async def test_stopping_hands_jobs_back_at_no_cost(harness):
    async def loses_its_child(job):
        asyncio.get_running_loop().call_soon(started.halt)
        raise ReviewError("GIT_FAILED", "git fetch: exit status -15")

    started = await harness.start(loses_its_child, tries=1)
    job_id = harness.add()
    await until(lambda: harness.job(job_id).attempt)
    await started.stop()
    job = harness.job(job_id)
    assert (job.state, job.failures, job.crashes) == ("waiting", 0, 0)
    assert not harness.database.read_now(lambda c: c.execute(workers.select()).all())


async def test_a_silent_workers_job_is_taken_over_and_the_old_attempt_is_fenced(harness):
    row = {"started_at": 0, "heartbeat_at": time.time(), "lease": 1, "capacity": 1}
    silent = workers.insert().values(id="silent", concurrency=2, **row)
    harness.database.write_now(lambda c: c.execute(silent).close())
    old = harness.give_to("silent", harness.add())
    await harness.start(hang, lease=2)
    await until(lambda: harness.job(old.id).attempt == 2)
    assert harness.job(old.id).started_at > row["heartbeat_at"] + row["lease"]
    with pytest.raises(LeaseLostError):
        harness.database.read_now(queue.require_lease, old)


async def test_a_job_whose_admission_the_worker_never_saw_runs_at_no_cost(harness, monkeypatch):
    monkeypatch.setattr(worker, "_RECOVERY_SECONDS", -1)
    started = await harness.start(succeed)

    def admit_unseen(connection):
        job_id = queue.enqueue(connection, "toy", PullRef(1))
        gate.admit(connection, gate.Opening("chores", 1, 1, ("toy",)), started.id, time.time())
        return queue.get(connection, job_id)

    lost = harness.database.write_now(admit_unseen)
    assert lost.state == "running"
    job = await harness.reaches(lost.id, "done")
    assert (job.attempt, job.failures, job.crashes) == (2, 0, 0)


async def test_a_worker_that_was_only_slow_clears_its_job_of_the_crash(harness):
    await harness.start(hang)
    job_id = harness.add()
    await harness.reaches(job_id, "running")
    recovered = {"state": "waiting", "worker_id": None, "crashes": 1, "due_at": time.time() + 600}
    harness.database.write_now(queue.update, job_id, **recovered)
    await until(lambda: harness.job(job_id).crashes == 0)


async def test_a_job_that_keeps_killing_its_worker_is_given_up_and_its_neighbour_is_not(
    harness, monkeypatch
):
    culprit, neighbour = harness.add("kills"), harness.add()
    monkeypatch.setattr(worker, "_RECOVERY_SECONDS", -1)
    for name in ("first", "second", "third"):
        opening = gate.Opening("reviews", 9, 9, ("toy",))
        taken = harness.database.write_now(gate.admit, opening, name, time.time())
        assert [job.id for job in taken] == [culprit, neighbour][: 1 if name == "third" else 2]
        bystander = await harness.start(hang, name="other")
        await until(lambda: not harness.database.read_now(queue.find, jobs.c.state == "running"))
        await bystander.stop()
    await harness.start(succeed)
    await harness.reaches(neighbour, "done")
    assert (harness.job(culprit).state, harness.job(culprit).problem.code) == (
        "failed",
        "WORKER_LOST",
    )
    harness.database.write_now(queue.requeue, ids=[culprit])
    await harness.reaches(culprit, "done")


async def test_rate_limited_installations_leave_room_for_others(harness, monkeypatch):
    monkeypatch.setattr(worker, "SHORT_JOB_CAPACITY", 2)

    async def run(job):
        if job.payload == "limited":
            with stall.paused():
                await hang(job)

    limited = [harness.add("limited", installation, queue_name="chores") for installation in (1, 2)]
    await harness.start(run)
    await harness.reaches(limited[-1], "running")
    await harness.reaches(harness.add(installation=3, queue_name="chores"), "done")


async def test_a_periodic_job_runs_once_at_a_time(harness):
    runs = Counter()

    async def run(job):
        runs["now"] += 1
        runs["peak"] = max(runs["peak"], runs["now"])
        # As another worker's schedule would.
        await started.queue_periodic({"toy": 0})
        await asyncio.sleep(0.1)
        runs.update(now=-1, ended=1)

    # Left by a process that had a longer interval.
    harness.database.write_now(queue.enqueue_once, "toy", PullRef(), delay=3600)
    started = await harness.start(run, every=lambda _: 0.01)
    await until(lambda: runs["ended"] >= 2)
    assert runs["peak"] == 1
    assert await DBOS.list_workflows_async(name="periodic")
    await started.stop()
    await harness.start(run)
    assert await DBOS.list_schedules_async() == []


async def test_a_worker_taken_for_dead_while_it_registers_keeps_its_schedule(harness, monkeypatch):
    register, registered = engine.schedule, []

    def is_listed():
        return harness.database.read_now(lambda c: c.execute(workers.select()).all())

    async def register_and_lose_it(worker_id, *arguments):
        await register(worker_id, *arguments)
        if not registered:
            # As another worker would, and then this one's next heartbeat.
            await engine.recover({worker_id})
            harness.database.write_now(lambda c: c.execute(workers.delete()).close())
            await until(is_listed)
        registered.append(worker_id)

    started = await harness.start(succeed, every=lambda _: 600)
    monkeypatch.setattr(engine, "schedule", register_and_lose_it)
    harness.database.write_now(lambda c: c.execute(workers.delete()).close())
    await until(lambda: len(registered) == 2)
    assert [it["schedule_name"] for it in await DBOS.list_schedules_async()] == [started.id]


async def test_dbos_checkpoints_each_try_holds_no_private_text_and_is_emptied(harness, monkeypatch):
    async def run(job):
        if job.attempt < 3:
            raise ReviewError("MODEL_UNAVAILABLE", "private detail")
        return "private result"

    await harness.start(run)
    await harness.reaches(harness.add("private payload"), "done")
    (workflow,) = await DBOS.list_workflows_async(name="job")
    await (await DBOS.retrieve_workflow_async(workflow.workflow_id)).get_result(
        polling_interval_sec=0.02
    )
    steps = await DBOS.list_workflow_steps_async(workflow.workflow_id)
    assert [it["function_name"] for it in steps] == ["attempt", "DBOS.sleep"] * 2 + ["attempt"]
    stored = repr([steps, vars(*await DBOS.list_workflows_async(name="job"))])
    assert "MODEL_UNAVAILABLE" in stored and "private" not in stored
    monkeypatch.setattr(engine, "_KEEP_WORKFLOWS", timedelta(seconds=-5))
    await engine._delete_old_workflows()
    assert await DBOS.list_workflows_async() == []


async def test_a_backoff_frees_the_slot_can_be_cut_short_and_outlasts_a_restart(harness):
    async def run(job):
        if job.payload == "fails":
            raise ReviewError("MODEL_UNAVAILABLE")

    failing, other = harness.add("fails"), harness.add()
    started = await harness.start(run, concurrency=1, retry_delay=600)
    await harness.reaches(other, "done")
    first = harness.job(failing)
    assert (first.state, first.failures) == ("waiting", 1)
    harness.database.write_now(queue.run_now, failing)
    await until(lambda: harness.job(failing).failures == 2)
    while (await DBOS.get_workflow_status_async(first.workflow_id)).status != "CANCELLED":
        await asyncio.sleep(0.02)
    due_at = harness.job(failing).due_at
    await started.stop()
    await harness.start(run)
    await harness.reaches(harness.add(), "done")
    assert (harness.job(failing).attempt, harness.job(failing).due_at) == (2, due_at)
    harness.database.write_now(queue.run_now, failing)
    assert (await harness.reaches(failing, "failed")).attempt == 3


async def test_a_retry_that_finds_its_gate_full_waits_its_turn(harness):
    go_on = asyncio.Event()

    async def run(job):
        if job.payload == "fails":
            raise ReviewError("MODEL_UNAVAILABLE")
        await go_on.wait()

    failing, _ = harness.add("fails"), harness.add()
    await harness.start(run, concurrency=1, retry_delay=1, tries=2)
    await until(lambda: (job := harness.job(failing)).failures and job.workflow_id is None)
    assert (harness.job(failing).state, harness.job(failing).attempt) == ("waiting", 1)
    go_on.set()
    assert (await harness.reaches(failing, "failed")).attempt == 2
