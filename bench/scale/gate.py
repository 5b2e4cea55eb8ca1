"""The gate between installations, and between workers."""

import statistics
import time

from app.jobs import queue
from app.store.tables import jobs
from bench.chaos.rig import Rig, change
from tests.support.server import until
from tests.support.thread import BODY, standing

REVIEWS = jobs.c.queue == "reviews"


def start_deployment(rig, **variables):
    """One process on SQLite; a server and a worker on PostgreSQL. The last runs the reviews."""
    if rig.postgres:
        return [rig.start("serve", "--no-worker", **variables), rig.start("worker", **variables)]
    return [rig.start("serve", **variables)]


def seconds_to_start(rig, name):
    """From GitHub sending the webhook to the review being admitted, in a new installation."""
    repo = rig.github.create_repo(f"{name}/widgets")
    webhooks = rig.github.webhooks
    repo.open_pull(change(repo.id, 0), body=BODY)
    its = (REVIEWS, jobs.c.state == "running", jobs.c.installation_id == repo.installation.id)
    (job,) = until(lambda: rig.database.read_now(queue.find, *its))
    opened = next(it for it in webhooks.deliveries if it.repository_id == repo.id)
    return round(job.started_at - opened.sent_at, 3)


def fairness(engine, queued=200):
    with Rig(engine) as rig:
        start_deployment(rig)
        rig.model.hold()
        flooded, webhooks = rig.github.create_repo("flood/widgets"), rig.github.webhooks
        flooded.open_pull(change(0, 0), body=BODY)
        rig.model.wait_for(1, timeout=120)
        webhooks.parallel = 20
        webhooks.hold()
        for number in range(1, queued + 2):
            flooded.open_pull(change(0, number), body=BODY)
        webhooks.release()
        webhooks.settle(120)
        unread = rig.count(queue.UNFINISHED, jobs.c.queue == "deliveries")
        yield {"unread deliveries": unread, "seconds to start": seconds_to_start(rig, "during")}
        light = (queue.UNFINISHED, ~REVIEWS, jobs.c.installation_id != 0)
        until(lambda: not rig.count(*light), 600)
        times = []
        for number in range(5):
            times.append(seconds_to_start(rig, f"other{number}"))
            time.sleep(1)
        yield {
            "queued reviews": rig.count(REVIEWS, jobs.c.state == "waiting"),
            "seconds to start": {"median": statistics.median(times), "most": max(times)},
        }


def takeover(engine, count=24):
    """With the default lease. On SQLite the workers share a machine, so no lease is waited out."""
    with Rig(engine, ALLY_CONCURRENCY=2) as rig:
        rig.watch_admissions()
        rig.start("serve", "--no-worker")
        workers = [rig.start("worker") for _ in range(3)]
        rig.model.delay = lambda subject: 1
        repo = rig.github.create_repo()
        pulls = [repo.open_pull(change(0, number), body=BODY) for number in range(count)]
        rig.model.wait_for(count // 3, timeout=300)
        name, _ = until(lambda: next(reversed(list(rig.model.open.values())), None))
        next(it for it in workers if it.name == name).kill()
        killed_at = time.time()
        rig.wait_until_quiet()
        resumed = rig.database.read_now(queue.find, REVIEWS, jobs.c.crashes > 0)
        yield {
            "most at once in the database": rig.most_running(),
            "most at once at the model": max(rig.model.most_at_once.values()),
            "taken over": len(resumed),
            "seconds to take over": round(max(job.started_at for job in resumed) - killed_at, 1),
            "heads with one report": f"{sum(len(standing(it)) == 1 for it in pulls)} of {count}",
        }
