"""Spending caps and saved model answers, kept in the database so that all processes share them."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlalchemy import Connection, Executable, bindparam, func, select

from app.days import day_start
from app.settings import Settings
from app.store import costs
from app.store.database import Database, upsert
from app.store.records import PullRef
from app.store.tables import memos, spend
from reviewers.types.host import Cap, Estimate, Reservation, Settle
from reviewers.types.report import Usage

_TOTAL = select(
    func.coalesce(func.sum(spend.c.tokens), 0), func.coalesce(func.sum(spend.c.dollars), 0)
)
_ITS_PULL = (
    spend.c.repository_id == bindparam("repository_id"),
    spend.c.number == bindparam("number"),
)
_OF_PULL = _TOTAL.where(*_ITS_PULL)
_OF_DAY = _TOTAL.where(
    spend.c.installation_id == bindparam("installation_id"), spend.c.at >= bindparam("since")
)
_OF_PURPOSE = _OF_PULL.where(spend.c.purpose == bindparam("purpose"))
_OF_ENTRIES = _TOTAL.where(spend.c.id.in_(bindparam("entries", expanding=True)))
_SETTLE = spend.update().where(spend.c.id == bindparam("entry"))


@dataclass(frozen=True)
class StoredMeter:
    """Meters one attempt at a review or an answer.

    Nobody knows what a request that was lost in a crash has used, so every cap counts its whole
    reservation. A request joins others only if the review could then send them all again.
    """

    database: Database
    settings: Settings
    ref: PullRef
    purpose: str
    _in_flight: set[int] = field(default_factory=set)

    async def reserve(self, most: Reservation) -> Settle:
        entry = await self.database.write_at(self.ref, self._reserve, most)

        async def settle(used: Usage) -> None:
            settling = self.database.write_at(self.ref, self._settle, entry, most.model, used)
            await asyncio.shield(settling)

        return settle

    async def standing(self) -> list[tuple[Cap, Usage]]:
        return await self.database.read(self._standing)

    def _standing(self, connection: Connection) -> list[tuple[Cap, Usage]]:
        values = self._scope | {"since": day_start(time.time())}
        return [
            (self.settings.installation_cap, _total(connection, _OF_DAY, values)),
            (self.settings.pull_request_cap, _total(connection, _OF_PULL, values)),
            (self.settings.review_cap, _total(connection, _OF_PURPOSE, values)),
        ]

    @property
    def _scope(self) -> dict[str, object]:
        return self.ref._asdict() | {"purpose": self.purpose}

    def _reserve(self, connection: Connection, most: Reservation) -> int:
        wanted = Usage(input_tokens=most.tokens, cost=most.cost or 0)
        standing = self._standing(connection)
        for cap, used in standing:
            cap.check(used + wanted)
        in_flight = _total(connection, _OF_ENTRIES, {"entries": [*self._in_flight]})
        if in_flight.tokens:
            resending = in_flight + wanted
            review_cap, used = standing[-1]
            review_cap.check(used + wanted + resending)
        row = self._scope | _amounts(most) | {"at": time.time(), "basis": "reserved"}
        entry = int(connection.execute(spend.insert().returning(spend.c.id), row).scalar_one())
        self._in_flight.add(entry)
        return entry

    def _settle(self, connection: Connection, entry: int, model: str, used: Usage) -> None:
        estimated = isinstance(used, Estimate)
        settled = {"entry": entry, "basis": "estimated" if estimated else None, **_amounts(used)}
        # The row is gone if its repository was erased meanwhile.
        if connection.execute(_SETTLE, settled).rowcount:
            kind = "estimated" if estimated else costs.kind_of(self.purpose)
            costs.add(connection, self.ref.repository_id, model, kind, used, time.time())
        self._in_flight.discard(entry)


def _total(connection: Connection, sums: Executable, values: Mapping[str, object]) -> Usage:
    tokens, dollars = connection.execute(sums, values).one()
    return Usage(input_tokens=int(tokens), cost=dollars)


def _amounts(usage: Usage) -> dict[str, object]:
    return {"tokens": usage.tokens, "dollars": usage.cost or 0}


@dataclass(frozen=True)
class StoredMemo:
    database: Database
    ref: PullRef

    async def recall(self, key: str) -> str | None:
        stored = select(memos.c.result).filter_by(**self.ref.row_key, key=key)
        result: str | None = await self.database.read(lambda c: c.scalar(stored))
        return result

    async def remember(self, key: str, result: str) -> None:
        row = self.ref.row_key | {"key": key}
        await self.database.write_at(self.ref, upsert, memos, row, result=result, at=time.time())


def of_today(connection: Connection, installation_id: int) -> Usage:
    """What counts towards the installation's cap."""
    scope = {"installation_id": installation_id, "since": day_start(time.time())}
    return _total(connection, _OF_DAY, scope)


def drop_memos(connection: Connection, ref: PullRef) -> None:
    connection.execute(memos.delete().filter_by(**ref.row_key))
