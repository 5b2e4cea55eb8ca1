"""Spending caps and saved model answers, kept in the database so that all processes share them."""

import asyncio
import time
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from app.settings import Settings
from app.store import metrics
from app.store.database import Database, upsert
from app.store.records import PullRef
from app.store.tables import memos, spend
from reviewers.types.host import Cap, Settle
from reviewers.types.report import Usage

_TOTAL = select(
    func.coalesce(func.sum(spend.c.tokens), 0), func.coalesce(func.sum(spend.c.dollars), 0)
)
_OF_PULL = _TOTAL.where(
    spend.c.repository_id == bindparam("repository_id"), spend.c.number == bindparam("number")
)
_OF_PURPOSE = _OF_PULL.where(spend.c.purpose == bindparam("purpose"))
_OF_DAY = _TOTAL.where(
    spend.c.installation_id == bindparam("installation_id"), spend.c.at >= bindparam("since")
)
_SETTLE = spend.update().where(spend.c.id == bindparam("entry"))


@dataclass(frozen=True)
class StoredMeter:
    """A reservation that is never settled, as after a crash, stays counted in full."""

    database: Database
    settings: Settings
    ref: PullRef
    purpose: str

    async def reserve(self, most: Usage) -> Settle:
        entry = await self.database.write_at(self.ref, self._reserve, most)

        async def settle(used: Usage) -> None:
            await asyncio.shield(self.database.write_at(self.ref, _settle, entry, used))

        return settle

    async def standing(self) -> list[tuple[Cap, Usage]]:
        return await self.database.read(self._standing)

    def _standing(self, connection: Connection) -> list[tuple[Cap, Usage]]:
        values = self._scope | {"since": metrics.day_start(time.time())}
        standing = []
        for cap, total in (
            (self.settings.installation_cap, _OF_DAY),
            (self.settings.pull_request_cap, _OF_PULL),
            (self.settings.review_cap, _OF_PURPOSE),
        ):
            tokens, dollars = connection.execute(total, values).one()
            standing.append((cap, Usage(input_tokens=int(tokens), cost=dollars)))
        return standing

    @property
    def _scope(self) -> dict[str, object]:
        return self.ref._asdict() | {"purpose": self.purpose}

    def _reserve(self, connection: Connection, most: Usage) -> int:
        for cap, used in self._standing(connection):
            cap.check(used + Usage(input_tokens=most.tokens, cost=most.cost or 0))
        row = self._scope | _amounts(most) | {"at": time.time()}
        return int(connection.execute(spend.insert().returning(spend.c.id), row).scalar_one())


def _settle(connection: Connection, entry: int, used: Usage) -> None:
    connection.execute(_SETTLE, {"entry": entry, **_amounts(used)})
    metrics.count_spend(connection, used)


def _amounts(usage: Usage) -> dict[str, object]:
    return {"tokens": usage.tokens, "dollars": usage.cost or 0}


@dataclass(frozen=True)
class StoredMemo:
    database: Database
    ref: PullRef

    async def recall(self, key: str) -> str | None:
        stored = select(memos.c.result).where(_memos_of(self.ref), memos.c.key == key)
        result: str | None = await self.database.read(lambda c: c.scalar(stored))
        return result

    async def remember(self, key: str, result: str) -> None:
        row = {"repository_id": self.ref.repository_id, "number": self.ref.number, "key": key}
        await self.database.write_at(self.ref, upsert, memos, row, result=result, at=time.time())


def of_today(connection: Connection, installation_id: int) -> Usage:
    """What counts towards the installation's cap."""
    scope = {"installation_id": installation_id, "since": metrics.day_start(time.time())}
    tokens, dollars = connection.execute(_OF_DAY, scope).one()
    return Usage(input_tokens=int(tokens), cost=dollars)


def drop_memos(connection: Connection, ref: PullRef) -> None:
    connection.execute(memos.delete().where(_memos_of(ref)))


def _memos_of(ref: PullRef) -> ColumnElement[bool]:
    return (memos.c.repository_id == ref.repository_id) & (memos.c.number == ref.number)
