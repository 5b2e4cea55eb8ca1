"""Recovers the webhook deliveries that GitHub tried and failed to make.

Each payload is fetched, not redelivered, so this works while the webhook is still unreachable.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection

from app import deliveries, stall
from app.github.client import Client
from app.github.models import Comment, Json, Resource
from app.github.repository import RepositoryApi, unless
from app.store import kv
from app.store.records import PullRef
from app.sweep.baseline import INSTALL_EVENTS, record_install
from app.sweep.context import READ_BATCH, Sweep
from app.sweep.polling import was_acknowledged
from reviewers.tasks import batched

_URL = "/app/hook/deliveries"
_RECOVERED_UNTIL_KEY = "sweep:recovered_until"
# GitHub logs a delivery only when it has ended, and not always in order.
_OVERLAP_SECONDS = 600
_MAX_RECOVERED = 500


class Attempt(Resource):
    id: int
    guid: str
    event: str
    action: str | None
    repository_id: int | None
    status_code: int | None
    delivered_at: datetime

    @property
    def route(self) -> str:
        return deliveries.route_of(self.event, {"action": self.action})

    @property
    def arrived(self) -> bool:
        return 200 <= (self.status_code or 0) < 300


@dataclass
class FailedDeliveries:
    sweep: Sweep
    client: Client
    """Authenticated as the App."""
    pending: dict[int | None, list[Attempt]] = field(default_factory=dict)
    """By repository, oldest first."""
    _until: float | None = None
    _is_first: bool = False

    async def begin(self, routes: Collection[str]) -> None:
        """List the failures, and recover those that concern no single repository."""
        read, now = self.sweep.services.database.read, time.time()
        until = await read(kv.recall, _RECOVERED_UNTIL_KEY)
        self._is_first = until is None
        listed = await unless((404,), self._failures((until or 0) - _OVERLAP_SECONDS, routes))
        missed: list[Attempt] = []
        for batch in batched(listed or [], READ_BATCH):
            missed += await read(_unseen, batch)
        for attempt in missed[:_MAX_RECOVERED]:
            self.pending.setdefault(attempt.repository_id, []).append(attempt)
        postponed = missed[_MAX_RECOVERED:]
        self._until = postponed[0].delivered_at.timestamp() if postponed else now
        await self.recover(None)

    async def recover(self, repository_id: int | None, api: RepositoryApi | None = None) -> None:
        waiting = self.pending.get(repository_id, [])
        while waiting:
            attempt = waiting[0]
            logged = await unless((404,), self.client.get(f"{_URL}/{attempt.id}", keep=_payload))
            stall.progressed()
            if logged and not await self._was_answered(api, logged):
                installation = PullRef(deliveries.ref_of(logged).installation_id)
                await self.sweep.write(installation, _accept, attempt, logged)
                self.sweep.done["recovered"].add(f"{attempt.route} {attempt.guid}")
            else:
                await self.sweep.write(PullRef(), kv.mark_seen, deliveries.seen_key(attempt.guid))
            del waiting[0]

    async def end(self, swept: Collection[int]) -> None:
        """`swept` are the repositories that this sweep tried, including those that failed."""
        for repository_id in [key for key in self.pending if key not in swept]:
            await self.recover(repository_id)
        if self._until is not None:
            unfinished = [it[0].delivered_at.timestamp() for it in self.pending.values() if it]
            await self.sweep.write(
                PullRef(), kv.remember, _RECOVERED_UNTIL_KEY, min([self._until, *unfinished])
            )

    async def _failures(self, since: float, routes: Collection[str]) -> list[Attempt]:
        by_guid = {}
        async for item in self.client.pages(_URL, {"status": "failure"}, keep=Attempt.slim):
            attempt = Attempt.model_validate(item)
            if attempt.delivered_at.timestamp() < since:
                break
            # An older Enterprise Server ignores the filter.
            if attempt.route in routes and not attempt.arrived:
                by_guid[attempt.guid] = attempt
        return sorted(by_guid.values(), key=lambda it: (it.delivered_at, it.id))

    async def _was_answered(self, api: RepositoryApi | None, payload: Json) -> bool:
        """A new database does not know what an earlier one recovered."""
        if not (self._is_first and api and "comment" in payload):
            return False
        comment = Comment.from_api(payload["comment"])
        return await was_acknowledged(api, comment, self.sweep.identity)


def _payload(delivery: Json) -> Json | None:
    payload: Json | None = delivery["request"]["payload"]
    return payload


def _unseen(connection: Connection, attempts: Sequence[Attempt]) -> list[Attempt]:
    return [it for it in attempts if not kv.was_seen(connection, deliveries.seen_key(it.guid))]


def _accept(connection: Connection, attempt: Attempt, payload: Json) -> None:
    if attempt.route not in INSTALL_EVENTS:
        deliveries.accept(connection, attempt.guid, attempt.event, payload)
    elif kv.mark_seen(connection, deliveries.seen_key(attempt.guid)):
        record_install(connection, payload, attempt.delivered_at.timestamp())
