"""The lock time and the statement time of a review with ten model requests, on four workers.

Lock time is what the workers report: from getting a lock to the end of the commit. Statement time
comes from PostgreSQL's log, in a second pass, since logging slows the first figure.
"""

import itertools
import re
import time
from collections import Counter

from app.jobs.queue import UNFINISHED
from app.store import locks
from app.store.tables import jobs
from bench.chaos.rig import SUBJECT, Rig, change
from tests.support.server import until
from tests.support.thread import BODY, standing

_WORKERS, _INSTALLATIONS, _REQUESTS = 4, 40, 10
_SETTINGS = {".github/ally.yml": "review:\n  effort: thorough\n"}
_LOGGED = re.compile(r"^\[(\d+)\] LOG:  duration: ([\d.]+) ms  (\w+)[^:]*: (.*)", re.MULTILINE)
_DBOS_TABLES = re.compile(r"workflow_status|workflow_schedules|operation_outputs|\.queues")


def of_a_review(engine):
    if engine != "postgresql":
        return
    with Rig(engine) as rig:
        rig.start("serve", "--no-worker")
        for _ in range(_WORKERS):
            rig.start("worker")
        create, numbers = rig.github.create_repo, itertools.count()
        repos = [create(f"org{n}/widgets", files=_SETTINGS) for n in range(_INSTALLATIONS)]

        def review_all(at_once):
            pulls = []
            for repo in repos:
                pulls.append(repo.open_pull(change(repo.id, next(numbers)), body=BODY))
                if len(pulls) % at_once == 0 or repo is repos[-1]:
                    rig.github.webhooks.settle()
                    until(lambda: not rig.count(UNFINISHED, jobs.c.installation_id != 0), 600)
            assert all(len(standing(pull)) == 1 for pull in pulls)

        review_all(20)
        _look_things_up(rig.model, _REQUESTS - len(rig.model.requests) // len(repos))
        for at_once in (1, 20):
            before = _reported(rig)
            review_all(at_once)
            used = _reported(rig) - before
            rig.postgres.set(log_line_prefix="[%p] ", log_min_duration_statement=0)
            start = len(rig.postgres.log())
            review_all(at_once)
            used += _statements(rig.postgres.log()[start:])
            rig.postgres.set(log_min_duration_statement=-1)
            each = {name: round(amount / len(repos), 1) for name, amount in sorted(used.items())}
            yield {"at once": at_once, "installations": len(repos), "for each review": each}


def _look_things_up(model, times):
    """So many more requests for each review."""
    lookups = Counter()

    def wants_more(asked):
        lookups[subject := SUBJECT.search(asked.prompt)[0]] += 1
        return lookups[subject] <= times

    model.calls("search", lambda _: {"text": f"name{lookups.total()}"}, None, when=wants_more)


def _reported(rig):
    # A worker reports its writes with its next heartbeat.
    time.sleep(1.5)
    totals = rig.totals()
    return Counter(
        {
            "model requests": len(rig.model.requests),
            "jobs": rig.count(),
            "locking transactions": totals["writes"][()],
            "global lock ms": totals["writing"][()] * 1e3,
            "installation lock ms": totals["writing_one"][()] * 1e3,
        }
    )


def _statements(log):
    """By the lock that each ran under. Idle workers' polling is in the unlocked ones."""
    used, held = Counter(), {}
    for backend, milliseconds, phase, statement in _LOGGED.findall(log):
        if "set_config" in statement and "pg_advisory_xact_lock" in statement:
            shared = any(it.calls in statement for it in (locks.REVIEW_ADMISSION, locks.EVERYTHING))
            held[backend] = "global" if shared else "installation"
            used[f"{held[backend]} lock wait ms"] += float(milliseconds)
            continue
        name = held.get(backend) or ("DBOS" if _DBOS_TABLES.search(statement) else "unlocked")
        used[f"{name} statement ms"] += float(milliseconds)
        used[f"{name} statements"] += phase in ("execute", "statement")
        if statement in ("COMMIT", "ROLLBACK"):
            held.pop(backend, None)
    return used
