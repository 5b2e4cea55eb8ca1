"""Reads from the store what a commit's check should show."""

import math
import time
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from app.github.models import QueueEntry
from app.github.status_format import PullStatus
from app.jobs import gate, queue
from app.pulls.checks import text
from app.pulls.checks.merge_group import Member, as_merged, deciding, group_check
from app.pulls.checks.shared_heads import PullCheck, combined, result_for
from app.pulls.checks.status_json import as_advisory, commit_status, pull_status
from app.pulls.checks.text import QueuePosition, description_check, from_template
from app.pulls.jobs import DESCRIPTION, REVIEW
from app.pulls.reconcile import load_state
from app.pulls.status import PullState, Status, status_of
from app.store import merge_groups, pulls, repositories, reviews
from app.store.merge_groups import Group
from app.store.records import CheckState, PullRecord
from app.store.reviews import Review


@dataclass(frozen=True, slots=True)
class Check:
    state: CheckState
    number: int
    url: str
    position: int | None = None
    status: PullStatus | None = None
    """For scripts. Only the review check has one, and it covers both."""


def commit_check(
    connection: Connection, repository_id: int, head: str, name: str, default_slots: int
) -> Check | None:
    """None where there is nothing to say about the commit."""
    group = merge_groups.get(connection, repository_id, head)
    records = pulls.open_at(connection, repository_id, head)
    if group:
        blocked = [it for it in records if _is_blocked(connection, it, name)]
        group, records = deciding(group, records, blocked)
    if name != REVIEW and not any(map(description_check, records)):
        records = []
    each = []
    if records:
        each.append(_of_pulls(connection, records, name, default_slots))
    if group:
        members = [_member(connection, group, it, name, default_slots) for it in group.members]
        shown = group_check(group, members, time.time())
        each.append(without_pull(name, head, group.number, shown, "merge_group"))
    if not each:
        return None
    worst = min(each, key=lambda it: text.severity(it.state))
    config = repositories.config_of(connection, repository_id)
    status = worst.status and (as_advisory(worst.status) if config.advisory else worst.status)
    return replace(worst, state=text.in_mode(worst.state, config), status=status)


def _is_blocked(connection: Connection, record: PullRecord, name: str) -> bool:
    if name != REVIEW or record.active_override:
        return False
    return bool(pulls.ledger(connection, record.ref).open_blocking)


def without_pull(name: str, head: str, number: int, state: CheckState, phase: str) -> Check:
    status = commit_status(head, number, state, phase) if name == REVIEW else None
    return Check(state, number, "", status=status)


def _of_pulls(
    connection: Connection, records: list[PullRecord], name: str, default_slots: int
) -> Check:
    states = [load_state(connection, it) for it in records]

    def shown_by(name: str) -> PullCheck:
        return combined(
            [pull_check(connection, it, status_of(it), name, default_slots) for it in states]
        )

    shown = shown_by(name)
    status = pull_status(shown, shown_by(DESCRIPTION), records) if name == REVIEW else None
    return Check(shown.check, shown.record.pull.number, shown.url, shown.position, status)


def pull_check(
    connection: Connection, state: PullState, status: Status, name: str, default_slots: int
) -> PullCheck:
    if name != REVIEW:
        shown = description_check(state.record) or from_template("checks.md", "checking", None)
        return PullCheck(name, state, status, shown)
    report = queued = None
    if status.review and status.phase == "done":
        report = reviews.report(connection, status.review.id)
    elif status.review and status.phase == "queued":
        queued = _position(connection, status.review, default_slots)
    shown = text.with_exemption_note(text.review_check(status, report, queued), state)
    return PullCheck(name, state, status, shown, queued.position if queued else None, report)


def _of_record(
    connection: Connection, record: PullRecord, name: str, default_slots: int
) -> PullCheck:
    state = load_state(connection, record)
    return pull_check(connection, state, status_of(state), name, default_slots)


def _member(
    connection: Connection, group: Group, entry: QueueEntry, name: str, default_slots: int
) -> Member:
    record = pulls.get(connection, group.ref._replace(number=entry.number))
    if record is None or not group.holds(entry, record.pull):
        return Member(entry.number, entry.head_sha, None, in_progress=True)
    if group.has_merged(record.pull):
        merged = from_template("merge_queue.md", "merged", "success")
        return Member(entry.number, entry.head_sha, merged, in_progress=False)
    at_head = pulls.open_at(connection, group.repository_id, entry.head_sha)
    own, *others = (
        _of_record(connection, it, name, default_slots)
        for it in (record, *(it for it in at_head if it.pull.number != entry.number))
    )
    result = result_for(own, others)
    record, status = result.record, result.status
    if name != REVIEW:
        return Member(entry.number, entry.head_sha, result.check, in_progress=record.pull.open)
    checking = status.hold == "description" and description_check(record) is None
    member = Member(entry.number, entry.head_sha, result.check, status.in_progress or checking)
    review = None if status.override else status.review
    report = reviews.report(connection, review.id) if review else None
    key = (report and report.change_key) or record.change_key
    return as_merged(member, group, status, key, record.pull.base_ref)


def _position(connection: Connection, review: Review, default_slots: int) -> QueuePosition | None:
    job = queue.get(connection, review.job_id)
    if job is None:
        return None
    position = gate.position(connection, job)
    slots = gate.review_slots(connection, job.installation_id) or default_slots
    recent = reviews.recent_durations(connection, job.installation_id)
    wait = sum(recent) / len(recent) * math.ceil(position / slots) if recent else None
    return QueuePosition(position, slots, wait)
