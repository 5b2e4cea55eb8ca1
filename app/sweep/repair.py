"""Carries out what a survey found. Each step looks at the stored state again before it acts."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection

from app.pulls.decide import Retry
from app.pulls.jobs import catch_up, refresh_check
from app.pulls.reconcile import load_status, reconcile
from app.store import pulls
from app.sweep.batches import WRITES, batches
from app.sweep.context import Visit
from app.sweep.survey import Step, Survey


async def repair(visit: Visit, survey: Survey) -> None:
    steps = sorted(survey.steps, key=lambda step: (_since(step), step.case.record.pull.number))
    for batch in batches(steps, WRITES):
        await visit.write(_take, batch)
        for step in batch:
            if step.need != "noted":
                visit.note(step.need or "retried", step.case.record.pull.number)
    for strays in batches(survey.stray_checks, WRITES):
        await visit.write(_end_checks, visit, strays)
        visit.sweep.done["repaired"] |= {
            f"{visit.repository.full_name}@{it[0][:7]}" for it in strays
        }


def _since(step: Step) -> float:
    """GitHub does not say when a push came, but it was no later than the last change."""
    record, listed = step.case.record, step.case.listed
    if step.case.latest is None and (listed or record.pull).head_sha == record.pull.head_sha:
        return (listed or record.pull).updated_at.timestamp()
    return (
        listed.updated_at.timestamp() if listed and step.case.missed_an_event else record.due_since
    )


def _take(connection: Connection, steps: Sequence[Step]) -> None:
    for step in steps:
        ref = step.case.record.ref
        if step.need in ("queued", "refreshed"):
            catch_up(connection, ref, wake=step.stranger, since=min(_since(step), time.time()))
        elif (record := pulls.get(connection, ref)) is None:
            continue
        elif step.need == "noted":
            if record.read_at <= step.case.listed_at:
                pulls.save(connection, record, pull=step.case.listed, read_at=step.case.listed_at)
        elif load_status(connection, record).phase == "due":
            catch_up(connection, ref)
        elif step.retry_at is not None and step.case.latest:
            delay = max(step.retry_at - time.time(), 0)
            reconcile(
                connection, record, retry=Retry(step.case.latest.id, automatic=True, delay=delay)
            )
        else:
            reconcile(connection, record)


def _end_checks(connection: Connection, visit: Visit, strays: Sequence[tuple[str, str]]) -> None:
    for head, name in strays:
        refresh_check(connection, visit.ref(0), head, name)
