"""Gathers, from the store, what a commit's check should show."""

import math
import time
from dataclasses import dataclass, replace

from sqlalchemy import Connection, bindparam, select

from app.checks.shared import Sharer, deciding, severity, speaking_for
from app.github.models import QueueEntry
from app.jobs import gate, queue
from app.jobs.job import PullRef
from app.pulls.check_text import (
    CONCLUSIONS,
    Line,
    description_standing,
    review_standing,
    titled,
    worded,
)
from app.pulls.decide import covers, exemption_of, is_trusted
from app.pulls.group_check import Member, as_merged, group_standing
from app.pulls.jobs import REVIEW
from app.store import merge_groups, pulls, repositories, reviews, tables
from app.store.merge_groups import Group
from app.store.records import CheckState, PullRecord
from app.store.reviews import Review
from templates import phrase

_RECENT_DURATIONS = (
    select(tables.reviews.c.finished_at - tables.reviews.c.started_at)
    .where(
        tables.reviews.c.installation_id == bindparam("installation_id"),
        tables.reviews.c.finished_at.is_not(None),
        tables.reviews.c.started_at.is_not(None),
        tables.reviews.c.status == "done",
    )
    .order_by(tables.reviews.c.finished_at.desc())
    .limit(20)
)


@dataclass(frozen=True, slots=True)
class Wanted:
    state: CheckState
    number: int
    url: str
    position: int | None = None


def wanted(
    connection: Connection, repository_id: int, head: str, name: str, default_slots: int
) -> Wanted | None:
    """None where there is nothing to say about the commit."""
    records = pulls.open_at(connection, repository_id, head)
    if name != REVIEW and not any(map(description_standing, records)):
        records = []
    each = [_of_pulls(connection, records, name, default_slots)] if records else []
    if group := merge_groups.get(connection, repository_id, head):
        members = [_member(connection, group, it, name, default_slots) for it in group.members]
        each.append(Wanted(group_standing(group, members, time.time()), group.number, ""))
    return min(each, key=lambda it: severity(it.state), default=None)


def _of_pulls(
    connection: Connection, records: list[PullRecord], name: str, default_slots: int
) -> Wanted:
    each = {it.pull.number: for_pull(connection, it, name, default_slots) for it in records}
    if len(records) == 1:
        return each[records[0].pull.number]
    sharers = [_sharer(connection, it, name, each[it.pull.number].state) for it in records]
    chosen = each[deciding(sharers).record.pull.number]
    holds = not chosen.state.passes and any(it.state.passes for it in sharers)
    values = {"numbers": list(each), "shown": chosen.number, "holds": holds}
    title = phrase("checks.md", "shared_title", title=chosen.state.title, **values)
    summary = f"{phrase('checks.md', 'shared', **values)}\n\n{chosen.state.summary}"
    return replace(
        chosen, state=chosen.state.model_copy(update={"title": title, "summary": summary})
    )


def _sharer(connection: Connection, record: PullRecord, name: str, state: CheckState) -> Sharer:
    settings = repositories.config_of(connection, record.pull.repository.id).settings.review
    latest = reviews.latest(connection, pulls.ref_of(record))
    # Taking trust away does not take back what a review has found.
    was_trusted = latest and covers(latest, record.pull) and latest.spec.trusted
    waits = record.hold is not None if name == REVIEW else record.pull.draft
    return Sharer(record, state, waits or not (was_trusted or is_trusted(record, settings)))


def for_pull(connection: Connection, record: PullRecord, name: str, default_slots: int) -> Wanted:
    pull = record.pull
    if name != REVIEW:
        return Wanted(
            description_standing(record) or worded("checking"), pull.number, pull.html_url
        )
    latest = reviews.latest(connection, pulls.ref_of(record))
    if latest is None or not covers(latest, pull):
        return Wanted(review_standing(record, None, None, None), pull.number, pull.html_url)
    report = reviews.report(connection, latest.id) if latest.status == "done" else None
    line = _line(connection, latest, default_slots) if latest.status == "queued" else None
    url = latest.post.url if latest.post else pull.html_url
    set_aside = record.active_override or record.exemption or record.hold
    if latest.status == "done" and latest.verdict and report is None and not set_aside:
        conclusion = CONCLUSIONS[latest.verdict]
        state = titled("sweep.md", "adopted", conclusion, verdict=latest.verdict, url=url)
    else:
        state = review_standing(record, latest, report, line)
    if state.conclusion == "failure" and not record.exemption:
        exempt = repositories.config_of(connection, pull.repository.id).settings.review.exempt
        if exemption := exemption_of(pull, exempt):
            note = phrase("checks.md", "not_exempt", exemption=exemption)
            state = state.model_copy(update={"summary": f"{note}\n\n{state.summary}"})
    return Wanted(state, pull.number, url, line.position if line else None)


def _member(
    connection: Connection, group: Group, entry: QueueEntry, name: str, default_slots: int
) -> Member:
    ref = PullRef(group.installation_id, group.repository_id, entry.number)
    record = pulls.get(connection, ref)
    seen = record and (record.pull.head_sha, record.pull.base_ref, record.pull.draft)
    if record is None or seen != (entry.head_sha, group.branch, False):
        return Member(entry.number, entry.head_sha, None, under_way=True)
    if record.pull.merged:
        merged = titled("merge_queue.md", "merged", "success")
        return Member(entry.number, entry.head_sha, merged, under_way=False)
    sharers = [
        _sharer(connection, it, name, for_pull(connection, it, name, default_slots).state)
        for it in (record, *pulls.open_at(connection, group.repository_id, entry.head_sha))
    ]
    speaker = speaking_for(entry.number, sharers)
    record, state = speaker.record, speaker.state
    latest = reviews.latest(connection, pulls.ref_of(record))
    ended = latest is not None and covers(latest, record.pull) and not latest.pending
    checking = record.hold == "description" and description_standing(record) is None
    under_way = name != REVIEW or checking or not (ended or record.hold)
    member = Member(entry.number, entry.head_sha, state, under_way and record.pull.open)
    if name != REVIEW:
        return member
    report = latest and not record.active_override and reviews.report(connection, latest.id)
    return as_merged(member, group, record, report.change_key if report else None)


def _line(connection: Connection, review: Review, default_slots: int) -> Line | None:
    job = queue.get(connection, review.job_id)
    if job is None:
        return None
    position = gate.position(connection, job)
    slots = gate.review_slots(connection, job.installation_id) or default_slots
    recent = connection.scalars(_RECENT_DURATIONS, {"installation_id": job.installation_id}).all()
    wait = sum(recent) / len(recent) * math.ceil(position / slots) if recent else None
    return Line(position, slots, wait)
