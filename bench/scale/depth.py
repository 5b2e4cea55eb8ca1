"""Acknowledgement and dispatch with a short queue and with a long one.

The queued reviews are written straight into the database, each as already published. A worker
admits, loads and ends them as it would any other, so what is timed is the queue alone.
"""

import statistics
import time
from itertools import pairwise

from sqlalchemy import select

from app.jobs import queue
from app.store.database import allow_long_transaction, insert_new
from app.store.records import ReviewSpec
from app.store.tables import gates, jobs, reviews, workers
from bench.chaos.rig import Rig, change
from bench.scale.gate import REVIEWS, seconds_to_start
from tests.support.server import ADMIN_TOKEN, until
from tests.support.thread import BODY

_SAMPLES = 90
_SEEDED = jobs.c.installation_id.between(1, 1_000_000)


def compare(engine):
    for queued, installations, finished in ((100, 10, 0), (10_000, 1_000, 100_000)):
        with Rig(engine) as rig:
            figures = _measure(rig, queued, installations, finished)
        yield {"queued": queued, "installations": installations, "finished": finished, **figures}


def _measure(rig, queued, installations, finished):
    first = rig.start("serve")
    pull = rig.github.create_repo().open_pull(change(0, 0), body=BODY)
    rig.wait_until_quiet()
    first.kill()
    rig.database.write_now(_seed, "done", finished, installations)
    rig.database.write_now(_seed, "waiting", queued, installations)
    server = rig.start("serve", "--no-worker", ALLY_MODEL="none")
    figures = {"acknowledge ms": _acknowledge(rig, pull), "metrics ms": _scrape(server)}

    worker = rig.start("worker", ALLY_WORKER_CAPACITY=1, ALLY_MODEL="none")
    begun = select(jobs.c.started_at).where(REVIEWS, _SEEDED, jobs.c.attempt > 0)
    ended = (REVIEWS, jobs.c.finished_at > time.time() - 60, jobs.c.attempt > 0, _SEEDED)
    until(lambda: time.sleep(0.5) or rig.count(*ended) >= _SAMPLES, 300)
    worker.process.terminate()
    worker.process.wait()
    starts = sorted(rig.database.read_now(lambda c: c.scalars(begun).all()))[:_SAMPLES]
    figures["dispatch ms"] = _spread([later - earlier for earlier, later in pairwise(starts)])

    # The worst case: every gate is full, so each is tried and none admits.
    rig.database.write_now(_fill_gates, queued, installations)
    rig.model.hold()
    rig.start("worker")
    seconds_to_start(rig, "warm")
    rig.model.wait_for(2, timeout=120)
    times = [time.sleep(1) or seconds_to_start(rig, f"other{number}") for number in range(5)]
    return figures | {"webhook to start behind full gates ms": _spread(times)}


def _seed(connection, state, count, installations):
    """Copies of the one real review."""
    allow_long_transaction(connection)
    job = connection.execute(select(jobs).where(REVIEWS).order_by(jobs.c.id)).first()._asdict()
    review = connection.execute(select(reviews.c.order, reviews.c.head)).first()
    for number in range(1, installations + 1):
        insert_new(connection, gates, queue="reviews", installation_id=number)
    if not count:
        return
    del job["id"]
    job |= {"state": state, "attempt": 0, "worker_id": None, "lane": None}
    job["finished_at"] = job["finished_at"] - 3600 if state == "done" else None
    rows = [job | {"installation_id": 1 + n % installations} for n in range(count)]
    ids = connection.scalars(jobs.insert().returning(jobs.c.id), rows).all()
    order = ReviewSpec.model_validate_json(review.order)
    # Filed under no real pull request, so that its history stays short.
    shared = {"installation_id": 1, "repository_id": 1, "number": 1, "current": False}
    shared |= {"head": review.head, "order": order, "status": "done", "queued_at": 0}
    connection.execute(reviews.insert(), [shared | {"job_id": it} for it in ids])


def _fill_gates(connection, queued, installations):
    elsewhere = {"started_at": 0, "heartbeat_at": time.time(), "lease": 3600}
    connection.execute(workers.insert().values(id="far", capacity=0, concurrency=2, **elsewhere))
    _seed(connection, "running", 2 * installations, installations)
    running = jobs.update().where(jobs.c.state == "running", _SEEDED)
    connection.execute(running, {"worker_id": "far"})
    waiting = len(queue.find(connection, jobs.c.state == "waiting", _SEEDED))
    _seed(connection, "waiting", queued - waiting, installations)


def _acknowledge(rig, pull):
    webhooks, times = rig.github.webhooks, []
    for _ in range(_SAMPLES):
        pull.edit(title="Change some files")
        webhooks.settle()
        assert webhooks.last().status == 202
        times.append(webhooks.last().duration)
        time.sleep(0.1)
    return _spread(times)


def _scrape(server):
    times = []
    for _ in range(11):
        started = time.perf_counter()
        status, _ = server.request(
            "GET", "/metrics", None, {"Authorization": f"Bearer {ADMIN_TOKEN}"}
        )
        assert status == 200
        times.append(time.perf_counter() - started)
    return _spread(times[1:])


def _spread(seconds):
    ninetieth = statistics.quantiles(seconds, n=10, method="inclusive")[-1]
    return {"median": round(statistics.median(seconds) * 1e3, 1), "p90": round(ninetieth * 1e3, 1)}
