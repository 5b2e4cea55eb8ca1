"""Made-up reviews, written straight into a database. They stand for a month of a busy server."""

import random
import time
from collections import Counter
from datetime import UTC, datetime
from itertools import islice

from sqlalchemy import Connection

from app.github.models import Account, Pull, Repository
from app.jobs import gate
from app.store import costs, metrics, notes, repositories, tables
from app.store.records import Override, Post, PullRecord, ReviewSpec
from reviewers.ledger.model import Entry, Ledger
from reviewers.types.findings import Finding
from reviewers.types.problems import Problem
from reviewers.types.report import Dropped, LensRun, Report, Usage
from reviewers.types.request import Note

REQUESTS = 5
_MONTH = 30 * 86_400
_NAMES = ("acme/web", "acme/billing", "acme/infra", "acme-labs/search", "acme-labs/sdk")
_TITLES = (
    "Retry failed invoices with a backoff",
    "Move sessions out of the process",
    "Paginate the audit log export",
    "Fix rounding of partial refunds",
    "Index documents in batches",
    "Drop support for the v1 token format",
    "Cache currency rates for an hour",
)
_MODELS = ("sample:large", "sample:small")
# Of every 25 pull requests, one is open. In turn, each waits for one of these reasons, or for none.
_OPEN_EVERY = 25
_WAITS = ("draft", None, "paused", None, "dormant", None)
_SHARE_FIXED = {"code": 0.86, "errors": 0.8, "analyzers": 0.94, "tests": 0.68, "structure": 0.52}
_TIMELINE = [
    (0, "started", "fetch", ""),
    (1.1, "finished", "fetch", ""),
    (1.3, "started", "analyzers", ""),
    (1.4, "started", "code, errors", "sample:model"),
    (1.4, "started", "tests, structure", "sample:model"),
    (2.2, "finished", "analyzers", ""),
    (6.0, "tool", "code, errors", "read_file"),
    (9.5, "tool", "code, errors", "grep"),
    (14.2, "finished", "tests, structure", "sample:model"),
    (21.7, "finished", "code, errors", "sample:model"),
    (21.8, "started", "verify", "sample:model"),
    (25.0, "tool", "verify", "read_file"),
    (30.4, "finished", "verify", "sample:model"),
]


