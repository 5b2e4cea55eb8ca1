"""How long each dashboard page takes: `python -m bench.dashboard [REVIEWS ...]`."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from sqlalchemy import Connection

from app.jobs import queue
from app.store.records import PullRef
from app.store.tables import jobs
from bench.dashboard.sample import fill
from tests.support.browser import Visitor
from tests.support.github import FakeGitHub
from tests.support.server import ProcessServer

REPEATS = 15


def pages(count: int) -> dict[str, str]:
    return {
        "Overview": "/",
        "Queue": "/queue",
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
    states = ["done" if index % 100 else "failed" for index in range(count)]
    connection.execute(jobs.insert(), [ended | {"state": state} for state in states])
    for index in range(count // 100):
        waiting = ref._replace(number=index % 50 + 1)
        queue.enqueue(connection, "review", waiting, queue="reviews", delay=3600)


def measure(count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, FakeGitHub(Path(folder, "github")) as github:
        data, quiet = Path(folder, "data"), {"ALLY_SWEEP_INTERVAL": 0}
        with ProcessServer(github, data, quiet) as first:
            first.kill()
            first.database.write_now(fill, count)
            first.database.write_now(add_jobs, count)
        with ProcessServer(github, data, quiet) as server:
            operator = Visitor(server.url).sign_in()
            return {name: median_ms(operator, path) for name, path in pages(count).items()}


def median_ms(operator: Visitor, path: str) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        status = operator.get(path).status
        times.append(time.perf_counter() - start)
        assert status == 200, f"{path} answered {status}"
    return statistics.median(times) * 1000


def main() -> None:
    counts = [int(it) for it in sys.argv[1:]] or [10_000, 100_000]
    results = [measure(count) for count in counts]
    print("| Page |", *(f"{count:,} reviews |" for count in counts))
    print("| --- |", *("--- |" for _ in counts))
    for name in results[0]:
        print(f"| {name} |", *(f"{result[name]:.0f} ms |" for result in results))


if __name__ == "__main__":
    main()
