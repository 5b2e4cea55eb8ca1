"""Reminders for people who were asked for a review and have not answered."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from app.config.load import RepoConfig
from app.github.markers import digest
from app.github.models import Json, Pull, same_login
from app.pulls.comments import upsert_comment
from app.store import pulls, sweeps
from app.store.sweeps import Watch
from app.sweep.context import Visit
from app.sweep.plan import Case
from templates import phrase

_MAX_LOOKUPS = 25


@dataclass(frozen=True, slots=True)
class Unanswered:
    visit: Visit
    number: int
    requests: dict[str, float]

    @property
    def since(self) -> float:
        return min(self.requests.values())


async def find_unanswered(
    visit: Visit, attended: Sequence[tuple[Case, Watch]], config: RepoConfig
) -> list[Unanswered]:
    if (patience := config.settings.sweep.remind_humans_after) is None:
        return []
    cutoff, found, lookups = time.time() - patience.total_seconds(), [], 0
    for case, watch in attended:
        pull = case.listed
        if pull is None or pull.draft or case.dormant or pull.created_at.timestamp() > cutoff:
            continue
        if not (names := _awaited(pull, config)):
            continue
        if (pull.updated_at.timestamp(), names) != (watch.requests_as_of, {*watch.requests}):
            if (lookups := lookups + 1) > _MAX_LOOKUPS:
                continue
            watch = await _look_up(visit, pull, names, watch)
        due = {
            name: at
            for name, at in watch.requests.items()
            if at <= cutoff and watch.nudged.get(name) != at
        }
        if due:
            found.append(Unanswered(visit, pull.number, due))
    return found


def _awaited(pull: Pull, config: RepoConfig) -> set[str]:
    """GitHub drops a name from these lists when its review comes."""
    aliases, owner = config.settings.review.request_aliases, pull.repository.owner
    teams = [f"{owner}/{team}" for team in pull.requested_teams if not same_login(team, aliases)]
    return {name for name in (*pull.requested_reviewers, *teams) if not same_login(name, aliases)}


async def _look_up(visit: Visit, pull: Pull, names: set[str], watch: Watch) -> Watch:
    requests, nudged = dict.fromkeys(sorted(names), pull.created_at.timestamp()), dict(watch.nudged)
    api, owner = visit.api, pull.repository.owner
    async for event in api.client.pages(f"{api.url}/issues/{pull.number}/events", keep=_request):
        if event and (name := event["login"] or f"{owner}/{event['team']}") in names:
            requests[name] = datetime.fromisoformat(event["at"]).timestamp()
            # A bot needs no reminder, and Ally's own request came with one.
            if event["is_bot"] or event["by"] == visit.sweep.identity.login:
                nudged[name] = requests[name]
    changes = {
        "requests": requests,
        "nudged": nudged,
        "requests_as_of": pull.updated_at.timestamp(),
    }
    await visit.write(sweeps.change_watch, visit.ref(pull.number), **changes)
    return watch.model_copy(update=changes)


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


def nudge(connection: Connection, chosen: Sequence[Unanswered]) -> None:
    for it in chosen:
        ref = it.visit.ref(it.number)
        if pulls.get(connection, ref):
            waits = [(name, time.time() - at) for name, at in it.requests.items()]
            words = phrase("sweep.md", "unanswered", waits=waits)
            upsert_comment(connection, ref, f"unanswered-{digest(it.requests)}", words)
            nudged = sweeps.watch(connection, ref).nudged | it.requests
            sweeps.change_watch(connection, ref, nudged=nudged)
