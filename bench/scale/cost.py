"""What a review costs, and whether memory grows. Each is a new pull request of one small file."""

import os
import time
from pathlib import Path

from app.jobs.queue import UNFINISHED
from app.store.tables import jobs
from bench.chaos.rig import Rig, change
from bench.scale.gate import start_deployment
from tests.support.server import until
from tests.support.thread import BODY, standing

_INSTALLATIONS = 20


class Traffic:
    def __init__(self, rig):
        self.rig, self.pulls = rig, []
        self.repos = [rig.github.create_repo(f"org{n}/widgets") for n in range(_INSTALLATIONS)]
        rig.model.finds("'planted'")

    def review(self, count, at_once):
        """One in four has a defect, which costs a second model call and an inline comment."""
        rig = self.rig
        for sent in range(count):
            number = len(self.pulls)
            files = change(number % _INSTALLATIONS, number, 0 if number % 4 else "'planted'")
            self.pulls.append(self.repos[number % _INSTALLATIONS].open_pull(files, body=BODY))
            if sent % at_once == at_once - 1:
                rig.github.webhooks.settle()
                until(lambda: not rig.count(UNFINISHED, jobs.c.installation_id != 0), 300)
        rig.wait_until_quiet()
        assert all(len(standing(pull)) == 1 for pull in self.pulls[-count:])


def of_a_review(engine, count=40):
    """One at a time shows the least; twenty at once, what batching and contention make of it."""
    with Rig(engine) as rig:
        processes, traffic = start_deployment(rig), Traffic(rig)
        traffic.review(_INSTALLATIONS, _INSTALLATIONS)
        for at_once in (1, 20):
            before = _meters(rig, processes)
            traffic.review(count, at_once)
            after = _meters(rig, processes)
            each = {name: round((after[name] - before[name]) / count, 1) for name in after}
            yield {"at once": at_once, "for each review": each}


def memory(engine, count=6000, step=500):
    with Rig(engine) as rig:
        server, traffic, resident = rig.start("serve"), Traffic(rig), {}
        while len(traffic.pulls) < count:
            traffic.review(step, 10)
            resident[len(traffic.pulls)] = _resident_megabytes(server)
            rig.model.requests.clear()
        yield {"resident MiB by reviews": resident}


def _meters(rig, processes):
    # A worker reports its writes with its next heartbeat.
    time.sleep(1.5)
    totals, requests = rig.totals(), rig.github.requests
    times = [_processor_seconds(process) for process in processes]
    return {
        "write transactions": totals["writes"][()],
        "global lock ms": totals["writing"][()] * 1e3,
        "installation lock ms": totals["writing_one"].get((), 0) * 1e3,
        "Ally's CPU ms": sum(own for own, _ in times) * 1e3,
        "git's and the analyzers' CPU ms": sum(children for _, children in times) * 1e3,
        "jobs": rig.count(),
        "API calls": len(requests),
        "API calls charged": sum(request.charged for request in requests),
        "database kB": rig.database.read_now(_database_bytes) / 1e3,
    }


def _database_bytes(connection):
    size = "SELECT pg_database_size(current_database())"
    if connection.dialect.name == "sqlite":
        size = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
    return connection.exec_driver_sql(size).scalar()


def _processor_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    ticks = [int(field) / os.sysconf("SC_CLK_TCK") for field in fields[11:15]]
    return sum(ticks[:2]), sum(ticks[2:])


def _resident_megabytes(server):
    pages = int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1])
    return round(pages * os.sysconf("SC_PAGE_SIZE") / 1024**2, 1)
