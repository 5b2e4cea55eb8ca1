"""Reminds people and teams who have not answered a review request. The sweep finds them."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from app.github.markers import digest
from app.github.models import Identity, Json, Pull, Repository, same_login
from app.github.repository import RepositoryApi
from app.pulls.comments import upsert_comment
from app.pulls.status import PullState
from app.store import pulls, sweeps
from app.store.records import PullRef
from app.store.sweeps import Watch
from templates import phrase

# In one repository and one sweep.
_MAX_LOOKUPS = 25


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
