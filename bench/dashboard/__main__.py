"""How long each dashboard page takes: `python -m bench.dashboard [REVIEWS ...]`."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from sqlalchemy import Connection, func, select

from app.jobs import queue
from app.store.records import PullRef
from app.store.tables import jobs, reviews
from bench.dashboard.sample import fill
from bench.processes import cpu_seconds
from tests.support.browser import Visitor
from tests.support.github import FakeGitHub
from tests.support.server import ProcessServer

REPEATS = 15


def pages(count: int) -> dict[str, str]:
    # This day's month has at least half of the sample.
    busy = time.strftime("%Y-%m-%d", time.gmtime(time.time() - 15 * 86_400))
    return {
        "Overview": "/",
        "Pull requests": "/pulls",
        "Pull requests, drafts": "/pulls?status=draft",
        "Pull requests, a status that none has": "/pulls?status=manual",
        "Pull requests, overridden": "/pulls?status=overridden",
        "Pull requests, `acme/web#5`": "/pulls?q=acme/web%235",
        "One pull request": "/pulls/1/5",
        "Queue": "/queue",
        "Spend, a month": f"/spend?date={busy}",
        "Spend, a month of one repository": f"/spend?date={busy}&repository=acme/web",
        "Spend, a month as CSV": f"/spend.csv?date={busy}",
        "Reviews, first page": "/reviews",
        "Reviews, last page": "/reviews?before=26",
        "Reviews of one repository": "/reviews?repository=acme/web",
        "Reviews, a filter that matches none": "/reviews?outcome=exempt&number=3",
        "One review": f"/reviews/{count // 2}",
        "Notes": "/notes",
    }


def add_jobs(connection: Connection, count: int) -> None:
    """One finished job for each review, and one waiting for each hundred."""
    now, ref = time.time(), PullRef(48_100, 1, 1)
    ended = ref._asdict() | {"kind": "review", "queue": "reviews", "rank": queue.NORMAL}
    ended |= {"queued_at": now, "due_at": now, "finished_at": now}
    first = connection.scalar(select(func.coalesce(func.max(jobs.c.id), 0)))
    its = (reviews.c[name] for name in (*PullRef._fields, "finished_at"))
    rows = connection.execute(select(reviews.c.status.label("state"), *its).order_by(reviews.c.id))
    connection.execute(jobs.insert(), [ended | row._asdict() for row in rows])
    connection.execute(reviews.update().values(job_id=reviews.c.id + first))
    for index in range(count // 100):
        waiting = ref._replace(number=index % 50 + 1)
        queue.enqueue(connection, "review", waiting, queue="reviews", delay=3600)


def measure(count: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder, FakeGitHub(Path(folder, "github")) as github:
        data, quiet = Path(folder, "data"), {"ALLY_SWEEP_INTERVAL": 0}
        with ProcessServer(github, data, quiet) as first:
            first.kill()
            first.database.write_now(fill, count)
            first.database.write_now(add_jobs, count)
        with ProcessServer(github, data, quiet) as server:
            operator = Visitor(server.url).sign_in()
            return {name: timed(server, operator, path) for name, path in pages(count).items()}


def timed(server: ProcessServer, operator: Visitor, path: str) -> str:
    """The median wait and, in brackets, the server's mean CPU time, which load changes less."""
    operator.get(path)
    times, cpu = [], cpu_seconds(server.process.pid)
    for _ in range(REPEATS):
        start = time.perf_counter()
        status = operator.get(path).status
        times.append(time.perf_counter() - start)
        assert status == 200, f"{path} answered {status}"
    cpu = (cpu_seconds(server.process.pid) - cpu) / REPEATS
    return f"{statistics.median(times) * 1000:.0f} ms ({cpu * 1000:.0f})"


def main() -> None:
    counts = [int(it) for it in sys.argv[1:]] or [10_000, 100_000]
    results = [measure(count) for count in counts]
    print("| Page |", *(f"{count:,} reviews |" for count in counts))
    print("| --- |", *("--- |" for _ in counts))
    for name in results[0]:
        print(f"| {name} |", *(f"{result[name]} |" for result in results))


if __name__ == "__main__":
    main()
