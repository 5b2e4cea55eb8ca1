"""Prometheus metrics. They come from the database, so one server reports for all processes."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, get_args

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import Connection

from app.jobs import listing
from app.jobs.job import Queue
from app.store import counters, metrics, quotas
from reviewers.types.report import Verdict

Samples = Mapping[Any, float]

_BUSIEST_INSTALLATIONS = 20
# The name in app.store.counters, then the metric's name, labels and meaning.
_Row = tuple[str, str, list[str], str]
_COUNTERS: tuple[_Row, ...] = (
    ("reviews", "reviews", ["verdict"], "Reviews that ended."),
    ("attempts", "job_attempts", ["kind", "outcome"], "Attempts that ended."),
    ("given_up", "jobs_given_up", ["kind", "code"], "Jobs that failed for the last time."),
    ("writes", "write_transactions", [], "Transactions that took a write lock."),
    ("writing", "write_lock_seconds", [], "Time for which a lock on all installations was held."),
    ("writing_one", "installation_lock_seconds", [], "The same for locks on one installation."),
)
_HISTOGRAMS: tuple[_Row, ...] = (
    ("wait", "job_wait_seconds", ["queue"], "From a job being due to its start."),
    ("stage", "stage_seconds", ["stage"], "Time in each stage of a review."),
    ("review", "review_seconds", [], "From a review's event to its end."),
)
_SPENDING: tuple[tuple[metrics.Measure, str, str], ...] = (
    ("spend", "model", "spent on models"),
    ("estimated", "model_estimated", "estimated for requests that the provider did not count"),
)


@dataclass(frozen=True)
class _Snapshot(Collector):
    metrics: Sequence[Metric]

    def collect(self) -> Sequence[Metric]:
        return self.metrics


def exposition(connection: Connection, default_limit: int) -> bytes:
    parts = (_queues(connection), _gates(connection, default_limit), _totals(connection))
    return generate_latest(_Snapshot([metric for part in parts for metric in part]))


def _queues(connection: Connection) -> Iterator[Metric]:
    now, names = time.time(), get_args(Queue)
    depth = {(name, state): 0.0 for name in names for state in ("waiting", "running")}
    oldest = {(name,): 0.0 for name in names}
    for state, name, count, due_at in listing.backlog(connection, now):
        depth[name, state] = count
        if state == "waiting":
            oldest[name,] = max(now - due_at, 0)
    yield _gauge("jobs", ["queue", "state"], "Unfinished jobs.", depth)
    yield _gauge("oldest_wait_seconds", ["queue"], "The longest wait so far.", oldest)


def _gates(connection: Connection, default_limit: int) -> Iterator[Metric]:
    fleet = listing.fleet(connection)
    shared, *each = listing.list_gates(connection, default_limit)
    yield _gauge("workers", [], "Live processes that run reviews.", {(): fleet.workers})
    yield _gauge("worker_capacity", [], "Reviews that they can run at once.", {(): fleet.capacity})
    limits = {("configured",): shared.configured, ("effective",): shared.effective}
    yield _gauge("concurrency", ["limit"], "Reviews at once for each installation.", limits)
    longest = sorted(each, key=lambda gate: -gate.waiting)[:_BUSIEST_INSTALLATIONS]
    waiting = {(str(gate.installation_id),): gate.waiting for gate in longest if gate.waiting}
    yield _gauge("reviews_waiting", ["installation"], "The longest lines.", waiting)
    left = {(str(key),): it for key, it in quotas.lowest(connection, time.time()).items()}
    yield _gauge("github_rate_limit_remaining", ["installation"], "The lowest quotas.", left)


def _totals(connection: Connection) -> Iterator[Metric]:
    totals = counters.totals(connection)
    totals["reviews"] = {(verdict,): 0 for verdict in get_args(Verdict)} | totals["reviews"]
    for stored, name, labels, meaning in _COUNTERS:
        yield _counter(name, labels, meaning, totals[stored] or ({} if labels else {(): 0}))
    for stored, name, labels, meaning in _HISTOGRAMS:
        yield _histogram(name, labels, meaning, totals[stored])
    for measure, prefix, meaning in _SPENDING:
        days = metrics.read(connection, measure, 0).values()
        for stored, name in (("tokens", "tokens"), ("dollars", "cost_dollars")):
            spent = sum(day.get(stored, 0) for day in days)
            yield _counter(f"{prefix}_{name}", [], f"The {stored} {meaning}.", {(): spent})


def _gauge(name: str, labels: Sequence[str], meaning: str, samples: Samples) -> Metric:
    return _filled(GaugeMetricFamily(f"ally_{name}", meaning, labels=labels), samples)


def _counter(name: str, labels: Sequence[str], meaning: str, samples: Samples) -> Metric:
    return _filled(CounterMetricFamily(f"ally_{name}", meaning, labels=labels), samples)


def _filled(metric: GaugeMetricFamily | CounterMetricFamily, samples: Samples) -> Metric:
    for labels, value in sorted(samples.items()):
        metric.add_metric(labels, value)
    return metric


def _histogram(name: str, labels: Sequence[str], meaning: str, samples: Samples) -> Metric:
    metric = HistogramMetricFamily(f"ally_{name}", meaning, labels=labels)
    bounds = [str(float(bound)).replace("inf", "+Inf") for bound in counters.BUCKETS]
    for values in sorted({key[:-1] for key in samples}):
        counts = accumulate(samples.get((*values, str(it)), 0) for it in counters.BUCKETS)
        total = samples.get((*values, counters.SUM), 0)
        metric.add_metric(values, list(zip(bounds, counts, strict=True)), total)
    return metric
