"""Reminders: about a head that Ally is late to review, and to people who owe a review.

The sweep finds those that are due. `app.pulls.reminders` closes the first kind when the wait ends.
"""

import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from app.github.errors import GitHubError
from app.github.markers import digest
from app.github.models import Identity, Json, Pull, Repository, same_login
from app.github.repository import RepositoryApi
from app.jobs import queue
from app.jobs.job import Job, JobType
from app.pulls.comments import upsert_comment
from app.pulls.decide import is_retried
from app.pulls.reconcile import load_state
from app.pulls.reminders import close_reminder, topic_of, waiting_since
from app.pulls.status import PullState, status_of
from app.services import Services
from app.store import comments, pulls, reviews, sweeps
from app.store.records import PullRecord, PullRef
from app.store.reviews import Review
from app.store.sweeps import Reminder, Watch
from templates import phrase

log = logging.getLogger(__name__)

# An edit costs rate limit, so the wait must have grown by a tenth.
_GROWTH = 1.1
_MAX_EDITS = 50
# In one repository and one sweep.
_MAX_LOOKUPS = 25


@dataclass(frozen=True, slots=True)
class Overdue:
    """A head that has waited too long for Ally. It gets one comment, edited as the wait grows."""

    record: PullRecord
    review: Review
    reminder: Reminder
    is_new: bool


def overdue(connection: Connection, state: PullState, shown: Reminder | None) -> Overdue | None:
    """None unless there is something to say that `shown` does not."""
    record, review = state.record, state.latest
    now, limit = time.time(), state.config.settings.sweep.remind_after.total_seconds()
    if record.backfilled or now - record.due_since < limit:
        return None
    since = waiting_since(record, status_of(state), reviews.history(connection, record.ref))
    if since is None or review is None or now - since < limit:
        return None
    cause = f"{review.problem.code} {is_retried(review)}" if review.problem else review.status
    reminder = Reminder(head=record.pull.head_sha, waited=now - since, cause=cause)
    if shown is None or shown.head != reminder.head:
        return Overdue(record, review, reminder, is_new=True)
    changed = shown.cause != cause or reminder.waited >= shown.waited * _GROWTH
    return Overdue(record, review, reminder, is_new=False) if changed else None


def most_overdue(found: Sequence[Overdue], max_new: int) -> list[Overdue]:
    ordered = sorted(found, key=lambda it: -it.reminder.waited)
    new, edits = [it for it in ordered if it.is_new], [it for it in ordered if not it.is_new]
    return new[:max_new] + edits[:_MAX_EDITS]


def report_overdue(connection: Connection, ref: PullRef) -> None:
    """Post or edit the reminder, if the head is still overdue."""
    close_reminder(connection, ref)
    record = pulls.get(connection, ref)
    state = load_state(connection, record) if record else None
    if state is None or (found := overdue(connection, state, None)) is None:
        return
    reminder, review = found.reminder, found.review
    ref, topic, author = found.record.ref, topic_of(reminder.head), found.record.pull.author.login
    # GitHub refuses to request a review from the author.
    names = [it for it in state.config.settings.sweep.reviewers if not same_login(author, (it,))]
    if names and not comments.get(connection, ref, topic):
        queue.enqueue(connection, JOB_TYPE.name, ref, names)
        sweeps.update_watch(connection, ref, refused={})
    refused = sweeps.watch(connection, ref).refused
    text = phrase(
        "reminders.md",
        "overdue",
        head=reminder.head,
        waited=reminder.waited,
        status=review.status,
        problem=review.problem,
        retried=is_retried(review),
        reviewers=[name for name in names if name not in refused],
        refused=refused,
        quote_names=not state.config.private_owner,
    )
    upsert_comment(connection, ref, topic, text)
    sweeps.update_watch(connection, ref, reminder=reminder)


async def _request_reviewers(services: Services, job: Job) -> None:
    """One request for each name, since GitHub refuses a whole list for one that is wrong."""
    if (await services.database.read(sweeps.watch, job.ref)).reminder is None:
        return  # The wait ended while GitHub was unreachable.
    record = await services.database.read(pulls.require, job.ref)
    api = services.api(job.installation_id, record.pull.repository)
    refused = {}
    for name in job.payload:
        try:
            await api.request_reviewers(job.number, [name])
        except GitHubError as error:
            if error.transient:
                raise
            log.warning("could not request a review from %s in sweep.reviewers: %s", name, error)
            blind = "/" in name and "members" not in await api.client.permissions()
            refused[name] = "no_permission" if blind else "no_access"
    if refused:
        await services.commit(job, _note_refused, job.ref, refused)