def fill(connection: Connection, count: int) -> None:
    """Two reviews for each pull request, and one repository for each 200, or five at least."""
    # The calendar decides how many moments are drawn, and must not change the rest of the sample.
    chance, timing, now = random.Random(1), random.Random(2), time.time()
    places = [_repository(connection, index) for index in range(max(len(_NAMES), count // 200))]
    # Weekends are quieter.
    moments = (now - timing.random() * _MONTH for _ in iter(int, 1))
    busy = (it for it in moments if time.gmtime(it).tm_wday < 5 or timing.random() < 0.3)
    times = sorted(islice(busy, count))
    numbers: Counter[int] = Counter()
    for start in range(0, count, 2):
        installation_id, repository = places[start // 2 % len(places)]
        numbers[repository.id] += 1
        pull = _pull(repository, numbers[repository.id], chance)
        findings = [_finding(index, chance) for index in range(chance.choice((0, 0, 1, 2, 3)))]
        record = _record(installation_id, pull, start // 2)
        _store_pull(connection, record, findings, times[start], chance)
        waits = record.pull.draft or record.paused or record.dormant_head
        heads = (chance.randbytes(20).hex(), chance.randbytes(20).hex() if waits else pull.head_sha)
        for at, head, found in zip(times[start : start + 2], heads, (findings, []), strict=False):
            _store_review(connection, installation_id, pull, head, found, at, chance)


def _record(installation_id: int, pull: Pull, index: int) -> PullRecord:
    changes: dict[str, object] = {}
    # The shift spreads the open ones over the repositories.
    if (index + index // _OPEN_EVERY) % _OPEN_EVERY == 0:
        wait = _WAITS[index // _OPEN_EVERY % len(_WAITS)]
        pull = pull.model_copy(update={"open": True, "merged": False, "draft": wait == "draft"})
        changes = {
            "paused": wait == "paused",
            "dormant_head": pull.head_sha if wait == "dormant" else None,
        }
    if index % 100 == 99:
        changes["override"] = Override(
            head=pull.head_sha, base_ref="main", by="maintainer", reason="A hotfix for the outage."
        )
    return PullRecord(
        installation_id=installation_id, pull=pull, read_at=0, due_since=0, insider=True, **changes
    )


def _repository(connection: Connection, index: int) -> tuple[int, Repository]:
    full_name = _NAMES[index] if index < len(_NAMES) else f"team-{index // 10}/service-{index}"
    owner, name = full_name.split("/")
    url = f"https://github.example.com/{full_name}"
    repository = Repository(
        id=index + 1, owner=owner, name=name, full_name=full_name, default_branch="main",
        clone_url=f"{url}.git", html_url=url, private=True,
    )  # fmt: skip
    installation_id = 48_100 + (owner == "acme-labs" if index < len(_NAMES) else 2 + index // 10)
    repositories.save(connection, installation_id, repository)
    gate.set_review_slots(connection, installation_id, None)
    note = Note(text="Amounts are whole cents, never `float`.", paths=("billing/**",))
    notes.add(connection, repository.id, note, "maintainer")
    return installation_id, repository


def _pull(repository: Repository, number: int, chance: random.Random) -> Pull:
    when = datetime.now(UTC)
    return Pull(
        id=number, number=number, title=chance.choice(_TITLES), body="Why, and how. " * 60,
        open=False, merged=True, author=Account(id=1, login="author"),
        head_sha=chance.randbytes(20).hex(), head_ref=f"change-{number}",
        head_repo_id=repository.id, base_sha="0" * 40, base_ref="main",
        repository=repository, html_url=f"{repository.html_url}/pull/{number}",
        created_at=when, updated_at=when,
    )  # fmt: skip


def _finding(index: int, chance: random.Random) -> Finding:
    severity = ("important", "suggestion", "critical")[index]
    return Finding(
        id=f"h{index + 2}b2w",
        severity=severity,
        lens=chance.choices(list(_SHARE_FIXED), (9, 5, 4, 3, 1))[0],
        path="billing/invoices.py",
        line=88 + index,
        message="When `charge` times out the invoice is marked paid, although no money has moved.",
        remedy="Mark it paid only once `charge` has returned a receipt.",
        evidence="except TimeoutError:\n    invoice.state = PAID",
        blocking=severity != "suggestion",
    )


def _store_pull(connection, record, findings, at, chance) -> None:
    pull = record.pull

    def settled(finding: Finding) -> Entry:
        state = "fixed" if chance.random() < _SHARE_FIXED[finding.lens] else "dismissed"
        return Entry(finding=finding, state=state, first_head=pull.head_sha, ordinal=1)

    ledger = Ledger(entries=tuple(map(settled, findings)))
    row = {"repository_id": pull.repository.id, "number": pull.number, "open": pull.open}
    row |= {"head": pull.head_sha, "record": record, "ledger": ledger, "touched_at": at}
    connection.execute(tables.pulls.insert(), row)
    metrics.count_findings(connection, record.ref, Ledger(), ledger, at)


def _store_review(connection, installation_id, pull, head, findings, finished_at, chance) -> None:
    seconds = chance.lognormvariate(3.5, 0.4)
    tokens = int(chance.lognormvariate(10, 0.5))
    usage = Usage(requests=REQUESTS, input_tokens=tokens, cost=tokens * 4e-6)
    place = {"installation_id": installation_id, "repository_id": pull.repository.id}
    place["number"] = pull.number
    row = {
        "head": head,
        "current": True,
        "order": ReviewSpec(key=head[:16], head=head, base_ref="main", trusted=True),
        "queued_at": finished_at - seconds,
        "started_at": finished_at - seconds * 0.9,
        "finished_at": finished_at,
    }
    if chance.random() < 0.01:
        row |= {"status": "failed", "problem": Problem(code="MODEL_UNAVAILABLE")}
    else:
        report = _report(head, findings, usage)
        row |= {"status": "done", "verdict": report.verdict, "report": report}
        row |= {"timeline": _TIMELINE, "post": Post(id=1, url=pull.html_url)}
        metrics.count_review(connection, finished_at - seconds, finished_at)
    connection.execute(tables.reviews.insert(), place | row)
    share = {"tokens": tokens // REQUESTS, "dollars": usage.cost / REQUESTS}
    request = place | share | {"purpose": head[:16], "at": finished_at}
    connection.execute(tables.spend.insert(), [request] * REQUESTS)
    model = chance.choices(_MODELS, (4, 1))[0]
    costs.add(connection, pull.repository.id, model, "review", usage, finished_at)
    if chance.random() < 0.1:
        answer = Usage(requests=1, input_tokens=tokens // 2, cost=tokens * 2e-6)
        costs.add(connection, pull.repository.id, _MODELS[0], "question", answer, finished_at)


def _report(head: str, findings: list[Finding], usage: Usage) -> Report:
    dropped = Dropped(
        lens="code",
        path="billing/retry.py",
        line=31,
        message="`attempts` can be negative, which would skip the loop.",
        reason="Refuted: the settings loader refuses any value below 1.",
    )
    return Report(
        head=head,
        base="0" * 40,
        verdict="blocked" if findings else "clear",
        model="sample:model",
        findings=tuple(sorted(findings, key=lambda finding: finding.rank)),
        lenses=tuple(LensRun(name=name, state="ran") for name in _SHARE_FIXED),
        in_scope=7,
        summary="What the change does, in a few sentences. " * 8,
        dropped=(dropped, dropped),
        usage=usage,
    )
