"""Jobs as a terminal or a script reads them."""

from collections.abc import Sequence
from dataclasses import asdict

from app.admin.jobs import Listed
from templates import phrase
from templates.filters import duration, short


def as_json(job: Listed) -> dict[str, object]:
    return asdict(job) | {"problem": job.problem and job.problem.model_dump()}


def as_table(listed: Sequence[Listed], now: float) -> str:
    rows = [phrase("operate.md", "headings").split(), *(_cells(job, now) for job in listed)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _cells(job: Listed, now: float) -> list[str]:
    since = job.finished_at or (job.started_at if job.state == "running" else job.queued_at)
    about = str(job.repository or job.repository_id or "")
    delay = job.due_at - now if job.state == "waiting" else 0
    return [
        str(job.id),
        job.kind,
        job.state,
        str(job.position or ""),
        duration(max(now - (since or now), 0)),
        str(job.installation_id or ""),
        f"{about}#{job.number}" if job.number else about,
        short(job.head or ""),
        " ".join(phrase("operate.md", "note", job=job, delay=delay).split()),
    ]