def _note_refused(connection: Connection, ref: PullRef, refused: dict[str, str]) -> None:
    if sweeps.watch(connection, ref).reminder:
        sweeps.update_watch(connection, ref, refused=refused)
        report_overdue(connection, ref)


@dataclass(frozen=True, slots=True)
class Awaiting:
    """A pull request that waits for reviews from people or teams."""

    ref: PullRef
    pull: Pull
    watch: Watch
    names: set[str]
    cutoff: float
    """A request made by this time is due for a reminder."""


@dataclass(frozen=True, slots=True)
class Unanswered:
    ref: PullRef
    repository: Repository
    requests: dict[str, float]
    """When each person or team that is due for a reminder was asked."""

    @property
    def since(self) -> float:
        return min(self.requests.values())


def awaiting(ref: PullRef, state: PullState, pull: Pull, watch: Watch) -> Awaiting | None:
    """None if nobody can be due for a reminder. `pull` may be newer than the stored one."""
    settings = state.config.settings
    if (limit := settings.sweep.remind_humans_after) is None:
        return None
    cutoff = time.time() - limit.total_seconds()
    is_old = state.dormant or state.record.backfilled
    if pull.draft or is_old or pull.created_at.timestamp() > cutoff:
        return None
    # GitHub drops a name from these lists when its review comes.
    aliases, owner = settings.review.request_aliases, pull.repository.owner
    teams = [f"{owner}/{team}" for team in pull.requested_teams if not same_login(team, aliases)]
    names = {name for name in (*pull.requested_reviewers, *teams) if not same_login(name, aliases)}
    return Awaiting(ref, pull, watch, names, cutoff) if names else None


async def find_unanswered(
    api: RepositoryApi,
    identity: Identity,
    waiting: Sequence[Awaiting],
    update_watch: Callable[..., Awaitable[None]],
) -> list[Unanswered]:
    """`update_watch(ref, **changes)` stores the times that had to be read from GitHub."""
    found, lookups = [], 0
    for it in waiting:
        watch = it.watch
        if (it.pull.updated_at.timestamp(), it.names) != (watch.requests_as_of, {*watch.requests}):
            if (lookups := lookups + 1) > _MAX_LOOKUPS:
                continue
            changes = await _read_requests(api, identity, it)
            await update_watch(it.ref, **changes)
            watch = watch.model_copy(update=changes)
        due = {
            name: at
            for name, at in watch.requests.items()
            if at <= it.cutoff and watch.reminded.get(name) != at
        }
        if due:
            found.append(Unanswered(it.ref, it.pull.repository, due))
    return found


async def _read_requests(api: RepositoryApi, identity: Identity, it: Awaiting) -> Json:
    """When each review was requested, as changes to the pull request's `Watch`."""
    pull, owner, reminded = it.pull, it.pull.repository.owner, dict(it.watch.reminded)
    requests = dict.fromkeys(sorted(it.names), pull.created_at.timestamp())
    async for event in api.client.pages(f"{api.url}/issues/{pull.number}/events", keep=_request):
        if event and (name := event["login"] or f"{owner}/{event['team']}") in it.names:
            requests[name] = datetime.fromisoformat(event["at"]).timestamp()
            # A bot needs no reminder, and Ally's own request came with one.
            if event["is_bot"] or event["by"] == identity.login:
                reminded[name] = requests[name]
    as_of = pull.updated_at.timestamp()
    return {"requests": requests, "reminded": reminded, "requests_as_of": as_of}


def _request(event: Json) -> Json | None:
    if event["event"] != "review_requested":
        return None
    reviewer = event.get("requested_reviewer") or {}
    return {
        "login": reviewer.get("login"),
        "is_bot": reviewer.get("type") == "Bot",
        "team": (event.get("requested_team") or {}).get("slug"),
        "by": (event.get("actor") or {}).get("login"),
        "at": event["created_at"],
    }


def remind_reviewers(connection: Connection, unanswered: Unanswered) -> None:
    ref, requests = unanswered.ref, unanswered.requests
    if pulls.get(connection, ref):
        waits = [(name, time.time() - at) for name, at in requests.items()]
        text = phrase("reminders.md", "unanswered", waits=waits)
        upsert_comment(connection, ref, f"unanswered-{digest(requests)}", text)
        reminded = sweeps.watch(connection, ref).reminded | requests
        sweeps.update_watch(connection, ref, reminded=reminded)


JOB_TYPE = JobType("summon", _request_reviewers)
